"""Keys in their raw and encoded forms, and the checksum of pairs."""

ONES = 2**64 - 1
CRC_POLYNOMIAL = 0xC96C5795D7870F42


def encode_key(raw):
    """Groups of eight bytes, each followed by 0xFF less its padding."""
    groups = (raw[at : at + 8] for at in range(0, len(raw) + 1, 8))
    return b"".join(group.ljust(8, b"\0") + bytes([0xF7 + len(group)]) for group in groups)


def encode_bound(raw):
    return raw and encode_key(raw)


def read_groups(data, at=0):
    """The bytes encoded at `at`, and where they end."""
    raw = b""
    while True:
        group, at = data[at : at + 9], at + 9
        if len(group) < 9 or group[8] < 0xF7 or any(group[group[8] - 0xF7 : 8]):
            raise ValueError(f"{data.hex()} is not an encoded key")
        raw += group[: group[8] - 0xF7]
        if group[8] != 0xFF:
            return raw, at


def decode_bound(encoded):
    if not encoded:
        return b""
    raw, end = read_groups(encoded)
    if end != len(encoded):
        raise ValueError(f"{encoded.hex()} has bytes after its last group")
    return raw


def is_encoded(key):
    """Whether a key that should be raw is the encoded form of a table's key."""
    try:
        return key[9:12] != b"" and key[9:11] not in (b"_r", b"_i") and len(decode_bound(key)) >= 9
    except ValueError:
        return False


def within(key, start, end):
    return start <= key and (not end or key < end)


def ordered_int(value):
    return ((value & ONES) ^ 1 << 63).to_bytes(8, "big")


def read_ordered_int(data):
    return int.from_bytes(data[:8], "big") - (1 << 63)


def table_prefix(table_id):
    return b"t" + ordered_int(table_id)


def index_prefix(table_id, index_id):
    return table_prefix(table_id) + b"_i" + ordered_int(index_id)


def crc64(data, state=ONES):
    """CRC-64/XZ, a bit at a time."""
    for byte in data:
        state ^= byte
        for _ in range(8):
            state = state >> 1 ^ (CRC_POLYNOMIAL if state & 1 else 0)
    return state ^ ONES


def checksum(pairs):
    """The XOR of each pair's CRC, the number of pairs, and their bytes.

    A CRC is linear and, from a state of zero, blind to leading zeros. So the pairs are XORed together,
    aligned right, each with the starting state folded into its first eight bytes. One CRC then covers all.
    """
    folded = count = size = 0
    for key, value in pairs:
        length = len(key) + len(value)
        folded ^= int.from_bytes(key + value, "big") ^ ONES << 8 * (length - 8)
        count, size = count + 1, size + length
    return finish_checksum(folded.to_bytes(folded.bit_length() // 8 + 1, "big"), count), count, size


def finish_checksum(folded, count):
    return crc64(folded, state=0) ^ (0 if count % 2 else ONES)
