"""The count of values that were stored otherwise than they were written."""

from collections.abc import Iterable

from importer.record import Record

MAX_EXAMPLES = 3


class Adjustment(Record):
    column: str
    reason: str  # Completes "12 values were ...", as "rounded to 2 decimals" does.
    count: int
    examples: tuple[str, ...]


def merge_adjustments(adjustments: Iterable[Adjustment]) -> tuple[Adjustment, ...]:
    merged: dict[tuple[str, str], Adjustment] = {}
    for adjustment in adjustments:
        key = adjustment.column, adjustment.reason
        if earlier := merged.get(key):
            examples = (earlier.examples + adjustment.examples)[:MAX_EXAMPLES]
            update = {"count": earlier.count + adjustment.count, "examples": examples}
            adjustment = earlier.model_copy(update=update)
        merged[key] = adjustment
    return tuple(merged.values())
