"""Seeded INSERT statements in every spelling, with the values and lines that they stand for."""

AWKWARD = "'\"\\`%_(),;#-/*\n\r\t\0\x1a ab01"
GAPS = [b"", b"", b"", b" ", b"\n", b"\r\n", b"\t", b"/* ');( */", b" -- ',\n", b'# "(\n', b"/**/"]
ESCAPES = {0: b"\\0", 10: b"\\n", 13: b"\\r", 9: b"\\t", 26: b"\\Z"}
COLUMNS = ("id", "a", "blob1")


def quoted(rng, value, backslashes):
    quote, out = rng.choice(b"'\""), b""
    for index, byte in enumerate(value):
        plain = bytes([byte])
        if not backslashes:
            out += plain * (2 if byte == quote else 1)
        elif byte == quote:
            out += rng.choice([b"\\", plain]) + plain
        elif plain == b"\\":
            may_stand_alone = value[index + 1 : index + 2] in (b"%", b"_")
            out += plain * (1 if may_stand_alone and rng.random() < 0.5 else 2)
        else:
            out += rng.choice([plain, ESCAPES.get(byte, plain)])
    return bytes([quote]) + out + bytes([quote])


def literal(rng, binary, backslashes):
    """A spelling, and the bytes that a TEXT or BLOB column then holds."""
    choice, length = rng.randrange(10), rng.choice([0, 1, 3, 9, 31, 32, 33, 100])
    if choice == 0:
        number = str(rng.randrange(-(10**12), 10**12)).encode() + rng.choice([b"", b".50"])
        words = [(b"NULL", None), (b"default", None), (b"True", b"1"), (b"FALSE", b"0")]
        return rng.choice([*words, (number, number), (number, number)])
    value = "".join(rng.choices(AWKWARD + "é中😀" + "x" * 30, k=length)).encode()
    if binary and rng.random() < 0.5:
        value = rng.randbytes(length)
        string = b"_binary " + quoted(rng, value, backslashes)
    else:
        wrapper = rng.choice([b"%s", b"%s", b"%s", b"_utf8mb4%s", b"CONVERT(%s USING utf8mb4)"])
        string = wrapper % quoted(rng, value, backslashes)
    if choice == 1:
        return rng.choice([b"x'%s'", b"0x%s" if value else b"X'%s'"]) % value.hex().encode(), value
    if choice == 2:
        return b"b'%s'" % "".join(f"{byte:08b}" for byte in value).encode(), value
    return string, value


def script(rng, statements, tables=("t",)):
    """The text, and for each table its rows as (line, values of COLUMNS)."""
    text, backslashes, rows, next_id = bytearray(), True, {table: [] for table in tables}, 0
    head = None
    for _ in range(statements):
        if rng.random() < 0.15:
            backslashes = rng.random() < 0.6
            text += b"SET sql_mode='STRICT_ALL_TABLES%s';\n" % (
                b"" if backslashes else b",NO_BACKSLASH_ESCAPES"
            )
        if not head or rng.random() < 0.5:
            table, listed = rng.choice(tables), rng.random() < 0.5
            names = rng.sample(["id", *rng.sample(COLUMNS[1:], 2)], 3) if listed else list(COLUMNS)
            if listed and rng.random() < 0.3:
                names.remove("a")
            head = f"INSERT INTO `{table}`{'(' + ', '.join(names) + ')' if listed else ''}\nVALUES".encode()
        text += head
        for left in reversed(range(rng.choice([1, 1, 2, 12]))):
            text += rng.choice(GAPS)
            line, next_id = text.count(b"\n") + 1, next_id + 1
            cells = {name: literal(rng, name == "blob1", backslashes) for name in names}
            cells["id"] = (b"%d" % next_id,) * 2
            text += b"(%s)" % b",".join(
                rng.choice(GAPS) + cells[name][0] + rng.choice(GAPS) for name in names
            )
            text += rng.choice(GAPS) + (b"," if left else b";" + rng.choice(GAPS))
            rows[table].append((line, tuple(cells[name][1] if name in cells else None for name in COLUMNS)))
    return bytes(text), rows
