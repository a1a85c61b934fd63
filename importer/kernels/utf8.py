"""Reading and writing UTF-8."""

from importer.kernels.jit import Bytes, inline
from importer.kernels.raw import VECTOR_BYTES, bytes_above, load8, load32, store8, trailing_zeros


def is_utf8(text: bytes) -> bool:
    return text.decode(errors="ignore").encode() == text


@inline
def skip_ascii(data: Bytes, at: int, end: int) -> int:
    while True:
        others = bytes_above(data, at, 0x7F)
        if others or at + VECTOR_BYTES >= end:
            return min(at + trailing_zeros(others), end)
        at += VECTOR_BYTES


@inline
def read_character(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The size and code point of a character beyond ASCII. The size is 0 if it is ill-formed."""
    word, lead = load32(data, at), load8(data, at)
    second, third, fourth = word >> 8 & 0x3F, word >> 16 & 0x3F, word >> 24 & 0x3F
    if word & 0xC0E0 == 0x80C0:
        size, code = 2, (lead & 0x1F) << 6 | second
        is_valid = code >= 0x80
    elif word & 0xC0C0F0 == 0x8080E0:
        size, code = 3, (lead & 0x0F) << 12 | second << 6 | third
        is_valid = code >= 0x800 and not 0xD800 <= code <= 0xDFFF
    else:
        size, code = 4, (lead & 0x07) << 18 | second << 12 | third << 6 | fourth
        is_valid = word & 0xC0C0C0F8 == 0x808080F0 and 0x10000 <= code <= 0x10FFFF
    return size if is_valid and at + size <= end else 0, code


@inline
def write_character(data: Bytes, to: int, code: int) -> int:
    followers = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    store8(data, to, code >> 6 * followers | (0xFF80 >> followers if followers else 0))
    for place in range(1, followers + 1):
        store8(data, to + place, 0x80 | code >> 6 * (followers - place) & 0x3F)
    return to + followers + 1
