"""A multi-valued index has an entry for each different element of a row's array."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from importer.kernels.jit import Words
from importer.kernels.spans import NULL, TEXT
from importer.target.table import Family
from importer.values.cast import signed_word
from importer.values.rows import Rows


def spread_array(rows: Rows, position: int, arrays: Sequence[list[Any] | None]) -> tuple[Rows, Words]:
    """A row for each element, with the element in the array's column, and the row that each came from.

    The server has checked the elements. NULL counts as one element, and an empty array has none.
    """
    column_type = rows.table.columns[position].type
    origins: list[int] = []
    elements: list[Any] = []
    for row, array in enumerate(arrays):
        given = map(float, array) if array and column_type.family == Family.DOUBLE else array
        different = [None] if given is None else list(dict.fromkeys(given))
        origins += [row] * len(different)
        elements += different
    spread, sources = copy(rows), np.array(origins, np.int64)
    spread.batch = replace(rows.batch, count=len(sources))
    spread.words, spread.kinds = rows.words.take(sources, axis=1), rows.kinds.take(sources, axis=1)
    spread.kinds[position] = [NULL if element is None else TEXT for element in elements]
    if column_type.is_string:
        spread.words[position] = rows.batch.arena.append_all([(each or "").encode() for each in elements])
    elif column_type.family == Family.DOUBLE:
        spread.words[position] = np.array([each or 0 for each in elements], np.float64).view(np.int64)
    else:
        spread.words[position] = [signed_word(each or 0) for each in elements]
    return spread, sources
