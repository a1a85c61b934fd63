#!/usr/bin/env python
"""The `lightning-web` command, for use from a checkout."""

from lightning_web.cli.manage import main

if __name__ == "__main__":
    main()
