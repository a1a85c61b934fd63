"""Our kernels read the pages of short decimals, and must agree with Arrow, which reads all else."""

import random
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from importer.errors import ImporterError, SourceError
from importer.formats.parquet import file, pages
from importer.formats.parquet.page_kernels import PLACE_WORDS, read_runs
from importer.formats.parquet.reader import ParquetReader
from importer.kernels.spans import PADDING
from tests.formats.typed_files import Loaded, table_of


def random_decimals(chance, rows):
    precision = chance.randint(1, 18)
    most, scale, values = 10**precision - 1, chance.randint(0, precision), []
    choices = [most, -most, *(chance.randint(-most, most) for _ in range(chance.choice([0, 3, 2000])))]
    choices = choices[: chance.choice([1, 9999, 9999])]
    null_share = chance.choice([0, 0, 0.1, 0.9, 1])
    while len(values) < rows:
        value = None if chance.random() < null_share else Decimal(chance.choice(choices)).scaleb(-scale)
        values += [value] * chance.choice([1] * 30 + [40])
    return pa.array(values[:rows], pa.decimal128(precision, scale))


def write_prices(path, chance, rows, columns, **options):
    arrays = {f"p{number}": random_decimals(chance, rows) for number in range(columns)}
    arrays["id"] = pa.array(range(rows))
    fields = [pa.field(n, a.type, a.null_count > 0 or chance.random() < 0.5) for n, a in arrays.items()]
    pq.write_table(pa.table(arrays, pa.schema(fields)), path, **options)
    texts = [[v if v is None else f"{Decimal(v):f}" for v in array.to_pylist()] for array in arrays.values()]
    return table_of(*arrays), list(zip(*texts, strict=True))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd"])
@pytest.mark.parametrize("seed", range(4))
def test_ordinary_pages_are_read_without_arrow(seed, compression, version, tmp_path, monkeypatch):
    chance, path = random.Random(f"{seed}{compression}{version}"), tmp_path / "t.parquet"
    options = {
        "row_group_size": chance.choice([333, 9999]),
        "data_page_size": chance.choice([1, 300, 2**20]),
        "write_batch_size": chance.choice([7, 1024]),
        "dictionary_pagesize_limit": chance.choice([100, 2**20]),
        "use_dictionary": seed > 0,
        "write_page_checksum": seed % 2 == 0,
    }
    table, rows = write_prices(
        path, chance, 1000, 8, compression=compression, data_page_version=version, **options
    )
    monkeypatch.setattr(file, "UnusualPageError", ())  # Nothing is caught.
    assert Loaded(ParquetReader, path, table, batch_bytes=chance.choice([999, 2**20])).rows == rows


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lz4"},
        {"use_dictionary": False, "column_encoding": {"p1": "DELTA_BYTE_ARRAY"}},
        {"use_dictionary": False, "column_encoding": {"p0": "BYTE_STREAM_SPLIT"}},
    ],
    ids=str,
)
def test_other_codecs_and_encodings_are_left_to_arrow(options, tmp_path):
    table, rows = write_prices(path := tmp_path / "t.parquet", random.Random(1), 200, 2, **options)
    assert Loaded(ParquetReader, path, table).rows == rows


@pytest.mark.parametrize("ordinary_pages", [1, 5, 24, 61])
def test_arrow_takes_over_at_any_row(ordinary_pages, tmp_path, monkeypatch):
    options = {"row_group_size": 300, "data_page_size": 1, "write_batch_size": 20}
    table, rows = write_prices(path := tmp_path / "t.parquet", random.Random(2), 900, 2, **options)
    read_page, verdicts = pages._read_page, iter([True] * ordinary_pages + [False])
    monkeypatch.setattr(
        pages, "_read_page", lambda *given: pages.require(next(verdicts, 1)) or read_page(*given)
    )
    assert Loaded(ParquetReader, path, table, batch_bytes=999).rows == rows
    assert not list(verdicts)


def test_an_empty_row_group_is_passed_over(tmp_path):
    table = pa.table({"p": [Decimal("1.5")], "id": [1]})
    with pq.ParquetWriter(path := tmp_path / "t.parquet", table.schema) as writer:
        for rows in (1, 0, 1):
            writer.write_table(table[:rows])
    assert pq.read_metadata(path).num_row_groups == 3
    assert Loaded(ParquetReader, path, table_of("p", "id")).rows == [("1.5", "1")] * 2


def test_their_checksums_are_verified(tmp_path):
    price = pa.array([Decimal(int.from_bytes(b"needle"))], pa.decimal128(16, 0))
    options = {"compression": "none", "write_page_checksum": True, "write_statistics": False}
    pq.write_table(pa.table({"p": price, "id": [1]}), path := tmp_path / "t.parquet", **options)
    path.write_bytes(path.read_bytes().replace(b"needle", b"noodle"))
    with pytest.raises(SourceError, match=r"t\.parquet: .*CRC"):
        Loaded(ParquetReader, path, table_of("p", "id"))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("compression", ["none", "snappy"])
def test_damage_is_harmless_or_ends_as_it_does_with_arrow_alone(compression, version, tmp_path, monkeypatch):
    chance, path = random.Random(compression + version), tmp_path / "t.parquet"
    options = {
        "write_batch_size": 30,
        "data_page_size": 1,
        "dictionary_pagesize_limit": 99,
        "write_statistics": False,
    }
    table, rows = write_prices(
        path, chance, 90, 4, compression=compression, data_page_version=version, **options
    )
    original, end = path.read_bytes(), pq.read_metadata(path).row_group(0).column(4).dictionary_page_offset

    def outcome():
        try:
            return Loaded(ParquetReader, path, table).rows
        except ImporterError:
            return None

    for _ in range(300):
        damaged, at = bytearray(original), chance.randrange(4, end)
        damaged[at] = chance.choice([chance.randrange(256), damaged[at] ^ 1 << chance.randrange(8)])
        path.write_bytes(damaged)
        ours = outcome()
        with monkeypatch.context() as patch:
            patch.setattr(file, "is_short", lambda _: False)
            assert ours in (outcome(), rows), (at, damaged[at])


def test_the_formats_own_example_of_packed_indices_is_read():
    data = np.frombuffer(bytes.fromhex("03 88c6fa 0a 07") + bytes(PADDING), np.uint8)
    place, table, words = np.zeros(PLACE_WORDS, np.int64), np.arange(8), np.empty(13, np.int64)
    assert read_runs(data, 3, place, table, words[:5])
    assert read_runs(data, 3, place, table, words[5:])
    assert words.tolist() == [*range(8), *[7] * 5]
    assert not read_runs(data, 3, place, table, words[:1])
