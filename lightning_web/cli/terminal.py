"""Whole lines for a terminal or a pipe, in which users' text cannot act as control codes."""

import sys
from contextlib import suppress
from typing import TextIO

from importer.errors import ImporterError
from lightning_web.logs import printable


class UsageError(ImporterError):
    """A flag is wrong, or the settings file cannot be read."""


def say(text: str) -> None:
    _write(text, sys.stdout)


def warn(text: str) -> None:
    _write(f"Warning: {text}", sys.stderr)


def complain(text: str) -> None:
    _write(f"Error: {text}", sys.stderr)


def _write(text: str, stream: TextIO) -> None:
    with suppress(OSError):  # A reader that has gone away is no reason to stop an import.
        print(printable(text.replace("\n", " ")), file=stream, flush=True)
