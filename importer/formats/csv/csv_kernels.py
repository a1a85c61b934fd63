"""The CSV tokenizer. It leaves the source bytes as they are, and appends what it unescapes behind them."""

from importer.formats.csv.plain_fields import find_all, take_plain_fields
from importer.formats.csv.syntax import ABSENT, CR, LETTER_N, Syntax, kind_of
from importer.kernels.jit import ByteGrid, Bytes, ConstBytes, WordGrid, Words, inline, kernel, subroutine
from importer.kernels.raw import (
    VECTOR_BYTES,
    count_ones,
    load8,
    move_bytes,
    store8,
    trailing_zeros,
)
from importer.kernels.spans import NULL, TEXT, find_any, make_span, span_length

# Why the tokenizer stopped. The last six are faults of the first row that it did not take.
NEEDS_BYTES, NEEDS_ROOM = range(2)
WRONG_COUNT, UNCLOSED_QUOTE, MISPLACED_QUOTE, ESCAPE_AT_END, ODD_ESCAPE, EMPTY_ROW = range(2, 8)

# What follows a field, unless it is one of those faults.
_SEPARATOR, _ROW_END, _NO_BREAK = range(10, 13)

_TAB, _SPACE, _COLON = b"\t :"
_DOUBTED_BARE, _DOUBTED_QUOTED = 512, 768
_PAIRED_BYTES = 2 * VECTOR_BYTES - 2  # Of a mask, so that the second byte of a pair lies within it too.
_CLEARED_ROWS = 64  # At a time: a line of the cache for each field.


@kernel
def split_rows(
    data: Bytes,
    size: int,
    at_end: bool,
    line: int,
    syntax: Syntax,
    fields: int,
    spans: WordGrid,
    kinds: ByteGrid,
    lines: Words,
    extents: Words,
    misfits: Words,
) -> tuple[int, int, int, int, int, int, int, int]:
    """Take whole rows from data[:size], which needs as many spare bytes again.

    `extents` gets each row's span, and `misfits` its number of fields if that is wrong, or else 0.

    Returns why it stopped; the rows, empty rows and bytes taken; the next line; the end of what it
    appended; and for a faulty row its number of fields so far and the position reached.
    """
    lookahead = 2 + max(len(syntax.separator), len(syntax.terminator), 2 * len(syntax.quote))
    rows = empty_rows = taken = cleared = 0
    used = size
    while taken < size:
        if rows == len(lines):
            return NEEDS_ROOM, rows, empty_rows, taken, line, used, 0, taken
        if rows == cleared and syntax.is_plain and syntax.fills_cells:
            cleared += _CLEARED_ROWS
            _clear(kinds, len(kinds), rows, cleared)
        at, field, filled, after = taken, 0, 0, _SEPARATOR
        while after == _SEPARATOR:
            if syntax.is_plain and field + 1 < len(spans):
                at, field = take_plain_fields(data, at, size, syntax, spans, kinds, rows, field)
                filled = field if at - taken > field else filled
            if syntax.skips_space and field and at < size and load8(data, at) == _SPACE:
                at += 1
            quoted = load8(data, at) == syntax.quote_byte and _matches(data, at, size, syntax.quote)
            if quoted:
                start = at + len(syntax.quote)
                end, escaped, after, at = _quoted_field(data, start, size, syntax)
            else:
                start = at
                end, escaped, after, at = _bare_field(data, start, size, syntax)
            span, kind = make_span(start, end - start), TEXT
            if escaped and after >= _SEPARATOR:
                if _is_escaped_null(data, start, end, syntax):
                    kind = NULL if syntax.quoted_null or not quoted else TEXT
                else:
                    span = _unescape(data, start, end, used, quoted, syntax)
                    if span < 0:
                        after, span = ODD_ESCAPE, 0
                    used += span_length(span)
            if kind == TEXT:
                kind = kind_of(data, span, quoted, syntax)
            if field < len(spans):
                spans[field, rows], kinds[field, rows] = span, kind
            field += 1
            if quoted or end > start:
                filled = field

        if not at_end and at + lookahead > size:
            break
        if after != _ROW_END:
            return after, rows, empty_rows, taken, line, used, field, at
        fits = field == fields or (syntax.trims and filled <= fields < field)
        empty = filled == 0 or (field == 1 and not fits and not quoted and _is_blank(data, start, end))
        if not (fits or empty or syntax.keeps_misfits):
            return WRONG_COUNT, rows, empty_rows, taken, line, used, field, at
        if empty and fits and syntax.doubts_empty_rows:
            return EMPTY_ROW, rows, empty_rows, taken, line, used, 1, at
        empty_rows += empty and fits
        if not empty or (fits and syntax.keeps_empty_rows):
            lines[rows], extents[rows] = line, make_span(taken, at - taken)
            misfits[rows] = 0 if fits else field
            rows += 1
        else:
            _clear(kinds, min(field, len(kinds)), rows, rows + 1)
        line += _count_bytes(data, taken, at, syntax.line_break)
        taken = at
    return NEEDS_BYTES, rows, empty_rows, taken, line, used, 0, taken


@subroutine
def _clear(kinds: ByteGrid, fields: int, first_row: int, end_row: int) -> None:
    """The short cut leaves these NULLs in place."""
    for field in range(fields):
        for row in range(first_row, min(end_row, kinds.shape[1])):
            store8(kinds[field], row, NULL)


@inline
def _bare_field(data: Bytes, start: int, size: int, syntax: Syntax) -> tuple[int, bool, int, int]:
    """Returns the field's end, whether it holds an escape, what follows it, and the position after that."""
    separator, terminator = load8(syntax.separator, 0), load8(syntax.terminator, 0)
    at, escapes_end = start, -1
    while True:
        at = find_any(data, at, size, separator, terminator, syntax.escape, syntax.quote_byte)
        after, following = _break_at(data, at, size, syntax)
        if after != _NO_BREAK:
            end = at
            if syntax.optional_cr and after == _ROW_END:
                while end > max(start, escapes_end) and load8(data, end - 1) == CR:
                    end -= 1
            return end, escapes_end >= 0, after, following
        if load8(data, at) == syntax.escape:
            if at + 1 == size:
                return at, True, ESCAPE_AT_END, size
            at = escapes_end = at + 2
        elif _matches(data, at, size, syntax.quote) and _is_blank(data, start, at):
            # Inches and the like are text, but a quote after mere spaces was meant to open the field.
            return at, False, MISPLACED_QUOTE, at
        else:
            at += 1


@inline
def _quoted_field(data: Bytes, start: int, size: int, syntax: Syntax) -> tuple[int, bool, int, int]:
    quote, width = syntax.quote_byte, len(syntax.quote)
    end, escaped = start, False
    while True:
        if escaped and width == 1:
            end = _pass_pairs(data, end, size, syntax)
        end = find_any(data, end, size, quote, syntax.escape, quote, quote)
        if end >= size:
            return size, escaped, UNCLOSED_QUOTE, size
        if load8(data, end) == syntax.escape:
            end, escaped = end + 2, True
        elif not _matches(data, end, size, syntax.quote):
            end += 1
        elif _matches(data, end + width, size, syntax.quote):
            end, escaped = end + 2 * width, True
        else:
            break
    at = end + width
    while True:
        after, following = _break_at(data, at, size, syntax)
        if after != _NO_BREAK:
            return end, escaped, after, following
        if load8(data, at) != _SPACE and not (syntax.optional_cr and load8(data, at) == CR):
            return end, escaped, MISPLACED_QUOTE, at
        at += 1


@subroutine
def _pass_pairs(data: Bytes, at: int, size: int, syntax: Syntax) -> int:
    """Within quotes, skip escaped bytes and doubled quotes, up to the closing quote or nearly the end.

    Where there is one there are mostly many, and looking for each would mislead the branch predictor.
    """
    while at + 2 * VECTOR_BYTES <= size:
        quotes = find_all(data, at, syntax.quote_byte)
        escapes = find_all(data, at, syntax.escape) if syntax.escape != ABSENT else 0
        firsts, closing, pair = (quotes | escapes) & (1 << _PAIRED_BYTES) - 1, quotes & ~(quotes >> 1), 0
        while firsts:
            first = firsts & -firsts
            if first & closing:
                return at + trailing_zeros(first)
            pair = first | first << 1
            firsts &= ~pair
        at += _PAIRED_BYTES + (pair >> _PAIRED_BYTES)
    return at


@inline
def _break_at(data: Bytes, at: int, size: int, syntax: Syntax) -> tuple[int, int]:
    if at >= size:
        return _ROW_END, size
    if load8(data, at) == syntax.separator_byte:
        return _SEPARATOR, at + 1
    # One may begin with the other, as in TPC-H's "|" and "|\n": the longer wins.
    separator = len(syntax.separator) if _matches(data, at, size, syntax.separator) else 0
    if len(syntax.terminator) > separator and _matches(data, at, size, syntax.terminator):
        return _ROW_END, at + len(syntax.terminator)
    return (_SEPARATOR if separator else _NO_BREAK), at + separator


@inline
def _matches(data: Bytes, at: int, size: int, token: ConstBytes) -> bool:
    if len(token) == 0 or at + len(token) > size or load8(data, at) != load8(token, 0):
        return False
    same = 1
    while same < len(token) and load8(data, at + same) == load8(token, same):
        same += 1
    return same == len(token)


@subroutine
def _is_blank(data: Bytes, at: int, end: int) -> bool:
    while at < end and (load8(data, at) == _SPACE or load8(data, at) == _TAB):
        at += 1
    return at == end


@inline
def _is_escaped_null(data: Bytes, start: int, end: int, syntax: Syntax) -> bool:
    spelt = end - start == 2 and load8(data, start) == syntax.escape and load8(data, start + 1) == LETTER_N
    return spelt and syntax.escaped_null


@subroutine
def _unescape(data: Bytes, start: int, end: int, out: int, quoted: bool, syntax: Syntax) -> int:
    """Returns the span of the field's value, written at `out`, or -1 for an escape that is in doubt.

    The first of two quotes works like an escape. The loop has no branch that depends on the text.
    """
    width = len(syntax.quote) if quoted else 0
    quote, doubted = syntax.quote_byte if width == 1 else ABSENT, _DOUBTED_QUOTED if quoted else _DOUBTED_BARE
    at, to, is_escaped, doubts = start, out, 0, 0
    while at < end:
        if width > 1 and not is_escaped and _matches(data, at, end, syntax.quote):
            move_bytes(data, to, data, at, width)
            at, to = at + 2 * width, to + width
            continue
        byte = load8(data, at)
        store8(data, to, load8(syntax.escapes, is_escaped << 8 | byte))
        doubts |= load8(syntax.escapes, doubted + byte) & is_escaped
        is_escaped = ((byte == syntax.escape) | (byte == quote)) & (is_escaped ^ 1)
        at, to = at + 1, to + 1 - is_escaped
    return (
        -1
        if doubts or (syntax.doubts_escapes and _is_drive(data, start, end, syntax))
        else make_span(out, to - out)
    )


@inline
def _is_drive(data: Bytes, start: int, end: int, syntax: Syntax) -> bool:
    """Whether it begins as C:\\new does."""
    if end - start < 4 or load8(data, start + 1) != _COLON or not 0x41 <= load8(data, start) <= 0x5A:
        return False
    return load8(data, start + 2) == syntax.escape and load8(data, start + 3) != syntax.escape


@inline
def _count_bytes(data: Bytes, at: int, end: int, byte: int) -> int:
    count = 0
    while end - at >= 2 * VECTOR_BYTES:
        count += count_ones(find_all(data, at, byte))
        at += 2 * VECTOR_BYTES
    return count + count_ones(find_all(data, at, byte) & ~(-1 << end - at))
