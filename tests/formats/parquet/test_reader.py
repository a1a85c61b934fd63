import json
import random
import time
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Context, Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from importer.errors import ImporterError, SourceError, UnsupportedError
from importer.formats.parquet.reader import ParquetReader
from importer.target.table import ColumnType, Family
from tests.formats.typed_files import TEXT_TYPE, Loaded, Number, table_of

CASES = Path(__file__).parents[2] / "cases"
TIMESTAMP, DATETIME = ColumnType(Family.TIMESTAMP), ColumnType(Family.DATETIME)
SPARK_LEGACY = {"org.apache.spark.version": "3.3.0", "org.apache.spark.legacyDateTime": ""}


@pytest.fixture
def write(tmp_path):
    def write(columns, footer=None, **options):
        table, path = pa.table(columns), tmp_path / "t.parquet"
        group_rows = options.pop("row_group_size", None)
        with pq.ParquetWriter(path, table.schema, **options) as writer:
            writer.write_table(table, group_rows)
            writer.add_key_value_metadata(footer or {})
        return path

    return write


@pytest.fixture
def spell(write):
    def spell(values, kind=None, target=TEXT_TYPE, **options):
        array = values if kind is None else pa.array(values, kind)
        return Loaded(ParquetReader, write({"a": array}, **options), table_of(a=target)).column

    return spell


@pytest.mark.parametrize("name", [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)])
def test_integers_keep_their_whole_range(spell, name):
    limits = np.iinfo(name)
    near_powers = [
        sign * (10**power + step) for sign in (1, -1) for power in range(20) for step in (-1, 0, 1)
    ]
    values = [limits.min, limits.max, *(value for value in near_powers if limits.min <= value <= limits.max)]
    cells = spell([*values, None], name)
    assert cells == [*map(str, values), None]
    assert isinstance(cells[0], Number)


@pytest.mark.parametrize("as_integer", [False, True])
@pytest.mark.parametrize(
    "kind",
    [
        pa.decimal32(9, 3),
        pa.decimal64(18, 0),
        *(pa.decimal128(*shape) for shape in [(5, 2), (15, 7), (18, 8), (20, 0), (38, 10), (38, 38)]),
        *(pa.decimal256(*shape) for shape in [(65, 30), (76, 0), (76, 76)]),
    ],
    ids=str,
)
def test_decimals_keep_every_digit(spell, kind, as_integer):
    rng, limit = random.Random(1), 10**kind.precision
    sizes = [0, 1, limit - 1, 2**63, 2**63 + 1, 2**64, 2**128, 10**8 - 1, 10**8]
    sizes += [rng.randrange(10 ** rng.randint(1, kind.precision)) for _ in range(300)]
    signed = [sign * size for size in sizes for sign in (1, -1) if size < limit]
    values = [Decimal(number).scaleb(-kind.scale, Context(99)) for number in signed]
    cells = spell([*values, None], kind, store_decimal_as_integer=as_integer)
    assert cells == [*(f"{value:f}" for value in values), None]


def test_floats_gain_no_false_digits(spell):
    assert spell([0.1, 16777216, -2.5e-7, None], pa.float32()) == ["0.1", "16777216", "-2.5e-7", None]
    assert spell(pa.array(np.array([0.1, 2], np.float16))) == ["0.1", "2.0"]
    values = np.random.default_rng(2).integers(-(2**63), 2**63, 2000).view(np.float64)
    values = values[np.isfinite(values)].tolist()
    assert list(map(float, spell(values, pa.float64()))) == values


def test_whole_doubles_are_spelt_as_integers(spell):
    assert spell([12345678901.0, -(2.0**53), 3.0], pa.float64()) == ["12345678901", "-9007199254740992", "3"]


def test_nan_and_infinity_are_words_that_no_numeric_column_takes(spell):
    cells = spell([float("nan"), float("inf"), -float("inf")], pa.float64())
    assert cells == ["nan", "inf", "-inf"]
    assert not any(isinstance(cell, Number) for cell in cells)


def test_booleans_and_nulls(spell):
    assert spell([True, None, False] * 20, pa.bool_()) == ["1", None, "0"] * 20
    assert spell([None] * 3, pa.null()) == [None] * 3


@pytest.fixture
def host_in_the_west(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "PST8PDT")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("host_in_the_west")
def test_dates_of_every_year_ignore_the_hosts_zone(spell):
    ordinals = [*range(1, date.max.toordinal(), 193), *range(730_000, 731_500), date.max.toordinal()]
    dates = [date.fromordinal(ordinal) for ordinal in ordinals]
    assert spell(dates, pa.date32()) == list(map(str, dates))


def test_years_beyond_four_digits_are_never_wrapped(spell):
    days = pa.array([2_932_897, -719_529, 2**31 - 1], pa.date32())
    assert spell(days) == ["+10000-01-01", "-00001-12-31", "+5881580-07-11"]
    assert spell([2**63 - 1], pa.timestamp("ms")) == ["+292278994-08-17 07:12:55.807"]


@pytest.mark.usefixtures("host_in_the_west")
@pytest.mark.parametrize("int96", [False, True])
def test_timestamps_span_all_years(spell, int96):
    rng = random.Random(3)
    moments = [datetime.min, datetime.max, datetime(1969, 12, 31, 23, 59, 59, 5)]
    moments += [datetime.min + timedelta(microseconds=rng.randrange(3 * 10**17)) for _ in range(500)]
    cells = spell(moments, pa.timestamp("us"), use_deprecated_int96_timestamps=int96)
    assert list(map(datetime.fromisoformat, cells)) == moments


@pytest.mark.parametrize("int96", [False, True])
def test_nanoseconds_are_passed_on(spell, int96):
    options = {"use_deprecated_int96_timestamps": int96}
    expected = ["1970-01-01 00:00:01.000000999", "1969-12-31 23:59:59.999999999", None]
    assert spell([10**9 + 999, -1, None], pa.timestamp("ns"), **options) == expected
    nested = spell([[1]], pa.list_(pa.timestamp("ns", "UTC")), **options)
    assert nested == ['["1970-01-01 00:00:00.000000001+00:00"]']


def test_times_and_durations(spell):
    assert spell([0, 86_399_999], pa.time32("ms")) == ["00:00:00", "23:59:59.999"]
    assert spell([3_723_000_000_001], pa.time64("ns")) == ["01:02:03.000000001"]
    assert spell([-500_000, 838 * 3600 * 10**6], pa.duration("us")) == ["-00:00:00.500", "838:00:00"]


REPEATED_HOUR = pa.array([datetime(2024, 10, 27, 1, 30, tzinfo=UTC)], pa.timestamp("us", "Europe/Berlin"))


@pytest.mark.parametrize("int96", [False, True])
def test_an_instant_reaches_a_timestamp_column_in_a_utc_batch(write, int96):
    path = write({"a": REPEATED_HOUR}, use_deprecated_int96_timestamps=int96)
    loaded = Loaded(ParquetReader, path, table_of(a=TIMESTAMP))
    assert (loaded.column, loaded.zones) == (["2024-10-27 01:30:00"], {"+00:00"})


def test_an_instant_states_its_offset_beside_a_local_timestamp(write):
    path = write({"a": REPEATED_HOUR, "b": [datetime(2024, 1, 2)], "c": REPEATED_HOUR})
    loaded = Loaded(ParquetReader, path, table_of(a=TIMESTAMP, b=TIMESTAMP, c=DATETIME))
    assert loaded.rows == [("2024-10-27 01:30:00+00:00", "2024-01-02 00:00:00", "2024-10-27 01:30:00")]
    assert loaded.zones == {None}


@pytest.mark.parametrize(
    "footer", [{"writer.date.proleptic": "false"}, {"org.apache.spark.sql.parquet.row.metadata": ""}]
)
def test_hive_and_early_spark_dates_are_in_the_legacy_calendar(spell, footer):
    assert spell([-719_164, -141_427], pa.date32(), footer=footer, store_schema=False) == [
        "0001-01-01",
        "1582-10-15",
    ]


@pytest.fixture
def as_hive(write):
    def as_hive(array, footer=None, calendar=None):
        settings = {"parquet-calendar": calendar} if calendar else {}
        path = write({"a": array}, footer, store_schema=False, use_deprecated_int96_timestamps=True)
        stored = path.read_bytes()
        size = int.from_bytes(stored[-8:-4], "little") + len("hive_")
        renamed = stored[:-8].replace(b"\x06schema", b"\x0bhive_schema")
        path.write_bytes(renamed + size.to_bytes(4, "little") + b"PAR1")
        return [cell and cell[:10] for cell in Loaded(ParquetReader, path, table_of("a"), **settings).column]

    return as_hive


@pytest.mark.parametrize("moment", [date, datetime])
def test_old_dates_of_a_hive_file_that_names_no_calendar_need_one_stated(as_hive, moment):
    assert as_hive([moment(1582, 10, 15), None]) == ["1582-10-15", None]
    old = [moment(1000, 1, 6)]
    with pytest.raises(SourceError, match=r"t\.parquet: .* mydumper\.parquet-calendar"):
        as_hive(old)
    assert as_hive(old, calendar="legacy") == ["1000-01-01"]
    assert as_hive(old, calendar="proleptic") == ["1000-01-06"]


def test_hives_int96_is_in_the_legacy_calendar_even_where_its_dates_are_not(as_hive):
    footer = {"writer.date.proleptic": "true"}
    assert as_hive([date(1000, 1, 6)], footer, calendar="legacy") == ["1000-01-06"]
    assert as_hive([datetime(1000, 1, 6)], footer) == ["1000-01-01"]


def test_an_unknown_zone_matters_only_to_old_instants(spell):
    footer = SPARK_LEGACY | {"org.apache.spark.timeZone": "PST"}
    assert spell([datetime(1900, 1, 1, tzinfo=UTC)], footer=footer) == ["1900-01-01 00:00:00"]
    with pytest.raises(SourceError, match="unknown zone 'PST'"):
        spell([datetime(1899, 1, 1, tzinfo=UTC)], footer=footer)


def test_the_legacy_calendar_case():
    path = CASES / "parquet-legacy-calendar/source/parquet_legacy_calendar.t.parquet"
    expected = json.loads((CASES / "parquet-legacy-calendar/expect.json").read_text())["rows"]
    assert Loaded(ParquetReader, path, table_of("id", "valid_from")).rows == list(map(tuple, expected))


@pytest.mark.parametrize(
    ("footer", "int96", "expected"),
    [
        ({}, False, "1000-01-06 00:00:00"),
        ({"org.apache.spark.version": "3.3.0"}, True, "1000-01-06 00:00:00"),
        (SPARK_LEGACY, False, "1000-01-01 00:00:00"),
        (SPARK_LEGACY, True, "1000-01-06 00:00:00"),
        (
            {"org.apache.spark.version": "3.3.0", "org.apache.spark.legacyINT96": ""},
            True,
            "1000-01-01 00:00:00",
        ),
        ({"org.apache.spark.version": "3.0.1"}, True, "1000-01-01 00:00:00"),
        ({"org.apache.spark.version": "2.4.8"}, False, "1000-01-01 00:00:00"),
        # The writer's clock showed 16:00 at -08:00, and that town's mean time is -07:52:58.
        (SPARK_LEGACY | {"org.apache.spark.timeZone": "America/Los_Angeles"}, False, "0999-12-31 23:52:58"),
        (SPARK_LEGACY | {"org.apache.spark.timeZone": "Europe/Dublin"}, False, "1000-01-01 00:25:21"),
        (SPARK_LEGACY | {"org.apache.spark.timeZone": "GMT+08:00"}, False, "1000-01-01 00:00:00"),
    ],
)
def test_the_footer_decides_the_calendar_of_instants(spell, footer, int96, expected):
    moments = [datetime(1000, 1, 6, tzinfo=UTC), datetime(2020, 1, 1, tzinfo=UTC)]
    cells = spell(moments, pa.timestamp("us", "UTC"), footer=footer, use_deprecated_int96_timestamps=int96)
    assert cells == [expected, "2020-01-01 00:00:00"]


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())], ids=str
)
@pytest.mark.parametrize("repeats", [1, 200])
def test_strings_of_every_layout(spell, kind, repeats):
    values = ["", None, "苔 \\N\0", "longer than a view's twelve bytes"] * repeats
    assert spell(values, kind) == values
    assert spell([None] * 40, kind) == [None] * 40


def test_plain_bytes_are_text_except_to_a_binary_column(spell):
    assert spell([b"12"], pa.binary(), ColumnType(Family.INTEGER, 4)) == ["12"]
    assert spell([b"12", b"\xff\0", None], pa.binary(2), ColumnType(Family.BIT, 16)) == [
        b"12",
        b"\xff\0",
        None,
    ]
    assert spell([b"\xff"], pa.binary(), ColumnType(Family.TEXT, 255)) == [b"\xff"]


def test_a_uuid_suits_its_column(spell):
    value = uuid.UUID(int=0x1234 << 100)
    assert spell([value.bytes, None], pa.uuid()) == [str(value), None]
    assert spell([value.bytes, None], pa.uuid(), ColumnType(Family.CHAR, 16)) == [value.bytes, None]


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (pa.list_(pa.uint64()), [2**64 - 1, None], "[18446744073709551615,null]"),
        (pa.large_list(pa.list_(pa.bool_())), [[True], None, []], "[[true],null,[]]"),
        (pa.list_(pa.float32(), 2), [0.1, 2], "[0.1,2]"),
        (pa.list_(pa.string()), ['é"\n\\'], '["é\\"\\n\\\\"]'),
        (pa.map_(pa.int32(), pa.date32()), [(1, date(2020, 1, 2)), (2, None)], '{"1":"2020-01-02","2":null}'),
        (pa.map_(pa.string(), pa.list_(pa.binary())), [("k", [b"\xff"])], '{"k":["/w=="]}'),
        (
            pa.struct({"a.b": pa.decimal128(5, 2), "c": pa.null()}),
            {"a.b": Decimal(1)},
            '{"a.b":1.00,"c":null}',
        ),
    ],
    ids=str,
)
def test_nested_values_become_json(spell, kind, value, expected):
    assert spell([value, None, value] * 9, kind) == [expected, None, expected] * 9


def test_fields_match_by_name_and_skipped_ones_are_not_decoded(write):
    path = write({"B": [1], "a": [{"x": 2, "y": 3}], "a.x": [4], "junk": [[5]]})
    loaded = Loaded(ParquetReader, path, table_of("a.x", "b", "c"), columns=[{"skip": ["junk", "a"]}])
    assert loaded.rows == [("4", "1", ...)]
    with pytest.raises(SourceError, match=r"t\.parquet.*no column 'a'"):
        Loaded(ParquetReader, path, table_of("a.x", "b"))


def test_an_interval_is_refused_by_name(write):
    path = write({"span": pa.array([Decimal(1)], pa.decimal128(28, 0))}, store_schema=False)
    # Arrow writes no intervals, but they have twelve bytes too. This swaps the type and hides the rest.
    path.write_bytes(path.read_bytes().replace(b"span\x25\x0a\x15", b"span\x25\x2a\xf5"))
    with pytest.raises(UnsupportedError, match="'span' is an INTERVAL"):
        Loaded(ParquetReader, path, table_of("span"))


def test_an_lz4_page_that_arrow_cannot_unpack_names_the_codec(write):
    path = write({"a": ["x" * 999]}, compression="lz4", use_dictionary=False, write_statistics=False)
    path.write_bytes(path.read_bytes().replace(b"x\x01\x00", b"x\xff\xff"))
    with pytest.raises(UnsupportedError, match="Hadoop's old form of LZ4"):
        Loaded(ParquetReader, path, table_of("a"))


def test_a_file_without_rows_has_no_chunks(write):
    assert Loaded(ParquetReader, write({"a": pa.array([], pa.int32())}), table_of("a")).chunks == []


@pytest.mark.parametrize("seed", range(6))
def test_any_chunk_and_batch_size_give_the_same_rows(write, seed):
    rng = random.Random(seed)
    makers = {
        "n": lambda: rng.randrange(-(10**12), 10**12),
        "few": lambda: rng.choice(["x", "yy", ""]),
        "text": lambda: "é" * rng.randrange(50),
        "list": lambda: [rng.randrange(9) for _ in range(rng.randrange(3))],
        "at": lambda: datetime(2000, 1, 1) + timedelta(seconds=rng.randrange(10**9)),
    }
    columns = {
        name: [make() if rng.random() < 0.9 else None for _ in range(700)] for name, make in makers.items()
    }
    path = write(
        columns,
        row_group_size=rng.choice([7, 100, 700]),
        data_page_size=rng.choice([64, 2**20]),
        data_page_version=rng.choice(["1.0", "2.0"]),
        compression=rng.choice(["none", "snappy", "gzip", "zstd"]),
        use_deprecated_int96_timestamps=seed % 2 == 0,
    )
    texts = [
        [None if v is None else str(v).replace(", ", ",") for v in column] for column in columns.values()
    ]
    for sizes in [(1, 200), (5000, 3000), (2**30, 2**20)]:
        loaded = Loaded(ParquetReader, path, table_of(*columns), *sizes)
        assert loaded.rows == list(zip(*texts, strict=True))
        assert loaded.lines == list(range(1, 701))
        assert sum(chunk.source_bytes for chunk in loaded.chunks) == path.stat().st_size


def test_batches_stay_near_their_size_however_well_values_pack(write):
    loaded = Loaded(ParquetReader, write({"a": ["x" * 10_000] * 1000}), table_of("a"), batch_bytes=100_000)
    assert max(loaded.counts) <= 16
    loaded = Loaded(ParquetReader, write({"a": [1] * 20_000}), table_of("a"), batch_bytes=100_000)
    assert len(loaded.counts) <= 4


def test_a_cut_off_file_is_an_error_that_names_it(write):
    path = write({"a": range(100)})
    for size in (path.stat().st_size - 1, 100, 0):
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(SourceError, match=r"t\.parquet: .*cut off"):
            Loaded(ParquetReader, path, table_of("a"))


def test_page_checksums_are_verified(write):
    path = write({"a": ["needle"]}, compression="none", write_page_checksum=True, write_statistics=False)
    path.write_bytes(path.read_bytes().replace(b"needle", b"noodle"))
    with pytest.raises(SourceError, match=r"t\.parquet: .*CRC"):
        Loaded(ParquetReader, path, table_of("a"))


def test_random_damage_never_crashes_or_loses_rows(write):
    rng = random.Random(4)
    columns = {
        "a": range(200),
        "d": [Decimal("2.5")] * 200,
        "b": ["x", None, "yy", "z"] * 50,
        "c": [[Decimal("1.5")], None] * 100,
    }
    path = write(columns, compression="none", store_schema=False, row_group_size=100)
    original, outcomes = path.read_bytes(), set()
    for _ in range(400):
        damaged = bytearray(original)
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            outcomes.add(len(Loaded(ParquetReader, path, table_of(*columns)).rows))
        except ImporterError as error:
            outcomes.add(error.at.file)
    assert outcomes == {200, "t.parquet"}
