"""Our environment variables. A wrong value stops the process at once, and is named."""

import os
import re
from collections.abc import Callable
from typing import TypeVar
from zoneinfo import ZoneInfo

from importer.errors import SettingsError

T = TypeVar("T")


def read(name: str, parse: Callable[[str], T], default: T, expected: str) -> T:
    if not (text := os.environ.get(f"LIGHTNING_WEB_{name}")):
        return default
    try:
        return parse(text)
    except (ValueError, KeyError, OSError):
        raise SettingsError(f"It must be {expected}.", at=f"LIGHTNING_WEB_{name}") from None


def matching(name: str, pattern: str, default: str, expected: str) -> str:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError
        return text

    return read(name, parse, default, expected)


def whole_number(name: str, default: T) -> int | T:
    text = matching(name, r"[0-9]{1,9}", "", "a whole number")
    return int(text) if text else default


def number(name: str, default: float, *, least: float = 0) -> float:
    def parse(text: str) -> float:
        if not least <= float(text) < 10**5:
            raise ValueError
        return float(text)

    return read(name, parse, default, f"a number from {least:g} to 99,999")


def time_zone(name: str, default: str) -> str:
    return read(name, lambda text: ZoneInfo(text).key, default, "a zone's name, such as Europe/Paris")


def switch(name: str) -> bool:
    text = matching(name, "(?i)true|yes|on|1|false|no|off|0", "false", "true or false")
    return text.lower() in ("true", "yes", "on", "1")
