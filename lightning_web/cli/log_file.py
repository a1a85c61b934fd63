"""The command's log, as `[lightning] file` and `level` ask for it."""

import logging
import sys
from datetime import datetime
from pathlib import Path

from importer.config import Settings
from importer.errors import SettingsError
from lightning_web.logs import LightningFormatter


def open_log(settings: Settings, home: Path) -> Path | None:
    """Returns the log's file, unless it goes to standard output."""
    stated = settings.lightning.file
    path = None if stated == "-" else Path(stated or home / "logs" / f"import-{datetime.now():%Y-%m-%d}.log")
    handler = _open_file(path) if path else logging.StreamHandler(sys.stdout)
    handler.setFormatter(LightningFormatter())
    if settings.security.redact_info_log:
        handler.addFilter(_redact)
    level = logging.getLevelNamesMapping()[settings.lightning.level.upper()]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
    for package in ("lightning_web", "importer"):
        logging.getLogger(package).setLevel(level)
    return path


def _open_file(path: Path) -> logging.Handler:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return logging.FileHandler(path, encoding="utf-8")
    except OSError as error:
        problem = f"The log file cannot be written: {error.strerror}."
        raise SettingsError(problem, at=str(path), fix="Choose another with -log-file.") from None


def _redact(record: logging.LogRecord) -> bool:
    """Warnings and errors are what may quote a row. The terminal still shows them."""
    if record.levelno >= logging.WARNING:
        record.msg, record.args, record.exc_info = "?", (), None
    return True
