"""The kinds of value that settings take, and the base of all sections."""

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SecretStr,
    SerializationInfo,
)

from importer.config.masking import MASK, mask_uri

KIB, MIB, GIB = 2**10, 2**20, 2**30
MAX_YEARS = 100  # Timers overflow a few times further on.

_SIZE = re.compile(r"(\d{1,20}(?:\.\d+)?) ?(?:([kmgtp])i?)?b?", re.IGNORECASE)
_DURATION_PART = r"(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)"
_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


class Section(BaseModel):
    """A TOML table. `model_fields_set` holds the attributes whose keys were stated."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=lambda name: name.replace("_", "-"),
        validate_by_name=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )


def spelled(aliases: Mapping[str, str] | None = None) -> BeforeValidator:
    """Accepts a word in any case, and its other spellings. `true` and `false` count as words."""

    def normalize(value: object) -> object:
        if not isinstance(value, str | bool):
            return value
        word = str(value).strip().lower()
        return (aliases or {}).get(word, word)

    return BeforeValidator(normalize)


def _parse_size(value: object) -> object:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    if not (match := _SIZE.fullmatch(str(value).strip())):
        raise ValueError('Write a number of bytes, or a size such as "96KiB" or "10G"')
    power = " kmgtp".index((match[2] or " ").lower())
    return int(Fraction(match[1]) * 1024**power)


def _parse_duration(value: object) -> object:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = str(value).strip()
    if not re.fullmatch(f"0|(?:{_DURATION_PART})+", text):
        raise ValueError('Write a duration such as "90s" or "1h30m"')
    return float(sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(_DURATION_PART, text)))


def _limit_duration(seconds: float) -> float:
    if seconds > MAX_YEARS * 365 * 86_400:
        raise ValueError(f"It must be at most {MAX_YEARS} years")
    return seconds


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_text(value: object) -> object:
    if isinstance(value, bool):
        return str(int(value))
    return str(value) if isinstance(value, int) else value


def _refuse_control_characters(path: str) -> str:
    # "C:\temp\new" is valid TOML, and holds a tab and a line feed.
    if re.search(r"[\x00-\x1f]", path):
        raise ValueError(
            "It holds a control character: between double quotes, a backslash starts an escape. "
            "Put the path in single quotes"
        )
    return path


def _is_masked(info: SerializationInfo) -> bool:
    return not (info.context or {}).get("reveal")


def _dump_secret(secret: SecretStr, info: SerializationInfo) -> str:
    value = secret.get_secret_value()
    return MASK if value and _is_masked(info) else value


def _dump_location(location: str, info: SerializationInfo) -> str:
    return mask_uri(location) if _is_masked(info) else location


Count = Annotated[int, Field(ge=0)]
Port = Annotated[int, Field(ge=0, le=65535)]
Size = Annotated[int, Field(ge=0), BeforeValidator(_parse_size)]
Duration = Annotated[float, Field(ge=0), BeforeValidator(_parse_duration), AfterValidator(_limit_duration)]
Level = Annotated[Literal["required", "optional", "off"], spelled({"true": "required", "false": "off"})]
Strings = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Text = Annotated[str, BeforeValidator(_as_text)]  # Whole numbers and booleans need no quotes.
Secret = Annotated[SecretStr, PlainSerializer(_dump_secret)]
LocalPath = Annotated[str, AfterValidator(_refuse_control_characters)]
Location = Annotated[LocalPath, PlainSerializer(_dump_location)]
