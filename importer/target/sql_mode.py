"""What an sql_mode switches on."""

from functools import lru_cache

_STRICT_MODES = {"STRICT_TRANS_TABLES", "STRICT_ALL_TABLES"}
_TRADITIONAL = {"NO_ZERO_DATE", "NO_ZERO_IN_DATE", *_STRICT_MODES}


@lru_cache(maxsize=64)
def modes_in(sql_mode: str) -> frozenset[str]:
    modes = frozenset(mode.strip() for mode in sql_mode.upper().split(","))
    return modes | _TRADITIONAL if "TRADITIONAL" in modes else modes


def is_strict(sql_mode: str) -> bool:
    return not modes_in(sql_mode).isdisjoint(_STRICT_MODES)
