"""`lightning-import-ctl`."""

import csv
import shutil
import sys

import grpc
import pytest
from google.protobuf.wrappers_pb2 import StringValue

from importer.config import dump_toml
from importer.errors import ImporterError
from importer.physical.cluster import wire_pb2 as wire
from lightning_web.cli import ctl
from tests.cli.conftest import IMPORT, ROWS, held_up
from tests.cluster.scripted import ScriptedPd, ScriptedStore
from tests.imports.support import document_for, write_files

CTL = [sys.executable, "-m", "lightning_web.cli.ctl"]
LIMIT = 'tikv_config_rocksdb{cf="default",name="hard_pending_compaction_bytes_limit"}'


@pytest.fixture
def flags(command, source, database, tmp_path):
    """Those of an import that fails on the last of many chunks."""
    with (source / f"{database}.items.csv").open("a") as file:
        file.write("bad,1\n")
    toml = (
        "lightning = { region-concurrency = 1, check-requirements = false }\nmydumper.max-region-size = 2048"
    )
    (tmp_path / "job.toml").write_text(toml)
    return [*command[len(IMPORT) :], "-config", tmp_path / "job.toml"]


def test_destroying_a_failed_table_lets_a_mended_file_load_once(
    commands, flags, source, database, count_rows
):
    assert (commands.run(*IMPORT, *flags).returncode, count_rows() > 0) == (1, True)
    (source / f"{database}.items.csv").write_text("n,price\n" + "1,1\n" * ROWS)
    assert commands.run(*CTL, *flags, "-checkpoint-error-destroy=other").returncode == 2
    done = commands.run(*CTL, *flags, "-checkpoint-error-destroy=all")
    assert (done.returncode, count_rows()) == (0, 0), done.stderr
    assert (commands.run(*IMPORT, *flags).returncode, count_rows()) == (0, ROWS)


def test_a_stale_job_cannot_empty_a_table_that_another_has_imported_since(
    commands, flags, source, database, count_rows
):
    stale = [*flags, "-f", f"{database}.items"]
    assert commands.run(*IMPORT, *stale).returncode == 1
    assert commands.run(*CTL, *stale, "-checkpoint-error-destroy=all").returncode == 0
    (source / f"{database}.items.csv").write_text("n,price\n" + "1,1\n" * ROWS)
    assert commands.run(*IMPORT, *flags).returncode == 0
    done = commands.run(*CTL, *stale, f"-checkpoint-error-destroy={database}.items")
    assert (done.returncode, count_rows()) == (1, ROWS)
    assert "Job 2 has imported into it since" in done.stderr


def test_removing_a_checkpoint_keeps_the_rows(commands, flags, count_rows):
    commands.run(*IMPORT, *flags)
    before = count_rows()
    assert "is cancelled" in commands.run(*CTL, *flags[2:], "-checkpoint-remove", "all").stdout
    assert count_rows() == before > 0
    assert "no unfinished import" in commands.run(*CTL, *flags, "-checkpoint-remove", "all").stderr


def test_a_kept_checkpoint_bars_a_second_import_until_it_is_removed(commands, command, count_rows, tmp_path):
    (tmp_path / "job.toml").write_text("checkpoint.keep-after-success = 'origin'")
    flags = [*command[len(IMPORT) :], "-config", tmp_path / "job.toml"]
    assert ([commands.run(*IMPORT, *flags).returncode for _ in range(2)], count_rows()) == ([0, 1], ROWS)
    commands.run(*CTL, *flags, "-checkpoint-remove=all")
    assert (commands.run(*IMPORT, *flags).returncode, count_rows()) == (0, 2 * ROWS)


def test_a_running_import_is_left_alone(commands, command, blocker):
    process = commands.start(*command)
    with held_up(blocker, process):
        done = commands.run(*CTL, *command[len(IMPORT) :], "-checkpoint-remove=all")
    assert (done.returncode, "is running" in done.stderr, process.wait()) == (1, True, 0)


def test_a_physical_imports_chunks_are_dumped_and_lost_files_named(commands, simulator, tmp_path):
    rows = "".join(f"{n}\n" for n in range(200_000))
    files = {"d.t-schema.sql": "CREATE TABLE t (a INT PRIMARY KEY);", "d.t.csv": f"a\n{rows}bad\n"}
    extra = {
        "lightning": {"region-concurrency": 1, "check-requirements": False},
        "mydumper": {"max-region-size": "512KiB"},
        "tikv-importer": {"sorted-kv-dir": str(tmp_path / "scratch")},
    }
    document = document_for(simulator, write_files(tmp_path / "source", files), "physical", extra)
    (tmp_path / "job.toml").write_text(dump_toml(document))
    flags = ["-config", tmp_path / "job.toml"]
    assert "'bad'" in commands.run(*IMPORT, *flags).stderr
    assert commands.run(*CTL, *flags, "-checkpoint-dump", tmp_path / "dump").returncode == 0
    chunks = list(csv.DictReader((tmp_path / "dump" / "chunks.csv").read_text().splitlines()))
    first, *_, last = (chunk["pos"] == chunk["end_offset"] for chunk in chunks)
    assert (first, last, chunks[-1]["rowid_max"]) == (True, False, "200001")
    assert commands.run(*CTL, *flags, "-check-local-storage").stderr.startswith("No table has lost")
    shutil.rmtree(tmp_path / "scratch")
    assert "[`d`.`t`]" in commands.run(*CTL, *flags, "-check-local-storage").stderr


def test_the_mode_of_every_store_is_switched(simulator, tmp_path):
    (tmp_path / "job.toml").write_text(dump_toml({"tidb": simulator.settings()}))
    for mode in "import", "normal":
        ctl.run(["-config", str(tmp_path / "job.toml"), "-switch-mode", mode])
        assert set(simulator.store_modes().values()) == {mode}


@pytest.fixture
def scripted():
    pd = ScriptedPd([ScriptedStore(), ScriptedStore()])
    yield pd
    for node in pd, *pd.stores:
        node.stop()


def test_each_stores_mode_is_read_from_its_metrics(scripted, capsys):
    for store, limit in zip(scripted.stores, (0, 2**38), strict=True):
        store.script["GetMetrics"].append(StringValue(value=f"other 1\n{LIMIT} {limit}\n"))
    ctl.run(["-pd-urls", scripted.address, "-fetch-mode"])
    modes = {line.split()[0]: line.split()[2] for line in capsys.readouterr().err.splitlines()}
    assert modes == {scripted.stores[0].address: "import", scripted.stores[1].address: "normal"}


def test_a_store_that_refuses_to_compact_fails_the_command(scripted):
    scripted.stores[0].script["Compact"].append(wire.IngestResponse())
    scripted.stores[1].script["Compact"].append((grpc.StatusCode.UNKNOWN, "no space"))
    with pytest.raises(ImporterError, match="1 of 2 stores"):
        ctl.run(["-pd-urls", scripted.address, "-compact"])


@pytest.mark.parametrize("words", ["", "-compact -fetch-mode", "-switch-mode fast"])
def test_exactly_one_sound_action_is_needed(words):
    with pytest.raises(ImporterError, match=r"one action|import or normal"):
        ctl.run(words.split())
