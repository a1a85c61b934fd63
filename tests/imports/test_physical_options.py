"""A disk quota, indexes added by SQL, tables with a TTL, and row counts without ANALYZE."""

import gzip
import re

import pytest
from pydantic import ByteSize, TypeAdapter

from importer.errors import DuplicateKeyError, ScratchError, VerificationError
from tests.imports.physical_support import (
    COLUMNS,
    ROWS,
    calm_pairs,
    import_physically,
    ingested_kinds,
    table_rows,
    wide_rows,
    write_table,
)

BY_SQL = {"tikv-importer": {"add-index-by-sql": True}}
WIDE = "(id INT PRIMARY KEY, u INT, v VARCHAR(400))"


def index_names(simulator):
    return {index["idx_name"]["O"] for index in simulator.table("shop", "t").info["index_info"] or []}


def table_names(simulator):
    return {name for database, name in simulator.catalog.tables if database == "shop"}


def test_tables_far_larger_than_the_quota_stay_within_it(simulator, tmp_path):
    source, scratch, sizes = tmp_path / "source", tmp_path / "scratch", []
    for table in ("t", "u"):
        write_table(source, wide_rows(1500), WIDE, files=1, table=table)
    simulator.faults.before(
        "write",
        lambda: sizes.append(sum(path.stat().st_size for path in scratch.rglob("*") if path.is_file())),
    )
    import_physically(
        simulator, source, {"tikv-importer": {"disk-quota": 400_000, "sorted-kv-dir": str(scratch)}}
    )
    assert 0 < max(sizes) < 400_000
    assert [len(simulator.pairs("shop", table)) for table in ("t", "u")] == [1500, 1500]


def test_a_small_table_does_not_wait_for_its_turn_and_is_imported_once(simulator, tmp_path):
    write_table(write_table(tmp_path, wide_rows(2000), WIDE, table="large"), [(1, 1, "a")], WIDE, files=1)
    import_physically(simulator, tmp_path, {"tikv-importer": {"disk-quota": "1GiB"}})
    assert [details["table"] for name, details in simulator.calls if name == "checksum"] == ["t", "large"]


def test_a_quota_without_room_for_the_index_engine_is_refused_beforehand(simulator, tmp_path):
    with pytest.raises(ScratchError, match=r"Raise tikv-importer\.disk-quota to"):
        import_physically(simulator, write_table(tmp_path), {"tikv-importer": {"disk-quota": 10_000}})
    assert not simulator.calls


def test_at_the_quota_the_job_stops_and_says_so(simulator, tmp_path):
    settings = {"tikv-importer": {"disk-quota": 5000}, "lightning": {"skip-checks": ["disk-quota"]}}
    with pytest.raises(ScratchError, match=r"reaches the quota .* resume"):
        import_physically(simulator, write_table(tmp_path), settings)
    assert simulator.leftovers() == {}


@pytest.mark.parametrize("is_compressed", [False, True])
def test_space_is_estimated_from_the_first_rows(simulator, tmp_path, is_compressed):
    source = write_table(tmp_path, table_rows(600), files=1)
    if is_compressed:
        path = source / "shop.t.0.csv"
        path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    [finding] = (
        each.finding for each in import_physically(simulator, source).checks if each.name == "local-space"
    )
    estimate = TypeAdapter(ByteSize).validate_python(re.search(r"about (.*?),", finding)[1])
    actual = sum(len(key) + len(value) + 14 for key, value in simulator.pairs("shop", "t"))
    assert 0.75 * actual < estimate < 1.3 * actual


def test_indexes_by_sql_are_noted_dropped_and_added_after_the_checksum(simulator, tmp_path):
    import_physically(simulator, write_table(tmp_path), BY_SQL)
    order = ["REPLACE INTO", "DROP INDEX", "ADMIN CHECKSUM", " ADD ", "DROP TABLE", "ANALYZE"]
    positions = [next(at for at, sql in enumerate(simulator.statements) if words in sql) for words in order]
    assert positions == sorted(positions)
    assert ingested_kinds(simulator) == ["records"]
    assert "KEY `v` (`v`(8))" in simulator.query("SHOW CREATE TABLE shop.t")[0][1]
    assert (index_names(simulator), table_names(simulator)) == ({"u", "v"}, {"t"})


def test_indexes_that_the_table_needs_are_imported_with_the_rows(simulator, tmp_path):
    columns = (
        "(id INT AUTO_INCREMENT, u INT, v TEXT, KEY id (id), KEY u (u), FOREIGN KEY (u) REFERENCES t (id))"
    )
    source = write_table(tmp_path, [(1, 1, "a")], columns, files=1)
    import_physically(simulator, source, BY_SQL)
    assert simulator.pairs("shop", "t") == calm_pairs(source)


def test_the_next_import_restores_what_a_failed_one_took_away(simulator, tmp_path):
    rows = table_rows()
    with pytest.raises(DuplicateKeyError):
        import_physically(simulator, write_table(tmp_path, [*rows[:-1], rows[0]]), BY_SQL)
    assert index_names(simulator) == set()
    import_physically(simulator, write_table(tmp_path))
    assert (index_names(simulator), table_names(simulator)) == ({"u", "v"}, {"t"})


def test_a_table_made_anew_does_not_get_the_indexes_of_one_that_was_dropped(simulator, tmp_path):
    with pytest.raises(DuplicateKeyError):
        import_physically(simulator, write_table(tmp_path, [(1, 1, "a"), (1, 2, "b"), (3, 3, "c")]), BY_SQL)
    simulator.query("DROP TABLE shop.t")
    import_physically(simulator, write_table(tmp_path, columns=WIDE), BY_SQL)
    assert (index_names(simulator), table_names(simulator)) == (set(), {"t"})


def test_a_duplicate_that_only_the_added_index_finds_names_the_key(simulator, tmp_path):
    source = write_table(tmp_path, [(1, 7, "a"), (2, 7, "b")], files=1)
    with pytest.raises(DuplicateKeyError, match=r"Duplicate entry '7' for key 't\.u'"):
        import_physically(simulator, source, BY_SQL)


@pytest.mark.parametrize("enable", ["ON", "OFF"])
def test_a_ttl_is_off_until_the_checksum_is_taken_and_then_as_defined(simulator, tmp_path, enable):
    columns = COLUMNS.replace("UNIQUE KEY", "at DATE, UNIQUE KEY")
    source = write_table(tmp_path, columns=f"{columns} TTL = at + INTERVAL 1 DAY TTL_ENABLE = '{enable}'")
    seen = set()

    def is_enabled():
        return simulator.table("shop", "t").info["ttl_info"]["enable"]

    simulator.faults.before("ingest", lambda: seen.add(is_enabled()))
    simulator.faults.before("sql", lambda sql: "ADMIN CHECKSUM" in sql and seen.add(is_enabled()))
    import_physically(simulator, source)
    assert (seen, is_enabled(), table_names(simulator)) == ({False}, enable == "ON", {"t"})


def test_a_failed_import_tells_how_to_undo_its_changes(simulator, tmp_path, caplog):
    caplog.set_level("INFO")
    simulator.catalog.checksum = lambda _: (1, 2, 3)
    with pytest.raises(VerificationError):
        import_physically(simulator, write_table(tmp_path), BY_SQL)
    assert "ALTER TABLE `shop`.`t` ADD UNIQUE KEY `u` (`u`)" in caplog.text


def test_without_analyze_the_row_count_is_offered_to_the_statistics(simulator, tmp_path):
    import_physically(simulator, write_table(tmp_path), {"post-restore": {"analyze": "off"}})
    [update] = (sql for sql in simulator.statements if "stats_meta" in sql)
    assert f"SET count = {ROWS}, " in update
    assert update.endswith(f"table_id = {simulator.table('shop', 't').info['id']}")


def test_a_compressed_file_counts_as_large_as_it_is_once_unpacked(simulator, tmp_path):
    source = write_table(tmp_path, wide_rows(3000), WIDE, files=1)
    path = source / "shop.t.0.csv"
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(text := path.read_bytes()))
    path.unlink()
    with pytest.raises(ScratchError, match=r"unpacked.*disk-quota to.*split the file"):
        import_physically(simulator, source, {"tikv-importer": {"disk-quota": len(text) * 3 // 4}})
    assert not simulator.calls
    roomy = {"mydumper": {"batch-size": 4000}, "tikv-importer": {"disk-quota": "1GiB"}}
    checks = import_physically(simulator, source, roomy).checks
    [finding] = (each.finding for each in checks if each.name == "local-space")
    assert TypeAdapter(ByteSize).validate_python(re.search(r"about (.*?),", finding)[1]) > len(text)
