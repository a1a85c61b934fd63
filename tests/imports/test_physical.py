"""The sequence of a physical import, on the simulator."""

import sys
import uuid
from collections import Counter

import pytest

from importer.errors import BadValueError, DuplicateKeyError, TargetError, VerificationError
from tests.cli.conftest import wait_until
from tests.imports.physical_support import (
    ROWS,
    SEVERAL_ENGINES,
    TINY,
    calm_pairs,
    import_physically,
    ingested_kinds,
    once,
    table_rows,
    wide_rows,
    write_table,
)
from tests.imports.support import write_files


@pytest.fixture
def source(tmp_path):
    return write_table(tmp_path / "source")


def test_the_calls_come_in_order_and_leave_nothing_behind(simulator, source, tmp_path):
    scratch = {"tikv-importer": {"sorted-kv-dir": str(tmp_path / "scratch")}}
    receipt = import_physically(simulator, source, TINY, scratch).receipts["shop", "t"]
    names = simulator.call_names()
    order = [
        "switch mode",
        "label",
        "split",
        "scatter",
        "write",
        "ingest",
        "unlabel",
        "rebase",
        "checksum",
        "analyze",
    ]
    assert sorted(order, key=names.index) == order
    assert "ingest" not in names[names.index("rebase") :]
    assert simulator.calls[-1].details["mode"] == "normal"
    assert (receipt.mode, receipt.rows_imported, bool(receipt.checksum)) == ("physical", ROWS, True)
    assert list(map(tuple, simulator.query("SELECT * FROM shop.t ORDER BY id"))) == sorted(table_rows())
    assert simulator.leftovers() == {}
    assert not list((tmp_path / "scratch").iterdir())


def test_every_peer_gets_every_pair_once(simulator, source):
    import_physically(simulator, source, TINY)
    pairs = Counter()
    for name, details in simulator.calls:
        pairs[name, name == "write" and simulator.stores[details["store"]].is_tiflash] += details.get(
            "pairs", 0
        )
    assert (pairs["ingest", False], pairs["write", False], pairs["write", True]) == (
        3 * ROWS,
        9 * ROWS,
        3 * ROWS,
    )


def test_each_data_engine_is_uploaded_before_the_next_is_encoded(simulator, source, tmp_path):
    engines_in_scratch = []
    simulator.faults.before(
        "ingest", lambda: engines_in_scratch.append([p.name for p in tmp_path.rglob("records-*")])
    )
    import_physically(simulator, source, SEVERAL_ENGINES, {"tikv-importer": {"sorted-kv-dir": str(tmp_path)}})
    assert ingested_kinds(simulator) == ["records", "entries"]
    assert max(map(len, engines_in_scratch)) == 1
    assert len({name for names in engines_in_scratch for name in names}) >= 3
    assert simulator.pairs("shop", "t") == calm_pairs(source)


@pytest.mark.parametrize("files", [1, 3])
def test_hidden_row_ids_follow_the_source_across_engines(simulator, tmp_path, files):
    source = write_table(tmp_path, wide_rows(600), "(id INT, u INT, v TEXT, KEY (u))", files)
    import_physically(simulator, source, {"mydumper": {"batch-size": 50_000}})
    assert simulator.call_names().count("ingest") >= 3
    assert simulator.pairs("shop", "t") == calm_pairs(source)


def test_more_runs_than_one_merge_can_read_are_merged_in_rounds(simulator, tmp_path, monkeypatch):
    source = write_table(tmp_path, files=9)
    expected, stages = calm_pairs(source), set()
    for module in [each for name, each in sys.modules.items() if name.startswith("importer.")]:
        if hasattr(module, "MAX_FAN_IN"):
            monkeypatch.setattr(module, "MAX_FAN_IN", 2)
    run_step = sys.modules["importer.library"]._Job._run_step
    monkeypatch.setattr(
        "importer.library._Job._run_step",
        lambda job, step: stages.update([step.rank] * ("Merge" in step.identity)) or run_step(job, step),
    )
    import_physically(simulator, source, TINY)
    assert len(stages) > 1
    assert simulator.pairs("shop", "t") == expected


@pytest.mark.parametrize("sizes", [{}, TINY, SEVERAL_ENGINES], ids=["small", "chunks", "engines"])
@pytest.mark.parametrize(("column", "key"), [(0, "PRIMARY"), (1, "u")])
def test_a_duplicate_is_named_with_both_places(simulator, tmp_path, sizes, column, key):
    rows = list(map(list, table_rows()))
    rows[-1][column] = rows[1][column]
    with pytest.raises(DuplicateKeyError, match=f"for key {key} ") as failure:
        import_physically(simulator, write_table(tmp_path, rows), sizes)
    assert "shop.t.0.csv, line 3" in str(failure.value)
    assert "shop.t.2.csv, line 31" in str(failure.value)
    assert ingested_kinds(simulator) == (["records"] if sizes is SEVERAL_ENGINES else [])
    assert simulator.leftovers() == {}


@pytest.mark.parametrize("scope", ["table", "global"])
def test_a_failure_halfway_releases_the_cluster(simulator, source, scope):
    held = {}

    def fill_the_disks():
        held.update(simulator.leftovers())
        for store in simulator.stores.values():
            store.disk_full = True

    simulator.faults.before("ingest", fill_the_disks)
    with pytest.raises(TargetError, match="nearly full"):
        import_physically(simulator, source, TINY, {"tikv-importer": {"pause-pd-scheduler-scope": scope}})
    assert {"import mode", "leases", "labels" if scope == "table" else "paused schedulers"} <= held.keys()
    assert simulator.leftovers() == {}


def test_a_table_with_rows_is_refused_or_loaded_by_sql(simulator, source):
    simulator.query("CREATE DATABASE shop")
    simulator.query((source / "shop.t-schema.sql").read_text().replace("TABLE t", "TABLE shop.t"))
    simulator.query("INSERT INTO shop.t VALUES (1000, 1, 'old')")
    with pytest.raises(TargetError, match=r"shop\.t: The table is not empty"):
        import_physically(simulator, source, {"lightning": {"check-requirements": False}})
    assert not simulator.calls
    receipt = import_physically(simulator, source, {"tikv-importer": {"parallel-import": True}}).receipts[
        "shop", "t"
    ]
    assert (receipt.mode, simulator.query("SELECT COUNT(*) FROM shop.t")[0][0]) == ("logical", ROWS + 1)


@pytest.mark.parametrize("ddl", ["TRUNCATE TABLE shop.t", "ALTER TABLE shop.t ADD KEY late (u, id)"])
def test_a_table_that_changes_meanwhile_fails_even_without_a_checksum(simulator, source, ddl):
    change = once(lambda: simulator.query(ddl))
    simulator.faults.before("sql", lambda sql: "NEXT_ROW_ID" in sql and change())
    with pytest.raises(VerificationError, match="truncated or altered"):
        import_physically(simulator, source, {"post-restore": {"checksum": "off"}})
    assert simulator.leftovers() == {}


@pytest.mark.parametrize("level", ["required", "optional", "off"])
def test_a_wrong_checksum_fails_warns_or_goes_unseen(simulator, source, level):
    simulator.catalog.checksum = lambda _: (1, 2, 3)
    settings = {"post-restore": {"checksum": level}}
    if level == "required":
        with pytest.raises(VerificationError, match="checksum is"):
            import_physically(simulator, source, settings)
        return
    report = import_physically(simulator, source, settings)
    assert report.receipts["shop", "t"].checksum == ""
    assert any("checksum is" in message for message in report.messages) == (level == "optional")


def test_garbage_collection_is_held_back_during_the_checksum(simulator, source):
    held = {}
    simulator.faults.before("sql", lambda sql: "ADMIN CHECKSUM" in sql and held.update(simulator.leftovers()))
    import_physically(simulator, source, TINY)
    assert held["safe points"]


@pytest.mark.parametrize(
    ("columns", "next_ids"),
    [
        ("(id INT PRIMARY KEY, n INT)", {}),
        ("(id INT PRIMARY KEY AUTO_INCREMENT, n INT)", {"_TIDB_ROWID": 701}),
        ("(id INT PRIMARY KEY AUTO_INCREMENT, n INT) AUTO_INCREMENT=5000", {"_TIDB_ROWID": 5000}),
        ("(id INT, n INT)", {"_TIDB_ROWID": 3}),
        ("(id INT, n INT) SHARD_ROW_ID_BITS=4", {"_TIDB_ROWID": 3}),
        ("(id INT AUTO_INCREMENT, n INT, KEY (id))", {"_TIDB_ROWID": 701}),
        ("(id INT AUTO_INCREMENT, n INT, KEY (id)) AUTO_ID_CACHE=1", {"AUTO_INCREMENT": 701}),
        ("(id BIGINT PRIMARY KEY AUTO_RANDOM, n INT)", {"AUTO_RANDOM": 701}),
    ],
)
def test_each_allocator_ends_just_above_the_greatest_id(simulator, tmp_path, columns, next_ids):
    files = {"shop.t-schema.sql": f"CREATE TABLE t {columns}", "shop.t.csv": "id,n\n700,1\n5,2\n"}
    receipt = import_physically(simulator, write_files(tmp_path, files)).receipts["shop", "t"]
    assert next_ids.items() <= simulator.table("shop", "t").next_ids.items()
    assert receipt.next_id == next(iter(next_ids.values()), None)
    assert ("rebase" in simulator.call_names()) == (receipt.next_id not in (None, 5000))


@pytest.fixture
def without_insert(simulator):
    """Settings under which a user who may not INSERT can import."""
    user = f"u{uuid.uuid4().hex[:8]}"
    simulator.query(f"CREATE USER '{user}'@'127.0.0.1' IDENTIFIED BY 'secret'")
    for rights in "SUPER, PROCESS ON *.*", "SELECT, CREATE, ALTER ON shop.*":
        simulator.query(f"GRANT {rights} TO '{user}'@'127.0.0.1'")
    return {"tidb": {"user": user, "password": "secret"}, "post-restore": {"analyze": "off"}}


@pytest.mark.parametrize("exists", [False, True])
def test_row_ids_that_the_user_could_not_move_stop_the_job_before_it_writes(
    simulator, tmp_path, without_insert, exists
):
    definition = "CREATE TABLE shop.t (id INT PRIMARY KEY NONCLUSTERED) AUTO_ID_CACHE=1"
    if exists:
        simulator.query("CREATE DATABASE shop")
        simulator.query(definition)
    write_files(tmp_path, {"shop.t.csv": "id\n1\n"} | ({} if exists else {"shop.t-schema.sql": definition}))
    with pytest.raises(TargetError, match=r"lacks INSERT on shop\.t.*AUTO_ID_CACHE=1"):
        import_physically(simulator, tmp_path, without_insert)
    assert not simulator.calls
    assert bool(simulator.catalog.databases) == exists


def test_a_table_without_row_ids_needs_no_insert_right(simulator, tmp_path, without_insert):
    definition = "CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT) AUTO_ID_CACHE=1"
    write_files(tmp_path, {"shop.t.csv": "id\n7\n", "shop.t-schema.sql": definition})
    assert import_physically(simulator, tmp_path, without_insert).receipts["shop", "t"].next_id == 8


def test_import_mode_is_renewed_while_a_statement_takes_long(simulator, source):
    def lapse_and_wait(sql):
        if "ADMIN CHECKSUM" in sql:
            simulator.clock.advance(601)
            wait_until(lambda: "import" in simulator.store_modes().values(), 30)
            renewed.append(True)

    renewed = []
    simulator.faults.before("sql", lapse_and_wait)
    import_physically(simulator, source, {"cron": {"switch-mode": "100ms"}})
    assert renewed
    assert simulator.leftovers() == {}


def test_all_problems_come_in_one_report_before_anything_is_written(simulator, tmp_path):
    write_table(tmp_path, [(1, "one", "a")], files=1, table="a")
    write_table(tmp_path, [(1, 1, "b" * 401)], files=1, table="b")
    simulator.stores[2].version = "6.5.0"
    with pytest.raises(BadValueError, match="3 problems") as failure:
        import_physically(simulator, tmp_path)
    lines = str(failure.value).splitlines()[1:]
    assert [line.split(":")[0] for line in lines] == ["- schema", "- schema", "- versions"]
    assert "shop.b.0.csv, line 2" in lines[1]
    assert not simulator.calls
    assert not simulator.catalog.databases


def test_a_skipped_check_is_left_out_of_the_list(simulator, source):
    report = import_physically(simulator, source, {"lightning": {"skip-checks": ["schema"]}})
    names = {finding.name for finding in report.checks if finding.passed}
    assert {"empty-tables", "versions", "local-space"} <= names
    assert "schema" not in names


def test_keys_of_long_text_beyond_ascii_can_be_looked_up(simulator, tmp_path):
    rows = [(n, n, "x" * n + "語" * 100) for n in range(1, 4)]
    outcome = import_physically(simulator, write_table(tmp_path / "source", rows))
    assert outcome.receipts["shop", "t"].rows_imported == 3
