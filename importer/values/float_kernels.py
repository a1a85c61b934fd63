"""Text to FLOAT and DOUBLE."""

from typing import NamedTuple

import numpy as np

from importer.kernels.jit import Bytes, inline, kernel
from importer.kernels.raw import bits_double, double_bits, load8, move_bytes, store8, store16
from importer.kernels.spans import BYTES, bounds, make_span, write_digits
from importer.values.cells import MINUS, RARE, ROUNDED, Cells, begin_cast, trim_spaces
from importer.values.doubles import MAX_EXACT_INTEGER, MAX_EXACT_POWER, UNDECIDED, read_double
from importer.values.numerals import MAX_RESPELT_DIGITS, NO_EXPONENT, read_exponent, split_number

# A server reads a bare number without an exponent as a DECIMAL first, which keeps so many digits for certain.
_MAX_BARE_BYTES = 30
_E_ZERO, _E_MINUS = (int.from_bytes(text, "little") for text in (b"e0", b"e-"))


class FloatRules(NamedTuple):
    low: float
    high: float
    narrows: bool
    scale: int
    shift: float  # 10 ** scale for a type with (M,D), else 0.


@kernel
def cast_floats(cells: Cells, to: int, rules: FloatRules) -> tuple[int, int]:
    data, given, marks = begin_cast(cells)
    for row in given:
        if cells.kinds[row] == BYTES:
            mark = RARE
        else:
            at, end = bounds(cells.spans[row])
            at, end = trim_spaces(data, at, end)
            mark, number, has_exponent = _read_float(data, at, end)
            steps = np.rint(number * rules.shift)
            if rules.shift and steps / rules.shift != number:
                number = steps / rules.shift
                is_exact = abs(steps) < MAX_EXACT_INTEGER and rules.scale <= MAX_EXACT_POWER
                mark = mark or (ROUNDED if is_exact else RARE)
                at, end = to, _spell_steps(data, to, steps if is_exact else 0.0, rules.scale)
                to = end
            elif not mark and not has_exponent and end - at > _MAX_BARE_BYTES:
                move_bytes(data, to, data, at, end - at)
                store16(data, to + end - at, _E_ZERO)
                at, end = to, to + end - at + 2
                to = end
            mark = mark if rules.low <= number <= rules.high else RARE
            cells.spans[row] = make_span(at, end - at)
            cells.words[row] = double_bits(float(np.float32(number)) if rules.narrows else number)
        cells.marks[row] = mark
        marks |= mark
    return marks, to


@inline
def _read_float(data: Bytes, at: int, end: int) -> tuple[int, float, bool]:
    whole, whole_end, decimals, decimals_end = split_number(data, at, end)
    exponent = read_exponent(data, decimals_end, end)
    if exponent == NO_EXPONENT or not 0 < whole_end - whole + decimals_end - decimals <= MAX_RESPELT_DIGITS:
        return RARE, 0.0, False
    bits = read_double(data, whole, whole_end, decimals, decimals_end, exponent)
    if bits == UNDECIDED:
        return RARE, 0.0, False
    return 0, -bits_double(bits) if load8(data, at) == MINUS else bits_double(bits), decimals_end < end


@inline
def _spell_steps(data: Bytes, to: int, steps: float, scale: int) -> int:
    store8(data, to, MINUS)
    to = write_digits(data, to + (double_bits(steps) < 0), int(abs(steps)), 1)
    store16(data, to, _E_MINUS)
    return write_digits(data, to + 2, scale, 1)
