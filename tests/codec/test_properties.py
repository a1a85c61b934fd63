"""The codec's kernels on seeded random values, against plain definitions."""

import random
import zlib
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import reduce
from operator import xor

import numpy as np
import pytest

from importer.kernels.buffers import Arena
from importer.physical.codec.checksum import ChecksumTaker, crc_table
from importer.physical.codec.checksum_kernels import extend_crcs
from importer.physical.codec.pairs import Pairs
from importer.physical.codec.partitions import day_number
from importer.physical.codec.program import Field, Program, row_form
from importer.physical.codec.weights import Weights
from importer.target.table import Column, ColumnType, Family, TableName
from importer.values.constants import cast_constants
from tests.simulator.recordings import sort_key
from tests.values.test_recordings import record_values

SEEDS = range(3)
COUNT = 400
LETTERS = "aAbßéÉ 语😀\t"


def text_type(collation):
    return ColumnType(Family.VARCHAR, 80, charset=collation.partition("_")[0], collation=collation)


def any_integer(chance, bits):
    return chance.getrandbits(chance.randint(1, bits))


def any_text(chance):
    return "".join(chance.choices(LETTERS, k=chance.randint(0, 20)))


def any_duration(chance):
    sign, micro = chance.choice((-1, 1)), chance.randrange(838 * 3600 * 10**6)
    seconds = micro // 10**6
    return (
        f"{'-' * (sign < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{micro % 10**6:06}",
        (sign * micro),
    )


def spelt(make):
    return lambda chance: (str(value := make(chance)), value)


def collated(collation):
    return lambda chance: (text := any_text(chance), sort_key(text.encode(), collation))


# Each gives a value's text, and something that Python orders as SQL orders the value.
SAMPLES = {
    ColumnType(Family.INTEGER, 8): spelt(lambda c: c.choice((-1, 1)) * any_integer(c, 63)),
    ColumnType(Family.INTEGER, 8, unsigned=True): spelt(lambda c: any_integer(c, 64)),
    ColumnType(Family.DOUBLE): spelt(lambda c: c.choice((-1, 1, 0.0, -0.0)) * 10 ** c.uniform(-300, 300)),
    ColumnType(Family.DECIMAL, 25, 11): spelt(
        lambda c: Decimal(c.choice((-1, 1)) * any_integer(c, 80)) / 10**11
    ),
    ColumnType(Family.DATETIME, scale=6): spelt(
        lambda c: (
            datetime.min + timedelta(days=c.randrange(40_000, 3_600_000), microseconds=any_integer(c, 36))
        )
    ),
    ColumnType(Family.TIME, scale=6): any_duration,
    **{
        text_type(collation): collated(collation)
        for collation in (
            "binary",
            "utf8mb4_bin",
            "utf8mb4_general_ci",
            "utf8mb4_unicode_ci",
            "utf8mb4_0900_ai_ci",
        )
    },
}


def recorded_weights(collation):
    return Weights(collation, lambda _, texts: [sort_key(text, collation) for text in texts])


def derive(column_type, texts, plan):
    """The bytes of the slot that `plan` asks a program for."""
    program = Program(1, recorded_weights)
    slot, column = plan(program, column_type), Column("c", column_type)
    cells = [None if text is None else text.encode() for text in texts]
    rows = cast_constants(TableName("d", "t"), column, cells, "+00:00", None, slots=program.slots)
    program.run(rows)
    return [rows.batch.arena.read(span) for span in rows.words[slot, : rows.count].tolist()]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("column_type", SAMPLES, ids=lambda kind: f"{kind} {kind.collation}")
def test_keys_are_ordered_as_their_values_with_null_first(column_type, seed):
    chance = random.Random(seed)
    samples = sorted((SAMPLES[column_type](chance) for _ in range(COUNT)), key=lambda sample: sample[1])
    texts = [None, *(text for text, _ in samples)]
    null, *keys = derive(column_type, texts, lambda program, kind: program.join([program.key_part(0, kind)]))
    assert null < keys[0]
    for at in range(1, COUNT):
        assert keys[at - 1] <= keys[at], samples[at - 1 : at + 1]
        assert (keys[at - 1] == keys[at]) == (samples[at - 1][1] == samples[at][1]), samples[at - 1 : at + 1]


@pytest.mark.parametrize("size", [1, 3, 9])
def test_a_prefix_counts_characters(size):
    chance = random.Random(size)
    texts = [any_text(chance) for _ in range(COUNT)]
    cut = derive(text_type("utf8mb4_bin"), texts, lambda program, kind: program.prefix(0, kind, size))
    assert cut == [text[:size].encode() for text in texts]


@pytest.mark.parametrize("column_id", [1, 255, 256])
def test_a_row_gives_back_its_value_in_the_small_and_the_large_form(column_id):
    chance = random.Random(column_id)
    texts = ["x" * size for size in (0, 2**16 - 1, 2**16, *(any_integer(chance, 17) for _ in range(40)))]
    kind = ColumnType(Family.TEXT, 2**24 - 1)
    rows = derive(kind, texts, lambda program, kind: program.row([Field(row_form(kind), 0, column_id)]))
    record_key = "00" * 9 + "5f72"
    assert [record_values([(record_key, row.hex())]) for row in rows] == [
        {column_id: t.encode()} for t in texts
    ]


def crc64_xz(message):
    crc = 2**64 - 1
    for byte in message:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xC96C5795D7870F42 * (crc & 1)
    return crc ^ 2**64 - 1


def test_the_plain_crc_has_the_standards_check_value():
    assert crc64_xz(b"123456789") == 0x995DC9BBDF1939FA


@pytest.mark.parametrize("seed", range(8))
def test_the_checksum_is_the_xor_of_each_pairs_crc(seed):
    chance, taker, messages = random.Random(seed), ChecksumTaker(), []
    for longest_bits in chance.choices(range(1, 10), k=5):
        count, arena = chance.randint(1, 20), Arena()
        keys = [chance.randbytes(19 + any_integer(chance, longest_bits)) for _ in range(count)]
        values = [chance.randbytes(any_integer(chance, longest_bits)) for _ in range(count)]
        spans = arena.append_all(keys), arena.append_all(values)
        taker.add(Pairs(arena.data, *spans, np.arange(count)))
        messages += map(bytes.__add__, keys, values)
    checksum = taker.result()
    assert checksum.crc == reduce(xor, map(crc64_xz, messages))
    assert (checksum.pairs, checksum.size) == (len(messages), sum(map(len, messages)))


def test_the_hash_of_key_partitions_is_crc32_over_all_the_columns():
    chance, arena, crcs = random.Random(0), Arena(), np.full(COUNT, 2**32 - 1)
    columns = [[chance.randbytes(chance.randrange(40)) for _ in range(COUNT)] for _ in range(3)]
    for column in columns:
        spans = arena.append_all(column)
        extend_crcs(arena.data, spans, crc_table(0xEDB88320), crcs)
    assert (crcs ^ 2**32 - 1).tolist() == [zlib.crc32(b"".join(row)) for row in zip(*columns, strict=True)]


def test_to_days_counts_from_the_year_0():
    ordinals = random.Random(0).sample(range(1, date.max.toordinal()), 20_000)
    parts = np.array([date.fromordinal(ordinal).timetuple()[:3] for ordinal in ordinals]).T
    assert day_number(*parts).tolist() == [ordinal + 365 for ordinal in ordinals]
