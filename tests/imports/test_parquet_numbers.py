"""Physical mode stores Parquet's numbers and dates without spelling them, and must get the same pairs."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from importer.errors import BadValueError
from importer.formats.arrow_cells import Cells
from tests.imports.physical_support import import_physically
from tests.imports.support import write_files
from tests.simulator.simulator import Simulator

LAX = {"tidb": {"sql-mode": "NO_ENGINE_SUBSTITUTION"}}


def numbers(chance, bits, scale=None):
    most = 2 ** chance.choice([bits - 1, bits // 2, 6]) - 1
    values = [0, most, -most, *(chance.randint(0, most) >> chance.randrange(bits) for _ in range(17))]
    values = list(map(abs, values)) if chance.random() < 0.5 else values
    return values if scale is None else [Decimal(value).scaleb(-scale) for value in values]


def random_column(chance):
    """A type of the table, and values that may or may not fit it."""
    scale = chance.choice([0, 0, 2, 9, 12])
    precision = scale + chance.choice([not scale, 3, 9, 10, 18, 19, 40])
    sign = chance.choice(["", "", " UNSIGNED"])
    target = chance.choice([f"DECIMAL({precision:d},{scale})"] * 3 + ["TINYINT", "INT", "BIGINT"]) + sign
    if chance.random() < 0.25:  # Arrow writes a dictionary for these.
        words = chance.sample(
            ["a", "b ", "", "é😀", "7", "1.55", "2024-02-29", "[1]", "x" * 30], chance.randint(1, 3)
        )
        types = ["CHAR(4)", "VARCHAR(40)", "BINARY(31)", "ENUM('a', 'b', '7')", "DECIMAL(4,1)", "DATE", "INT"]
        return chance.choice(types), chance.choices(words, k=20), pa.string()
    if (kind := chance.randrange(4)) == 0:
        first = chance.choice([date(1, 1, 1), date(1000, 1, 1), date(1971, 1, 1)])
        days = [first + timedelta(chance.randrange(chance.choice([9000, 2_900_000]))) for _ in range(20)]
        return chance.choice(["DATE", "DATE", "DATETIME(3)", "TIMESTAMP"]), days, pa.date32()
    if kind == 1:
        bits = chance.choice([8, 32, 64])
        return target, numbers(chance, bits), pa.type_for_alias(f"int{bits}")
    given_scale = chance.choice([scale, scale, 0, 1])
    return target, numbers(chance, 59, given_scale), pa.decimal128(18, given_scale)


def write_source(folder, definitions, arrays, options="", copies=1):
    write_files(folder, {"shop.t-schema.sql": f"CREATE TABLE t ({', '.join(definitions)}) {options}"})
    pq.write_table(pa.concat_tables([pa.table(arrays)] * copies), folder / "shop.t.parquet")
    return folder


def outcome(source):
    with Simulator() as simulator:
        receipt = import_physically(simulator, source, LAX).receipts["shop", "t"]
        return simulator.pairs("shop", "t"), receipt.adjustments


@pytest.mark.parametrize("seed", range(4))
def test_the_pairs_are_those_that_the_text_gives(seed, tmp_path, monkeypatch):
    chance, definitions, arrays = random.Random(seed), [], {}
    for number in range(120):
        target, values, kind = random_column(chance)
        values[chance.randrange(20)] = None if number % 2 else values[0]
        definitions.append(f"c{number} {target} {'NOT NULL' if number % 5 == 0 else 'NULL'}")
        arrays[f"c{number}"] = pa.array(values, kind)
    source = write_source(tmp_path / "source", definitions, arrays, copies=8)
    unspelt = outcome(source)
    monkeypatch.setattr(Cells, "leave_unspelt", lambda *_: None)
    assert unspelt == outcome(source)


@pytest.mark.parametrize(
    ("column", "values", "options", "complaint"),
    [
        ("a TINYINT", [1, 128], "", "row 2.*'128' is out of range"),
        ("a INT NOT NULL", [1, None], "", "row 2.*NULL"),
        ("a DECIMAL(3,1) UNSIGNED", [1, -1], "", "row 2.*'-1' is out of range"),
        ("a INT", [1, 77], "PARTITION BY RANGE (a) (PARTITION p VALUES LESS THAN (5))", "row 2.*'77'"),
    ],
)
def test_a_value_that_does_not_fit_is_shown(simulator, tmp_path, column, values, options, complaint):
    with pytest.raises(BadValueError, match=complaint):
        import_physically(simulator, write_source(tmp_path / "source", [column], {"a": values}, options))


def test_repeated_bytes_stay_bytes_where_they_need_a_second_look(tmp_path, simulator):
    source = write_source(tmp_path, ["b BIT(4)"], {"b": [b"\x01", b"5"] * 100})
    with pytest.raises(BadValueError, match="does not fit BIT"):
        import_physically(simulator, source, {"lightning": {"skip-checks": ["schema"]}})
