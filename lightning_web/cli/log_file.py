"""The command's log, as `[lightning] file`, `level` and the keys for rotation ask for it."""

import glob
import logging
import os
import sys
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from importer.config import Settings
from importer.config.sections import Lightning
from importer.config.types import MIB
from importer.errors import SettingsError
from lightning_web.logs import LightningFormatter, set_level

DEFAULT_MAX_SIZE_MIB = 512
_STAMP = "%Y-%m-%dT%H-%M-%S.%f"
# Their messages are fixed words, and only the field `error` can quote a row.
_FIXED_WORDING = ("lightning_web.compat", "lightning_web.cli")


def open_log(settings: Settings, home: Path) -> Path | None:
    """Returns the log's file, unless it goes to standard output."""
    stated = settings.lightning.file
    path = None if stated == "-" else Path(stated or home / "logs" / f"import-{datetime.now():%Y-%m-%d}.log")
    handler = _open_file(path, settings.lightning) if path else logging.StreamHandler(sys.stdout)
    handler.setFormatter(LightningFormatter())
    if settings.security.redact_info_log:
        handler.addFilter(_redact)
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    set_level(settings.lightning.level)
    return path


class RotatingLog(logging.FileHandler):
    """Renames a full `name.log` to `name-2025-02-03T14-20-11.015.log`, as Lightning does."""

    def __init__(self, path: Path, limits: Lightning) -> None:
        super().__init__(path, encoding="utf-8")
        self._path = path
        self._limits = limits
        self._max_bytes = (limits.max_size or DEFAULT_MAX_SIZE_MIB) * MIB
        self._prune()

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        with suppress(OSError):  # The file then only grows.
            if self.stream and os.fstat(self.stream.fileno()).st_size >= self._max_bytes:
                self._rotate()

    def _rotate(self) -> None:
        assert self.stream
        full, path = self.stream, self._path
        # Another command that shares the file may have renamed it already. A link may be /dev/stdout.
        if not path.is_symlink() and os.path.samestat(os.fstat(full.fileno()), path.stat()):
            path.rename(path.with_name(f"{path.stem}-{datetime.now().strftime(_STAMP)[:-3]}{path.suffix}"))
            self._prune()
        self.stream = self._open()
        full.close()

    def _prune(self) -> None:
        stem, days, backups = self._path.stem, self._limits.max_days, {}
        for path in self._path.parent.glob(f"{glob.escape(stem)}-*{glob.escape(self._path.suffix)}"):
            with suppress(ValueError):
                stamp = path.name.removeprefix(f"{stem}-").removesuffix(self._path.suffix)
                backups[path] = datetime.strptime(stamp, _STAMP)
        for newer, path in enumerate(sorted(backups, reverse=True)):
            age_days = (datetime.now() - backups[path]) / timedelta(days=1)
            if 0 < self._limits.max_backups <= newer or 0 < days < age_days:
                with suppress(OSError):
                    path.unlink()


def _open_file(path: Path, limits: Lightning) -> logging.Handler:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return RotatingLog(path, limits)
    except OSError as error:
        problem = f"The log file cannot be written: {error.strerror}."
        raise SettingsError(problem, at=str(path), fix="Choose another with -log-file.") from None


def _redact(record: logging.LogRecord) -> bool:
    """Warnings and errors are what may quote a row. The terminal still shows them."""
    if record.levelno >= logging.WARNING:
        record.exc_info = None
        if not record.name.startswith(_FIXED_WORDING):
            record.msg, record.args = "?", ()
        if "error" in (pairs := getattr(record, "fields", {})):
            pairs["error"] = "?"
    return True
