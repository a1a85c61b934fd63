r"""The tokenizer's short cut through fields that need no second look: mostly all but a row's last.

It judges a block of bytes at once, by masks that have a bit for each byte:

    text     7,"a,b",\N,"c""d",
    inside     1111     11 11
    ends      1     1  1      1    Separators outside quotes.
    nulls            1
    stops                 11       What it leaves to the tokenizer. No mask holds beyond the first.
"""

from importer.formats.csv.syntax import LETTER_N, Syntax, kind_of
from importer.kernels.jit import ByteGrid, Bytes, WordGrid, inline
from importer.kernels.raw import (
    VECTOR_BYTES,
    bytes_equal,
    count_ones,
    leading_zeros,
    load8,
    trailing_zeros,
    wrapping_add,
)
from importer.kernels.spans import make_span

_BLOCK_BYTES = 2 * VECTOR_BYTES - 2  # The other two show what follows an escape.
_BLOCK = 2**_BLOCK_BYTES - 1
_POSITIVE = 2**31 - 1  # A mask that spares Numba its test for a negative index.


@inline
def take_plain_fields(
    data: Bytes, at: int, size: int, syntax: Syntax, spans: WordGrid, kinds: ByteGrid, row: int, field: int
) -> tuple[int, int]:
    """Take fields that end in a separator, short of the grids' last. Returns the new `at` and `field`.

    It writes nothing for an escaped NULL, so the row's kinds must be NULL beforehand.
    """
    base, last, starts_field = at, len(spans) - 1, 1
    inside = null_ends = stops = 0
    while not stops and field < last and base + _BLOCK_BYTES <= size:
        if inside and not find_all(data, base, syntax.quote_byte) | find_all(data, base, syntax.escape):
            base += _BLOCK_BYTES
            continue
        ends, nulls, stops, inside = _mark_block(data, base, starts_field, inside, syntax)
        starts_field = ends >> _BLOCK_BYTES - 1
        ends &= (stops & -stops) - 1
        while field + count_ones(ends) > last:
            ends ^= 1 << _bit_length(ends) - 1
        null_ends = nulls << 2 | null_ends >> _BLOCK_BYTES & 3
        values = ends & ~null_ends if syntax.fills_cells else 0
        while values:
            if null_ends:
                passed = ends & (values & -values) - 1
                at, field = _pass_over(passed, base, at, field)
                ends ^= passed
            end, quoted = base + trailing_zeros(values), load8(data, at) == syntax.quote_byte
            span = make_span(at + 1, end - at - 2) if quoted else make_span(at, end - at)
            cell = field & _POSITIVE, row & _POSITIVE
            spans[cell], kinds[cell] = span, kind_of(data, span, quoted, syntax)
            at, field, values, ends = end + 1, field + 1, values & values - 1, ends & ends - 1
        at, field = _pass_over(ends, base, at, field)
        base += _BLOCK_BYTES
    return at, field


@inline
def _pass_over(ends: int, base: int, at: int, field: int) -> tuple[int, int]:
    return base + _bit_length(ends) if ends else at, field + count_ones(ends)


@inline
def _mark_block(
    data: Bytes, base: int, starts_field: int, inside: int, syntax: Syntax
) -> tuple[int, int, int, int]:
    """`inside` has all its bits set if the block begins within quotes. That of the next is returned last."""
    quotes = find_all(data, base, syntax.quote_byte) if len(syntax.quote) else 0
    inside ^= _running_parity(quotes)
    ends = find_all(data, base, syntax.separator_byte) & ~inside
    stops = find_all(data, base, load8(syntax.terminator, 0)) & ~inside
    starts = ends << 1 | starts_field
    if quotes:
        stops |= quotes & (inside & ~starts | ~inside & ~(ends >> 1))
    nulls = escapes = find_all(data, base, syntax.escape)
    if escapes:
        nulls &= starts & find_all(data, base, LETTER_N) >> 1 & ends >> 2 if syntax.escaped_null else 0
        stops |= escapes ^ nulls
    return ends & _BLOCK, nulls & _BLOCK, stops & _BLOCK, -(inside >> _BLOCK_BYTES - 1 & 1)


@inline
def _running_parity(mask: int) -> int:
    """Bit i tells whether an odd number of the bits up to i are set."""
    parity = 0
    while mask:
        below = wrapping_add(mask, -1)
        parity, mask = parity ^ (mask | ~below), mask & below
    return parity


@inline
def find_all(data: Bytes, at: int, byte: int) -> int:
    """A mask of the places in two vectors that hold the byte."""
    return bytes_equal(data, at, byte) | bytes_equal(data, at + VECTOR_BYTES, byte) << VECTOR_BYTES


@inline
def _bit_length(mask: int) -> int:
    return 64 - leading_zeros(mask)
