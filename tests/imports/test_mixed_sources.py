"""Folders that hold a whole dump, or what might be taken for one."""

import pytest

from importer.errors import SettingsError, SourceError, TargetError
from tests.imports.support import write_files

pytestmark = pytest.mark.parametrize("mode", ["logical"])


def dump_of(bench):
    return f"USE {bench.database}; CREATE TABLE t (n INT); INSERT INTO t VALUES (1);"


def test_a_table_that_is_both_in_files_and_in_a_whole_dump_is_not_loaded_twice(bench):
    write_files(bench.folder, {"all.sql": dump_of(bench)})
    with pytest.raises(SourceError, match=r"all\.sql: .*t\.000\.csv holds the whole of"):
        bench.load("(n INT)", "n\n1\n")


def test_a_dump_whose_name_reads_as_a_table_s_is_told_how_to_be_read_whole(bench):
    write_files(bench.folder, {f"{bench.database}.full.sql": dump_of(bench)})
    with pytest.raises(TargetError, match=r"whole dump, give it a name such as dump\.sql"):
        bench.run()
    (bench.folder / f"{bench.database}.full.sql").rename(bench.folder / "dump.sql")
    bench.run()
    assert bench.rows() == [(1,)]


def test_a_dump_that_gives_no_table_is_no_success(bench):
    write_files(bench.folder, {"dump.sql": ""})
    with pytest.raises(SourceError, match=r"dump\.sql: There is nothing to import: it holds no table"):
        bench.run()
    write_files(bench.folder, {"dump.sql": dump_of(bench)})
    with pytest.raises(SourceError, match="no table of it is selected"):
        bench.run({"mydumper": {"filter": ["misspelt.*"]}})


def test_a_column_rule_for_none_of_a_dump_s_tables_is_refused(bench):
    write_files(bench.folder, {"dump.sql": dump_of(bench)})
    with pytest.raises(SettingsError, match=r"columns\[1\]: The rule for db\.misspelt"):
        bench.run({"mydumper": {"columns": [{"table": "db.misspelt", "skip": ["n"]}]}})
