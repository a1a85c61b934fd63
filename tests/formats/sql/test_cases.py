"""The cases in cases.txt: a title with optional JSON settings, the file, `----`, and what it gives."""

import json
from pathlib import Path

import pytest

from importer.errors import ImporterError
from tests.formats.sql.helpers import Source, make_table, unescape

CASES = ("\n" + Path(__file__).with_name("cases.txt").read_text(encoding="utf-8")).split("\n=== ")[1:]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.split("\n")[0].split(" {")[0])
def test_sql_is_read_as_documented_whatever_the_sizes(case, tmp_path):
    title, _, body = case.partition("\n")
    text, expected = body.rstrip("\n").split("\n----\n")
    settings = json.loads(title[title.index("{") :]) if "{" in title else {}
    table = make_table(settings.pop("columns", "a b"))
    for size in (2**20, 1, 7, 40):
        source = Source(tmp_path, unescape(text), settings, size == 7, chunk_bytes=size, batch_bytes=size)
        try:
            lines = [str(row) for row in source.rows(table)]
        except ImporterError as error:
            assert error.at.file == source.file.path
            assert (
                f"{type(error).__name__}, line {error.at.line}: {error.problem}"[: len(expected)] == expected
            )
            assert "Error" in expected
        else:
            lines += ["remark: " + remark.split(": ", 1)[1] for remark in source.remarks]
            assert lines == expected.split("\n")
