"""Physical imports through the real scheduler, in processes that can be stopped and killed."""

import signal
import threading

import pytest

from importer.config import dump_toml
from tests.cli.conftest import IMPORT, commands, wait_until
from tests.imports.physical_support import SEVERAL_ENGINES, TINY, calm_pairs, ingested_kinds, write_table
from tests.imports.support import document_for, merged

__all__ = ["commands"]


@pytest.fixture
def command_for(simulator, tmp_path):
    def command_for(source, settings=None):
        document = merged(document_for(simulator, source, "physical", settings), {"lightning": {"file": "-"}})
        (config := source.with_suffix(".toml")).write_text(dump_toml(document))
        return [*IMPORT, "-config", config]

    return command_for


class Gate:
    """Holds the statements that contain some words, or without words every ingest, until it is opened."""

    def __init__(self, simulator, words=""):
        self.reached, self.opened = threading.Event(), threading.Event()
        simulator.faults.before("sql" if words else "ingest", lambda sql="": words in sql and self._hold())

    def _hold(self):
        self.reached.set()
        self.opened.wait(120)

    def wait(self):
        assert self.reached.wait(120)


def succeed(commands, command):
    done = commands.run(*command)
    assert done.returncode == 0, done.stderr
    return done


def test_data_engines_go_one_by_one_and_the_index_engine_last(simulator, commands, command_for, tmp_path):
    source, open_engines = write_table(tmp_path / "a", columns="(id INT, u INT UNIQUE, v TEXT)"), []
    simulator.faults.before("write", lambda: open_engines.append(len(list(commands.home.rglob("records-*")))))
    succeed(commands, command_for(source, SEVERAL_ENGINES))
    assert ingested_kinds(simulator) == ["records", "entries"]
    assert max(open_engines) == 1
    assert simulator.pairs("shop", "t") == calm_pairs(source)
    assert simulator.leftovers() == {}


def test_a_job_stopped_by_its_quota_releases_the_cluster_and_resumes(
    simulator, commands, command_for, tmp_path
):
    source = write_table(write_table(tmp_path / "a"), table="u")
    settings = {"tikv-importer": {"disk-quota": 5000}, "lightning": {"skip-checks": ["disk-quota"]}}
    stopped = commands.run(*command_for(source, settings))
    assert (stopped.returncode, "reaches the quota" in stopped.stderr) == (1, True)
    assert simulator.call_names().count("ingest")
    assert simulator.leftovers() == {}
    resumed = succeed(
        commands, command_for(source, merged(settings, {"tikv-importer": {"disk-quota": "1MiB"}}))
    )
    assert "Resuming" in resumed.stdout
    assert len(simulator.pairs("shop", "t")) == len(simulator.pairs("shop", "u")) == 270


def test_an_interrupt_releases_every_hold(simulator, commands, command_for, tmp_path):
    gate = Gate(simulator)
    process = commands.start(*command_for(write_table(tmp_path / "a"), TINY))
    gate.wait()
    assert {"import mode", "labels", "leases"} <= simulator.leftovers().keys()
    process.send_signal(signal.SIGINT)
    assert any("Paused" in line for line in process.stdout)
    gate.opened.set()
    process.communicate()
    assert simulator.leftovers() == {}


@pytest.mark.parametrize("words", ["DROP INDEX `v`", "ADMIN CHECKSUM", "DROP TABLE"])
def test_dropped_indexes_come_back_after_a_kill(simulator, commands, command_for, tmp_path, words):
    command = command_for(write_table(tmp_path / "a"), {"tikv-importer": {"add-index-by-sql": True}})
    gate, process = Gate(simulator, words), commands.start(*command)
    gate.wait()
    process.kill()
    process.wait()
    gate.opened.set()
    succeed(commands, command)
    assert {index["idx_name"]["O"] for index in simulator.table("shop", "t").info["index_info"]} == {"u", "v"}
    assert list(simulator.catalog.tables) == [("shop", "t")]
    assert "import mode" not in simulator.leftovers()


def test_a_small_table_starts_over_after_a_kill(simulator, commands, command_for, tmp_path):
    source = write_table(tmp_path / "a")
    gate, process = Gate(simulator, "ADMIN CHECKSUM"), commands.start(*command_for(source))
    gate.wait()
    process.kill()
    process.wait()
    gate.opened.set()
    assert "Resuming" in succeed(commands, command_for(source)).stdout
    assert simulator.pairs("shop", "t") == calm_pairs(source)
    assert simulator.leftovers() == {}


def test_import_mode_lasts_until_the_last_job_ends_or_is_found_dead(
    simulator, commands, command_for, tmp_path
):
    gates = {table: Gate(simulator, f"ADMIN CHECKSUM TABLE `shop`.`{table}`") for table in ("t", "u")}
    processes = {}
    for table, gate in gates.items():
        processes[table] = commands.start(*command_for(write_table(tmp_path / table, table=table)))
        gate.wait()
    succeed(commands, command_for(write_table(tmp_path / "w", table="w")))
    assert set(simulator.store_modes().values()) == {"import"}
    processes["t"].kill()
    processes["t"].wait()
    gates["u"].opened.set()
    assert processes["u"].wait() == 0
    gates["t"].opened.set()
    succeed(commands, command_for(write_table(tmp_path / "x", table="x")))  # Any process looks for dead ones.
    wait_until(lambda: set(simulator.store_modes().values()) == {"normal"}, 5)
