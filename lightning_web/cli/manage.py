"""`lightning-web`: Django's management commands, with ours among them."""

import os
import sys

from django.core.management import execute_from_command_line

from importer.errors import ImporterError
from lightning_web.cli.startup import set_up_django

# These work on a fresh state folder, with no `migrate` before them.
_MIGRATING = ("serve", "worker", "token", "createsuperuser", "changepassword", "rotatekey", "restored")


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "lightning_web.settings"
    try:
        if sys.argv[1:] and sys.argv[1] in _MIGRATING:
            set_up_django()
        execute_from_command_line(["lightning-web", *sys.argv[1:]])
    except ImporterError as error:
        sys.exit(f"Error: {error}")
