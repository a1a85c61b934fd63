"""FLOAT and DOUBLE."""

import math
import sys
from decimal import Decimal
from functools import cached_property

import numpy as np

from importer.kernels.spans import NUMBER
from importer.target.table import Family
from importer.values.cast import OUT_OF_RANGE, Value
from importer.values.cells import ROUNDED, Cells
from importer.values.float_kernels import FloatRules, cast_floats
from importer.values.numbers import NumberCast

MAX_FLOAT = float(np.finfo(np.float32).max)
_ROUNDS_TO_INFINITY = MAX_FLOAT + 2.0**103


class FloatCast(NumberCast):
    @cached_property
    def _limits(self) -> FloatRules:
        size, scale, narrows = self.type.size, self.type.scale, self.type.family == Family.FLOAT
        high, shift = MAX_FLOAT if narrows else sys.float_info.max, 0.0
        if size:
            # In the steps that TiDB takes, so that the last bit agrees.
            shift, (large, small) = float(10**scale), divmod(size - scale, 32)
            high = min(high, float(10 ** (32 * large)) * float(10**small) - 1 / shift)
        return FloatRules(0.0 if self.type.unsigned else -high, high, narrows, scale, shift)

    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        return cast_floats(cells, to, self._limits)

    def fit(self, number: Decimal) -> Value:
        low, high, narrows, _, shift = self._limits
        rounded = nearest = float(number)
        if shift and math.isfinite(nearest * shift):
            rounded = float(np.rint(nearest * shift)) / shift
        if narrows and self.rules.guarded and MAX_FLOAT < abs(rounded) < _ROUNDS_TO_INFINITY:
            # TiDB refuses 3.4028235e38, though that is how the largest FLOAT is written everywhere else.
            rounded = nearest = math.copysign(MAX_FLOAT, rounded)
        held = min(max(rounded, low), high)
        text = repr(held) if "e" in repr(held) else f"{held!r}e0"
        word = int(np.float64(np.float32(held) if narrows else held).view(np.int64))
        adjusted = self.reason(ROUNDED) if rounded != nearest else ""
        return Value(text.encode(), NUMBER, word, adjusted, OUT_OF_RANGE if held != rounded else None)
