import gzip
import json
import random

import pytest

from importer.errors import ImporterError, SourceError, UnsupportedError
from importer.formats.jsonl.reader import JsonLinesReader
from importer.target.table import ColumnType, Family
from tests.formats.typed_files import Loaded, Number, table_of

TABLE = table_of("a", "b")


@pytest.fixture
def load(tmp_path):
    def load(content, table=TABLE, name="t.jsonl", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Loaded(JsonLinesReader, tmp_path / name, table, **options)

    return load


def test_numbers_keep_every_digit(load):
    numbers = ["123456789012345678901234567890", "-0.10000000000000000000001", "1.50", "1E+400"]
    cells = load("".join(f'{{"a": {number} }}\n' for number in numbers), table_of("a")).column
    assert cells == numbers
    assert all(isinstance(cell, Number) for cell in cells)


def test_a_keys_type_may_vary(load):
    values = ["1", '"1"', "true", "false", '""', '"null"', '[1, "\\n"]', '{"x": 1.10}']
    cells = load("\n".join(f'{{"a":{value}}}' for value in values), table_of("a")).column
    assert cells == ["1", "1", "1", "0", "", "null", '[1, "\\n"]', '{"x": 1.10}']
    assert [isinstance(cell, Number) for cell in cells] == [True, False, True, True] + [False] * 4


def test_a_missing_key_is_default_and_null_is_null(load):
    assert load('{"a":null}\n{}\n{"B":2,"A":1}').rows == [(None, ...), (..., ...), ("1", "2")]


def test_a_json_column_gets_each_value_as_it_stands(load):
    values = ['"12"', '"a\\"b"', "true", "12", "[null]"]
    content = "\n".join(f'{{"a":{value}}}' for value in [*values, "null"])
    assert load(content, table_of(a=ColumnType(Family.JSON))).column == [*values, None]


def test_escapes_are_undone(load):
    text = 'é🦎 "\\ \n\0\u2028'
    assert load(json.dumps({"a": text, "b": "x"})).rows == [(text, "x")]
    assert load(json.dumps({'a"': 1}), table_of('a"')).column == ["1"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_blank_lines_crlf_and_a_byte_order_mark_are_fine(load, encoding):
    loaded = load('\r\n{"a":"é"}\r\n \t\r\n{"b":2}\r\n\r\n'.encode(encoding))
    assert (loaded.rows, loaded.lines) == ([("é", ...), (..., "2")], [2, 4])


@pytest.mark.parametrize("content", ["", "\n\n", "\ufeff"])
def test_an_empty_file_has_no_chunks(load, content):
    assert load(content).chunks == []


def test_keys_can_be_renamed_and_skipped(load):
    rules = [{"rename": {"x": "a"}, "skip": ["y", "z"], "constant": {"b": "c"}}]
    assert load('{"y":"\\n","x":1,"z":2}', columns=rules).rows == [("1", "c")]


def test_mapping_by_position_is_refused(load):
    with pytest.raises(UnsupportedError, match="by-position"):
        load('{"a":1}', columns=[{"by-position": ["b"]}])


@pytest.mark.parametrize("batch_bytes", [1, 50, 2**16])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"c":1}', "no column for the key 'c'"),
        (b'{"a":1,"a":2}', "'a' appears twice"),
        (b'{"a":1,"\\u0061":2}', "'a' appears twice"),
        (b'{"a"\n:1}', "not valid JSON"),
        (b'{"a":[1,\n2]}', "not valid JSON"),
        (b'{"a":1,"A":2}', "fed by two keys"),
        (b'{"a":1', "not valid JSON"),
        (b'{"a":NaN}', "not valid JSON"),
        (b'{"a":1}{"a":2}', "not valid JSON"),
        (b'{"a":"\\ud800 alone"}', "not valid JSON"),
        (b'{"a":1}\r{"a":2}', "end in CR alone"),
        (b"null", "not a JSON object"),
        (b'{"a":"\xe9\\n"}', "not UTF-8"),
        (b'{"\xe9":1}', "not UTF-8"),
        pytest.param(b'{"a":' + b"[" * 50_000, "nested too deeply", id="deep"),
    ],
)
def test_an_error_names_the_true_line(load, line, message, batch_bytes):
    content = b'{"a":"\\t"}\n\n' * 20 + line + b'\n{"b":1}\n'
    with pytest.raises(SourceError, match=f"t.jsonl, line 41: .*{message}"):
        load(content, chunk_bytes=100, batch_bytes=batch_bytes)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_called_that(load, indent):
    with pytest.raises(SourceError, match="is a JSON array, not JSON Lines"):
        load(json.dumps([{"a": 1}] * 3, indent=indent))


def random_lines(rng):
    values = [None, 0, -17, 10**30, "", "plain", 'q"\\\n', "苔" * 40]
    objects = [{key: rng.choice(values) for key in rng.sample("ab", rng.randrange(3))} for _ in range(150)]
    ends = ["\n", "\r\n", "\n\n"]
    return objects, "".join(
        json.dumps(o, ensure_ascii=rng.random() < 0.5) + rng.choice(ends) for o in objects
    )


@pytest.mark.parametrize("seed", range(4))
def test_any_chunk_and_batch_size_give_the_same_rows(load, seed):
    objects, text = random_lines(random.Random(seed))
    values = [[found.get(key, ...) for key in "ab"] for found in objects]
    expected = [tuple(str(value) if isinstance(value, int) else value for value in row) for row in values]
    lines = [number for number, line in enumerate(text.split("\n"), start=1) if line]
    content = ("\ufeff" + text.rstrip()).encode()
    for name, stored in [("t.jsonl", content), ("t.jsonl.gz", gzip.compress(content))]:
        for chunk_bytes, batch_bytes in [(1, 1), (300, 17), (1000, 400), (2**20, 2**16)]:
            loaded = load(stored, name=name, chunk_bytes=chunk_bytes, batch_bytes=batch_bytes)
            assert (loaded.rows, loaded.lines) == (expected, lines)


def test_random_damage_never_crashes_or_loses_rows(load):
    rng = random.Random(5)
    original, refusals = random_lines(rng)[1].encode(), 0
    for _ in range(300):
        damaged = bytearray(original)
        damaged[rng.randrange(len(damaged))] = rng.choice(b'"\\{}[],:\n\r\0\xff1 ')
        try:
            assert len(load(bytes(damaged)).rows) == 150
        except ImporterError:
            refusals += 1
    assert 0 < refusals < 300


def random_json(rng, depth=0):
    def gap():
        return rng.choice(["", "", "", " ", "\t \r"])

    if depth == 0 or (depth < 4 and rng.random() < 0.1):
        keys = rng.sample(
            ['"a"', '"b"', '"\\u0061"', '"B"', '"onethatisquitelong"'], rng.choice([0, 1, 1, 1, 2])
        )
        members = (f"{gap()}{key}{gap()}:{gap()}{random_json(rng, depth + 1)}{gap()}" for key in keys)
        return f"{{{','.join(members)}{gap()}}}"
    if depth < 4 and rng.random() < 0.1:
        return f"[{','.join(gap() + random_json(rng, depth + 1) for _ in range(rng.randrange(3)))}]"
    if rng.random() < 0.5:
        return rng.choice(["null", "true", "false", "-0", "1.5e+3", "7" * rng.randrange(1, 70)])
    parts = ["\\\\", '\\"', "\\n", "\\ud83e\\udd8e", "é", "}", "]", "{", ",", " ", "x" * 31]
    return f'"{"".join(rng.choices(parts, k=rng.randrange(5)))}"'


def plainly_read(text, names):
    """The rows, and the numbers of the lines that have a fault. A nested value is given parsed."""
    rows, faults = [], set()
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip(" \t\r"):
            try:
                pairs = parse(line)
                json.dumps(pairs, ensure_ascii=False).encode()  # No surrogate may stand alone.
                row = {key.strip().lower(): value for key, value in pairs}
                assert (type(pairs), len(row), row.keys() <= set(names)) == (tuple, len(pairs), True)
                rows.append([row.get(name, ...) for name in names])
            except (ValueError, TypeError, AssertionError, AttributeError):
                faults.add(number)
    return rows, faults


def parse(text):
    return json.loads(text, object_pairs_hook=tuple, parse_int=str, parse_float=str)


@pytest.mark.parametrize("seed", range(3))
def test_fuzzed_lines_are_read_as_pythons_parser_reads_them(load, seed):
    rng, names, refusals = random.Random(seed), ("a", "b", "onethatisquitelong"), 0
    for _ in range(300):
        text = "".join(random_json(rng) + rng.choice(["\n", "\r\n \n"]) for _ in range(rng.randrange(1, 5)))
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", "\n", "\n", *'"\\{}[],: 1']) + text[at + rng.randrange(2) :]
        expected, faults = plainly_read(text, names)
        try:
            rows = load(text, table_of(*names), batch_bytes=rng.choice([1, 40, 2**16])).rows
        except SourceError as error:
            refusals += 1
            assert error.at.line in faults or text.lstrip().startswith("["), text
            continue
        assert not faults, text
        for row, values in zip(rows, expected, strict=True):
            for cell, value in zip(row, values, strict=True):
                read = parse(cell) if isinstance(value, list | tuple) else cell
                assert read == (str(int(value)) if isinstance(value, bool) else value), text
    assert 50 < refusals < 270


def test_short_lines_for_a_wide_table_come_in_bounded_batches(load):
    table = table_of(*(f"c{number}" for number in range(300)))
    loaded = load("".join(f'{{"c{n % 300}":"\\t{n}"}}\n' for n in range(3500)), table, batch_bytes=2**20)
    assert loaded.counts == [3000, 500]
    assert [row[n % 300] for n, row in enumerate(loaded.rows)] == [f"\t{n}" for n in range(3500)]
