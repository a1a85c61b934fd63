"""`lightning-web`: Django's management commands, with ours among them."""

import os
import sys

from django.core.management import execute_from_command_line


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "lightning_web.settings"
    execute_from_command_line(["lightning-web", *sys.argv[1:]])
