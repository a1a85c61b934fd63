"""Counts, lists and sizes, as messages spell them."""

from collections.abc import Sequence

from pydantic import ByteSize


def counted(count: int, noun: str) -> str:
    """As in "1 field" and "2,000 fields"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def first_few(names: Sequence[str], most: int = 5) -> str:
    """As in "a, b and 3 more"."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def show_size(size_bytes: int) -> str:
    return ByteSize(size_bytes).human_readable(separator=" ")
