"""Collation keys, asked of the target: they vary with its version, so we ship no tables."""

import re
from collections.abc import Sequence

from importer.errors import UnsupportedError
from importer.target.session import Session, SqlError

MAX_TERMS = 1000  # In one SELECT.

_VERBATIM = re.compile(r"binary|(utf8|utf8mb3|utf8mb4|latin1|ascii)(_0900|_nopad)?_bin")


def is_verbatim(collation: str) -> bool:
    """Whether its keys are the text itself."""
    return bool(_VERBATIM.fullmatch(collation))


def ignores_trailing_spaces(collation: str) -> bool:
    return collation != "binary" and "_0900_" not in collation and "_nopad_" not in collation


def obeys_collations(session: Session) -> bool:
    """A TiDB that was set up without new collations compares all text as bytes."""
    if not session.server.is_tidb:
        return True
    try:
        sql = "SELECT variable_value FROM mysql.tidb WHERE variable_name='new_collation_enabled'"
        return session.query(sql) == [("True",)]
    except SqlError:  # Without the right to read that, watch a collation at work.
        return bool(session.query("SELECT _utf8mb4'a' = _utf8mb4'A' COLLATE utf8mb4_general_ci")[0][0])


def compared_parts(collation: str, texts: Sequence[bytes]) -> list[bytes]:
    return [text.rstrip(b" ") for text in texts] if ignores_trailing_spaces(collation) else list(texts)


def sort_keys(session: Session, collation: str, texts: Sequence[bytes]) -> list[bytes]:
    texts = compared_parts(collation, texts)
    if is_verbatim(collation):
        return texts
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
