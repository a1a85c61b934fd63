"""Collation keys, asked of the target: they vary with its version, so we ship no tables."""

import re
from collections.abc import Sequence

from importer.errors import UnsupportedError
from importer.target.session import Session

MAX_TERMS = 1000  # In one SELECT.

_VERBATIM = re.compile(r"binary|(utf8|utf8mb3|utf8mb4|latin1|ascii)(_0900|_nopad)?_bin")


def is_verbatim(collation: str) -> bool:
    """Whether its keys are the text itself."""
    return bool(_VERBATIM.fullmatch(collation))


def ignores_trailing_spaces(collation: str) -> bool:
    return collation != "binary" and "_0900_" not in collation and "_nopad_" not in collation


def sort_keys(session: Session, collation: str, texts: Sequence[bytes]) -> list[bytes]:
    if ignores_trailing_spaces(collation):
        texts = [text.rstrip(b" ") for text in texts]
    if is_verbatim(collation):
        return list(texts)
    if not re.fullmatch(r"\w+", collation, re.ASCII):
        raise UnsupportedError(f"The collation {collation!r} is unknown.")
    charset = collation.partition("_")[0]
    keys: list[bytes] = []
    for first in range(0, len(texts), MAX_TERMS):
        terms = (
            f"HEX(WEIGHT_STRING(CONVERT(_utf8mb4 x'{text.hex()}' USING {charset}) COLLATE {collation}))"
            for text in texts[first : first + MAX_TERMS]
        )
        keys += (bytes.fromhex(key or "") for key in session.query("SELECT " + ", ".join(terms))[0])
    return keys
