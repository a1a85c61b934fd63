"""Raw keys, as the table codec writes them, and encoded keys, in which regions are bounded.

Encoding cuts a key into groups of 8 bytes, pads the last with zeros, and follows each with 0xFF less
its padding. It keeps the order.

    raw      74 80 00 00 00 00 00 00      3f 5f 72
    encoded  74 80 00 00 00 00 00 00 ff   3f 5f 72 00 00 00 00 00 fa
"""

from bisect import bisect_left

GROUP_BYTES = 8


def encode_key(raw: bytes) -> bytes:
    groups = (raw[at : at + GROUP_BYTES] for at in range(0, len(raw) + 1, GROUP_BYTES))
    return b"".join(
        group.ljust(GROUP_BYTES, b"\0") + bytes([0xFF - GROUP_BYTES + len(group)]) for group in groups
    )


def first_raw_key_from(boundary: bytes) -> bytes:
    """The least raw key that is not below a region's boundary.

    This decodes a well-formed boundary. It also places one that an operator or a placement rule cut at
    arbitrary bytes, by choosing byte after byte the least that can still reach it.
    """
    highest_tail = b"\xff" * len(boundary)
    raw = b""
    while encode_key(raw) < boundary:
        reaches = bisect_left(
            range(0xFF), boundary, key=lambda b: encode_key(raw + bytes([b]) + highest_tail)
        )
        raw += bytes([reaches])
    return raw
