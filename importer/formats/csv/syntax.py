"""A CSV dialect, as the kernel sees it."""

from typing import NamedTuple

from importer.kernels.jit import Bytes, ConstBytes, Words, inline, subroutine
from importer.kernels.raw import load8
from importer.kernels.spans import NULL, TEXT, span_length, span_start

ABSENT = -1  # In place of a byte.
CR, LETTER_N = b"\rN"


class Syntax(NamedTuple):
    separator: ConstBytes
    quote: ConstBytes
    terminator: ConstBytes
    # Four rows of 256: each byte; its meaning when escaped; whether that is in doubt, if bare and if quoted.
    escapes: ConstBytes
    null_words: ConstBytes
    null_spans: Words
    null_lengths: int  # Bit n is set if a null word has n bytes, modulo 64.
    separator_byte: int  # The separator, if it is one byte that starts no terminator.
    quote_byte: int  # The first byte of the quote.
    escape: int
    line_break: int  # The byte by which lines are counted.
    optional_cr: bool  # CRs before the terminator belong to it. Text mode on Windows writes two.
    escaped_null: bool  # The escape and N, as a whole field, is NULL.
    quoted_null: bool
    doubts_escapes: bool  # Refuse escapes that no MySQL-style writer produces.
    skips_space: bool  # A space after the separator belongs to it.
    trims: bool  # Empty fields may follow the last column.
    keeps_empty_rows: bool
    doubts_empty_rows: bool
    is_plain: bool  # The separator and any quote are one byte each, and nothing else separates.
    keeps_misfits: bool  # Rows with a wrong number of fields are taken too.
    fills_cells: bool  # Otherwise rows are only found and checked, and the grids hold nothing of use.


@inline
def kind_of(data: Bytes, span: int, quoted: bool, syntax: Syntax) -> int:
    may_be_null = syntax.null_lengths >> (span & 63) & 1 and (syntax.quoted_null or not quoted)
    return NULL if may_be_null and _is_null_word(data, span, syntax) else TEXT


@subroutine
def _is_null_word(data: Bytes, span: int, syntax: Syntax) -> bool:
    start, length = span_start(span), span_length(span)
    for word in syntax.null_spans:
        same = 0
        while same < min(length, span_length(word)):
            if load8(data, start + same) != load8(syntax.null_words, span_start(word) + same):
                break
            same += 1
        if same == length == span_length(word):
            return True
    return False
