"""`lightning-import`: stands in for `tidb-lightning`. It runs its jobs in the foreground, with no server."""

import gc
from collections.abc import Sequence
from typing import NoReturn

from lightning_web.cli.terminal import run_and_exit


def main() -> NoReturn:
    gc.disable()  # Until the imports are done, collecting would only cost time.
    run_and_exit(run)


def run(arguments: Sequence[str]) -> int:
    """Each stage is imported only once the one before it has passed."""
    from lightning_web.cli.flags import read_settings

    settings = read_settings(arguments)
    from lightning_web.cli.startup import set_up_django

    set_up_django()
    from lightning_web.cli.session import run_command

    return run_command(settings)


if __name__ == "__main__":
    main()
