"""Decimal text to the nearest double, for the kernels.

Short numbers take one exact multiplication or division (Clinger). Others are multiplied by 128 bits of a
power of five (Eisel and Lemire), which Mushtak and Lemire proved to be enough for up to 19 digits.
"""

import numpy as np

from importer.kernels.jit import Bytes, inline, subroutine
from importer.kernels.raw import (
    double_bits,
    is_below,
    leading_zeros,
    load8,
    multiply_high,
    shift_right,
    wrapping_add,
    wrapping_multiply,
)
from importer.values.cells import POWERS_OF_TEN, ZERO, read_eight

UNDECIDED = -1
INFINITY = 0x7FF << 52
SIGN_BIT = -(2**63)
MAX_EXACT_POWER = 22
MAX_EXACT_INTEGER = 2**53

_MAX_DIGITS = 19
_MIN_POWER, _MAX_POWER = -342, 308
_EXACT_POWERS = np.array([float(10**power) for power in range(MAX_EXACT_POWER + 1)])


def _leading_bits(power: int) -> int:
    """The first 128 bits of 5 ** power."""
    size = (5 ** abs(power)).bit_length()
    if power >= 0:
        return int(5**power << 128 >> size)
    bits = int((1 << (size + 127 if power >= -27 else 2 * size + 128)) // 5**-power + 1)
    return bits >> (bits.bit_length() - 128)


_POWERS_OF_FIVE = np.array(
    [divmod(_leading_bits(power), 2**64) for power in range(_MIN_POWER, _MAX_POWER + 1)], np.uint64
).view(np.int64)


@subroutine
def read_double(data: Bytes, whole: int, whole_end: int, decimals: int, end: int, exponent: int) -> int:
    """The bits of the double nearest to some whole digits and decimals, without a sign; or UNDECIDED."""
    exponent -= end - decimals
    while whole < whole_end and load8(data, whole) == ZERO:
        whole += 1
    while whole == whole_end and decimals < end and load8(data, decimals) == ZERO:
        decimals += 1
    whole_count = min(whole_end - whole, _MAX_DIGITS)
    decimal_count = min(end - decimals, _MAX_DIGITS - whole_count)
    digits = _append_digits(_append_digits(0, data, whole, whole_count), data, decimals, decimal_count)
    dropped = whole_end - whole - whole_count + end - decimals - decimal_count
    bits = _nearest_double(digits, exponent + dropped)
    if dropped and bits != _nearest_double(wrapping_add(digits, 1), exponent + dropped):
        return UNDECIDED
    return bits


@inline
def _append_digits(number: int, data: Bytes, at: int, count: int) -> int:
    while count > 0:
        step = min(count, 8)
        number = wrapping_add(wrapping_multiply(number, int(POWERS_OF_TEN[step])), read_eight(data, at, step))
        at, count = at + step, count - step
    return number


@subroutine
def _nearest_double(digits: int, power: int) -> int:
    if is_below(digits, MAX_EXACT_INTEGER) and abs(power) <= MAX_EXACT_POWER:
        scale = _EXACT_POWERS[abs(power)]
        return double_bits(digits * scale if power >= 0 else digits / scale)
    if digits == 0 or power < _MIN_POWER:
        return 0
    if power > _MAX_POWER:
        return INFINITY
    zeros = leading_zeros(digits)
    high, low = _times_power_of_five(digits << zeros, power)
    spare_bits = 9 + shift_right(high, 63)
    mantissa = shift_right(high, spare_bits)  # With one bit more than a double holds.
    exponent = (217_706 * power >> 16) + spare_bits - zeros + 1077  # 217,706 / 2 ** 16 is log2(10).
    if exponent <= 0:
        return ((mantissa >> min(1 - exponent, 63)) + 1) >> 1
    is_halfway = is_below(low, 2) and -4 <= power <= 23 and mantissa << spare_bits == high
    mantissa = (mantissa + (not is_halfway or mantissa & 3 != 1)) >> 1
    # The mantissa's leading bit, and any carry out of it, add to the exponent.
    return INFINITY if exponent >= 0x7FF else min(((exponent - 1) << 52) + mantissa, INFINITY)


@inline
def _times_power_of_five(digits: int, power: int) -> tuple[int, int]:
    first, second = int(_POWERS_OF_FIVE[power - _MIN_POWER, 0]), int(_POWERS_OF_FIVE[power - _MIN_POWER, 1])
    high, low = multiply_high(digits, first), wrapping_multiply(digits, first)
    if high & 0x1FF != 0x1FF:
        return high, low
    more = multiply_high(digits, second)
    low = wrapping_add(low, more)
    return wrapping_add(high, is_below(low, more)), low
