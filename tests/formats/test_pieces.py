import random
from contextlib import closing

import pytest

from importer.errors import ScratchLostError
from importer.formats.pieces import PieceReader, PieceWriter

TEXT = random.Random(0).randbytes(2 * 2**20 + 100)


def write(path):
    with closing(PieceWriter(path)) as out:
        for at in range(0, len(TEXT), 300_000):
            out.write(TEXT[at : at + 300_000])


def read(path, offset):
    reader, found = PieceReader(str(path), offset), memoryview(bytearray(len(TEXT) - offset))
    filled = 0
    while filled < len(found):
        filled += reader.readinto(found[filled : filled + 70_000])
    return found.tobytes()


@pytest.mark.parametrize("offset", [0, 1, 2**20 - 8, 2**20, len(TEXT) - 1])
def test_a_piece_is_read_from_any_offset(offset, tmp_path):
    write(tmp_path / "piece")
    assert read(tmp_path / "piece", offset) == TEXT[offset:]


@pytest.mark.parametrize(
    "damage", [lambda data: data[: 2**21], lambda data: data[:-1], lambda data: b"x" + data[1:]]
)
def test_a_damaged_piece_is_not_read(damage, tmp_path):
    write(path := tmp_path / "piece")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ScratchLostError):
        read(path, 0)
