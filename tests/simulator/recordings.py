"""What real servers answered, where the simulator repeats it."""

import gzip
import json
from functools import cache
from pathlib import Path

GOLDEN = Path(__file__).resolve().parent.parent / "golden"
UNTRIMMED = ("utf8mb4_0900_ai_ci", "utf8mb4_0900_bin")


@cache
def replies(name):
    return json.loads((GOLDEN / "replies" / f"{name}.json").read_text())


def recorded_body(name, path):
    return next(entry["body"] for entry in replies(name) if (entry["method"], entry["path"]) == ("GET", path))


@cache
def _weights(collation):
    return json.loads(gzip.decompress((GOLDEN / "weights" / f"{collation}.json.gz").read_bytes()))


def sort_key(text, collation):
    """WEIGHT_STRING of some UTF-8 bytes."""
    if collation not in ("binary", *UNTRIMMED):
        text = text.rstrip(b" ")
    if not collation.endswith("_ci") and collation != "gbk_bin":
        return text
    characters = text.decode(errors="replace")
    if collation.endswith("_ci"):
        characters = characters.partition("\ufffd")[0]
    return bytes.fromhex("".join(_weight(ord(character), collation) for character in characters))


def _weight(code, collation):
    weights = _weights(collation)
    if code <= 0xFFFF:
        return weights["space"] if code == 0x20 else weights["bmp"][code]
    if collation != "utf8mb4_0900_ai_ci":
        return "3f" if collation.startswith("gbk") else "fffd"
    # Only a sample was recorded up here. The rest get the weight of an unassigned character.
    implicit = f"{0xFBC0 + (code >> 15):04x}{0x8000 | code & 0x7FFF:04x}"
    return weights["above"].get(f"{code:x}", weights["above"].get(f"{code:X}", implicit))
