"""`lightning-import`: one job, run in the foreground with no server."""

import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from importer.errors import ImporterError
from lightning_web.cli.terminal import UsageError, complain
from lightning_web.logs import fields

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 128 + signal.SIGINT

logger = logging.getLogger("lightning_web.cli")


def main() -> NoReturn:
    gc.disable()  # Until the imports are done, collecting would only cost time.
    os.environ["DJANGO_SETTINGS_MODULE"] = "lightning_web.core_settings"
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    logger.info("tidb lightning exit", extra=fields(finished="false" if code else "true"))
    # Every line is flushed and every record committed. A step that is stuck must not keep the process alive.
    os._exit(code)


def run(arguments: Sequence[str]) -> int:
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        from lightning_web.cli.flags import read_settings

        settings = read_settings(arguments)
        from lightning_web.cli.startup import set_up_django

        set_up_django()
        from lightning_web.cli.running import run_job

        return run_job(settings)
    except KeyboardInterrupt:
        complain("Interrupted before the import began.")
        return EXIT_INTERRUPTED
    except ImporterError as error:
        logger.error("%s", error)
        complain(str(error))
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED
    except Exception as error:
        logger.exception("internal error")
        complain(f"Lightning Web hit an internal error ({type(error).__name__}). The log has the details.")
        return EXIT_FAILED


if __name__ == "__main__":
    main()
