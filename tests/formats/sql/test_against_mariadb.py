"""The reader must give what a real server stores for the same text."""

import random

import pytest

from importer.formats.sql.charsets import CODECS, UTF8, decode
from tests.formats.sql.generate import COLUMNS, script
from tests.formats.sql.helpers import Source, make_table

TABLE = make_table(" ".join(COLUMNS))
CREATE = "CREATE TABLE t (id INT PRIMARY KEY, a LONGTEXT CHARSET utf8mb4, blob1 LONGBLOB)"


def stored_by_server(server, database, charset, data):
    with server.connect() as connection, connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {database}; USE {database}; {CREATE}; SET NAMES {charset}")
        while cursor.nextset():
            pass
        cursor.execute(data)
        while cursor.nextset():
            pass
    return server.query(f"SELECT BINARY id, BINARY a, blob1 FROM {database}.t ORDER BY id")


@pytest.mark.parametrize("seed", range(4))
def test_every_spelling_is_read_as_the_server_reads_it(seed, mariadb, database, tmp_path):
    data = script(random.Random(seed), 120)[0] + b"COMMIT;"
    rows = Source(tmp_path, data, batch_bytes=3000).rows(TABLE)
    assert [row.values for row in rows] == stored_by_server(mariadb, database, UTF8, data)


def characters_of(charset):
    for code in (*range(0x80, 0x100), *range(0x8100, 0xFF00)):
        spelling = code.to_bytes(1 + (code > 0xFF))
        try:
            if len(decode(spelling, charset)) == 1:
                yield spelling
        except UnicodeDecodeError:
            continue


@pytest.mark.parametrize("charset", sorted(set(CODECS) - {UTF8, "gb18030"}))  # MariaDB lacks GB18030.
def test_every_character_is_decoded_as_the_server_decodes_it(charset, mariadb, database, tmp_path):
    rng, characters = random.Random(1), list(characters_of(charset))
    strings = [b"\\'".join(characters[start : start + 50]) for start in range(0, len(characters), 50)]
    blobs = [b"".join(rng.choices([*characters[:400], b"\\\\", b"\\0", b"\\\x81\\'"], k=30)) for _ in strings]
    tuples = [b"(%d,'%s','%s')" % (n, *pair) for n, pair in enumerate(zip(strings, blobs, strict=True))]
    data = b"INSERT INTO t VALUES " + b",".join(tuples) + b";"
    rows = Source(tmp_path, f"SET NAMES {charset};".encode() + data).rows(TABLE)
    assert [row.values for row in rows] == stored_by_server(mariadb, database, charset, data)
