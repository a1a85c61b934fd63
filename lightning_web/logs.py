"""Lightning's log line: [2025/02/03 14:20:11.015 +08:00] [INFO] [file.py:123] ["message"] [key=value]."""

import json
import logging
import re
from datetime import datetime

_NEEDS_QUOTES = re.compile(r'[\x00-\x20"=\[\]\x7f-\x9f]')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LEVEL_NAMES = {"WARNING": "WARN", "CRITICAL": "FATAL"}


def printable(text: str) -> str:
    """One line that cannot steer a terminal."""
    return _CONTROL.sub(lambda match: json.dumps(match[0])[1:-1].replace("\x7f", r"\u007f"), text)


def fields(**values: object) -> dict[str, object]:
    """The `extra` of a log call whose line ends in [key=value] pairs."""
    return {"fields": values}


class LightningFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        stamp = datetime.fromtimestamp(record.created).astimezone().isoformat(" ", "milliseconds")
        pairs: dict[str, object] = dict(getattr(record, "fields", {}))
        if record.exc_info:
            pairs["stack"] = self.formatException(record.exc_info)
        parts = [
            f"{stamp[:23].replace('-', '/')} {stamp[23:]}",
            _LEVEL_NAMES.get(record.levelname, record.levelname),
            f"{record.filename}:{record.lineno}",
            _quote(record.getMessage()),
            *(f"{_quote(key)}={_quote(str(value))}" for key, value in pairs.items()),
        ]
        return " ".join(f"[{part}]" for part in parts)


def _quote(text: str) -> str:
    return printable(json.dumps(text, ensure_ascii=False) if _NEEDS_QUOTES.search(text) else text)
