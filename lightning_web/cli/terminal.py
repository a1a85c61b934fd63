"""How the commands end, and what they print: whole lines, in which users' text cannot steer a terminal."""

import io
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn, TextIO

from importer.errors import ImporterError
from lightning_web.logs import fields, printable

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_SIGNALLED = 128  # Plus the signal's number.

logger = logging.getLogger(__name__)


class UsageError(ImporterError):
    """A flag is wrong, or the settings file cannot be read."""


def run_and_exit(command: Callable[[Sequence[str]], int]) -> NoReturn:
    os.environ["DJANGO_SETTINGS_MODULE"] = "lightning_web.core_settings"
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        code = command(sys.argv[1:])
    except KeyboardInterrupt:
        say("tidb lightning canceled")
        code = EXIT_SIGNALLED + signal.SIGINT
    except Exception as error:
        complain(explain(error))
        code = EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED
    # Every line is flushed and every record committed. A step that is stuck must not keep the process alive.
    os._exit(code)


def explain(error: Exception) -> str:
    """An unforeseen exception's text may hold anything, so it goes only to the log."""
    if isinstance(error, ImporterError):
        return str(error)
    problem = f"Lightning Web hit an internal error ({type(error).__name__})."
    if all(isinstance(handler, logging.NullHandler) for handler in logging.getLogger().handlers):
        for line in "".join(traceback.format_tb(error.__traceback__)).splitlines():
            remark(line)
        return f"{problem} No log is open yet, so please report the lines above."
    logger.error("internal error", exc_info=error)
    return f"{problem} The log has the details."


def say(text: str) -> None:
    _write(text, sys.stdout)


def remark(text: str) -> None:
    _write(text, sys.stderr)


def warn(text: str) -> None:
    remark(f"Warning: {text}")


def complain(text: str) -> None:
    logger.error("tidb lightning encountered error", extra=fields(error=text))
    remark(f"tidb lightning encountered error: {text}")


def _write(text: str, stream: TextIO) -> None:
    with suppress(OSError):  # A reader that has gone away is no reason to stop an import.
        print(printable(text.replace("\n", " ")), file=stream, flush=True)
