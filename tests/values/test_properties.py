"""Seeded fuzzing. The kernels agree with the exact reading in Python, and with independent references."""

import json
import os
import struct
from datetime import UTC, datetime, timedelta
from decimal import Decimal, localcontext
from math import nextafter
from random import Random
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from importer.kernels.spans import DEFAULT, NULL
from importer.target.table import ColumnType, Family
from importer.values import caster
from importer.values.cells import MISSING, RARE
from tests.values import samples
from tests.values.support import LAX, STRICT, cast_cells, rules

SEED = int(os.environ.get("TEST_SEED", "1"))
RULES = {
    "tidb": rules(STRICT, "America/New_York", guarded=False),
    "lax": rules("NO_ZERO_IN_DATE,NO_ZERO_DATE", "+05:30"),
    "csv": rules(STRICT, "Europe/Berlin", localized=True),
    "german": rules(LAX, "America/New_York", date_order="dmy", decimal_mark=",", localized=True),
    "american": rules(STRICT, date_order="mdy", decimal_mark=".", localized=True),
    "japanese": rules("ALLOW_INVALID_DATES", "Asia/Tokyo", date_order="ymd", localized=True),
}


def mark_all_rare(cast, cells, arena):
    cells.marks[:] = RARE * (cells.kinds < NULL)
    return RARE | MISSING


def counts(adjustments):
    return {adjustment.reason: adjustment.count for adjustment in adjustments}


@pytest.mark.parametrize("column_type", samples.TYPES, ids=samples.type_id)
def test_kernels_agree_with_the_exact_reading(column_type, monkeypatch):
    for name, cast_rules in RULES.items():
        cells = samples.cells(Random(f"{SEED}{name}{column_type}"), column_type.family, 400)
        quick, quick_adjustments = cast_cells(column_type, cells, cast_rules)
        with monkeypatch.context() as patch:
            patch.setattr(caster, "_run_kernel", mark_all_rare)
            exact, exact_adjustments = cast_cells(column_type, cells, cast_rules)
        for cell, left, right in zip(cells, quick, exact, strict=True):
            assert (left.stored, left.error) == (right.stored, right.error), (name, cell)
        assert counts(quick_adjustments) == counts(exact_adjustments), name


@pytest.mark.parametrize("column_type", samples.TYPES, ids=samples.type_id)
def test_runs_of_nulls_and_defaults_change_no_other_cell(column_type):
    chance = Random(f"{SEED}{column_type}")
    cells, gaps, places, spread = (
        samples.cells(chance, column_type.family, 150),
        [None, (b"x", DEFAULT)],
        [],
        [],
    )
    for cell in cells:
        spread += chance.choices(gaps, k=chance.choice([0, 0, 0, 1, 9, 70]))
        places.append(len(spread))
        spread.append(cell)
    (dense, dense_adjustments), (sparse, adjustments) = (cast_cells(column_type, c) for c in (cells, spread))
    for left, place in zip(dense, places, strict=True):
        right = sparse[place]
        assert (left.text, left.stored, bool(left.error)) == (right.text, right.stored, bool(right.error))
    assert dense_adjustments == adjustments
    assert not any(outcome.error for place, outcome in enumerate(sparse) if place not in places)


@pytest.mark.parametrize("column_type", samples.TYPES, ids=samples.type_id)
def test_respelt_values_need_no_locale_and_no_bending(column_type):
    cells = samples.cells(Random(SEED), column_type.family, 600)
    first = [outcome for outcome in cast_cells(column_type, cells, RULES["american"])[0] if not outcome.error]
    second, _ = cast_cells(
        column_type, [(outcome.text, outcome.kind) for outcome in first], rules(guarded=False)
    )
    assert first
    for before, after in zip(first, second, strict=True):
        assert before.stored == after.stored, before


def test_doubles_are_correctly_rounded():
    random, texts = Random(SEED), ["5e-324", "2.4703282292062327e-324", "2.4703282292062328e-324", "1e23"]
    texts += [
        "2.2250738585072011e-308",
        "2.2250738585072014e-308",
        "1.7976931348623158e308",
        "9007199254740993",
    ]
    with localcontext(prec=1000):
        for _ in range(10_000):
            value = random.choice(
                (
                    samples.double(random),
                    random.random() * 2 ** random.randint(50, 70),
                    random.random() * 1e-308,
                )
            )
            halfway = (Decimal(value) + Decimal(nextafter(value, 0))) / 2
            texts += [repr(value), f"{halfway:.{random.randint(14, 25)}e}"]
    outcomes, adjustments = cast_cells(ColumnType(Family.DOUBLE), texts)
    assert np.array([outcome.stored for outcome in outcomes]).view(float).tolist() == list(map(float, texts))
    assert not adjustments


def decode_decimal(stored):
    precision, scale, *body = stored
    body[0] ^= 0x80
    negative = body[0] >= 0x80
    body, digits = bytes(byte ^ 0xFF if negative else byte for byte in body), ""
    whole = precision - scale
    for width in filter(None, (whole % 9, *[9] * (whole // 9 + scale // 9), scale % 9)):
        size = (width + 1) // 2 if width < 9 else 4
        digits, body = digits + f"{int.from_bytes(body[:size]):0{width}}", body[size:]
    assert not body
    return Decimal(f"{'-' * negative}{digits}e-{scale}")


def test_decimals_of_every_shape_hold_the_rounded_number():
    random = Random(SEED)
    for precision in range(1, 66):
        scale = random.randint(0, min(precision, 30))
        numbers = [
            Decimal(f"{random.randint(-(10**size) // 2, 10**size // 2)}e-{scale + 2}")
            for size in range(precision + 3)
        ]
        outcomes, _ = cast_cells(
            ColumnType(Family.DECIMAL, precision, scale), [f"{number:f}" for number in numbers]
        )
        with localcontext(prec=100, rounding="ROUND_HALF_UP"):
            expected = [number.quantize(Decimal(10) ** -scale) for number in numbers]
        assert [decode_decimal(outcome.stored) for outcome in outcomes] == expected


def encode_json(value):
    if value is None or isinstance(value, bool):
        return 4, bytes([{None: 0, True: 1, False: 2}[value]])
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return (9, struct.pack("<q", value)) if value < 2**63 else (10, struct.pack("<Q", value))
    if isinstance(value, int | float):
        return 11, struct.pack("<d", value)
    if isinstance(value, str):
        size = len(value.encode())
        return 12, bytes([size] if size < 128 else [size & 127 | 128, size >> 7]) + value.encode()
    keys = sorted(key.encode() for key in value) if isinstance(value, dict) else []
    start, head, tail = 8 + 6 * len(keys) + 5 * len(value), b"", b""
    for key in keys:
        head, tail = head + struct.pack("<IH", start + len(tail), len(key)), tail + key
    for kind, body in map(encode_json, [value[key.decode()] for key in keys] or value):
        head += struct.pack("<BI", kind, body[0] if kind == 4 else start + len(tail))
        tail += b"" if kind == 4 else body
    return 1 if isinstance(value, dict) else 3, struct.pack(
        "<II", len(value), start + len(tail)
    ) + head + tail


def test_json_is_stored_as_a_plain_encoder_stores_it():
    random = Random(SEED)
    documents = [samples.document(random) for _ in range(500)]
    documents.append({f"key {random.random()}": index for index in range(5000)})
    texts = [json.dumps(document, ensure_ascii=random.random() < 0.5) for document in documents]
    for document, outcome in zip(documents, cast_cells(ColumnType(Family.JSON), texts)[0], strict=True):
        kind, body = encode_json(document)
        assert outcome.stored == bytes([kind]) + body


@pytest.mark.parametrize(
    "zone", ["America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "America/Boa_Vista", "Pacific/Apia"]
)
def test_timestamps_move_to_utc_as_the_zone_database_says(zone):
    random = Random(SEED)
    instants = [datetime.fromtimestamp(random.randrange(1, 2**31), UTC) for _ in range(5000)]
    instants += [datetime(2000, 10, 1, tzinfo=UTC) + timedelta(hours=hours) for hours in range(800)]
    local = {instant: instant.astimezone(ZoneInfo(zone)) for instant in instants}
    local = {
        instant: at
        for instant, at in local.items()
        if at.replace(fold=1).utcoffset() == at.replace(fold=0).utcoffset()
    }
    column_type = ColumnType(Family.TIMESTAMP)
    in_utc, _ = cast_cells(ColumnType(Family.DATETIME), [f"{instant:%F %T}" for instant in local])
    for texts in ([f"{at:%F %T}" for at in local.values()], [instant.isoformat() for instant in local]):
        outcomes, adjustments = cast_cells(column_type, texts, rules(STRICT, zone))
        assert [outcome.stored for outcome in outcomes] == [outcome.stored for outcome in in_utc]
        assert not adjustments
