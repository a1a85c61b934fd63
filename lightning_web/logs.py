"""Lightning's log line: [2025/02/03 14:20:11.015 +08:00] [INFO] [file.py:123] ["message"] [key=value]."""

import json
import logging
import re
from datetime import datetime
from functools import lru_cache

_NEEDS_QUOTES = re.compile(r'[\x00-\x20"=\[\]\x7f-\x9f]')
_PLAIN = re.compile(r"[!#-<>-Z^-~]*")  # Most values, which need no further look.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LEVEL_NAMES = {"WARNING": "WARN", "CRITICAL": "FATAL"}
_OUR_PACKAGES = ("lightning_web", "importer")
LEVELS = ("debug", "info", "warn", "error", "fatal")


def set_level(name: str) -> None:
    """Libraries stay at warnings and above, as their chatter may hold credentials."""
    level = logging.getLevelNamesMapping()[name.upper()]
    logging.getLogger().setLevel(max(level, logging.WARNING))
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(level)


def current_level() -> str:
    name = logging.getLevelName(logging.getLogger(_OUR_PACKAGES[0]).getEffectiveLevel())
    return _LEVEL_NAMES.get(name, name).lower()


def printable(text: str) -> str:
    """One line that cannot steer a terminal."""
    return _CONTROL.sub(lambda match: json.dumps(match[0])[1:-1].replace("\x7f", r"\u007f"), text)


def fields(**values: object) -> dict[str, object]:
    """The `extra` of a log call whose line ends in [key=value] pairs. None leaves an empty []."""
    return {"fields": values}


class LightningFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        clock, zone = _spell_second(int(record.created))
        pairs: dict[str, object] = dict(getattr(record, "fields", {}))
        if record.exc_info:
            pairs["stack"] = self.formatException(record.exc_info)
        parts = [
            f"{clock}.{int(record.created % 1 * 1000):03} {zone}",
            _LEVEL_NAMES.get(record.levelname, record.levelname),
            f"{record.filename}:{record.lineno}",
            _quote(record.getMessage()),
            *(_pair(key, value) for key, value in pairs.items()),
        ]
        return f"[{'] ['.join(parts)}]"


@lru_cache(1)
def _spell_second(since_epoch_s: int) -> tuple[str, str]:
    stamp = datetime.fromtimestamp(since_epoch_s).astimezone().isoformat(" ")
    return stamp[:19].replace("-", "/"), stamp[19:]


def _pair(key: str, value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return "" if value is None else f"{_quote(key)}={_quote(text)}"


def _quote(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    return printable(json.dumps(text, ensure_ascii=False) if _NEEDS_QUOTES.search(text) else text)
