"""The command's log, beside a log that Lightning wrote."""

import logging
import re
from datetime import datetime, timedelta

import pytest

from importer.config import build_settings, dump_toml
from lightning_web.cli.log_file import RotatingLog
from lightning_web.compat import units
from tests.cli.conftest import IMPORT, REPOSITORY
from tests.imports.support import GOLDEN, document_for, write_files

LINE = re.compile(r'\[[\d/]+ [\d:.]+ [+-][\d:]+\] \[[A-Z]+\] \[\S+:\d+\] \["?(.*?)"?\](?: (\[.*\]))?')
SPANS = """the whole procedure, load data source, restore all schema, restore all tables data, restore table,
    restore file, import, remote checksum, clean checkpoints"""
SOUGHT = {f"{name.strip()} {verb}" for name in SPANS.split(",") for verb in ("start", "completed")}
SOUGHT |= {"checksum pass", "skip analyze", "tidb lightning exit"}
PROGRESS = re.compile(
    r'\[total=[\d.]+%\]( \[(tables|chunks|engines)="\d+/\d+ \([\d.]+%\)"\]){3} \[restore-bytes=\S+B/\S+B\] '
    r"\[restore-rows=\d+/\d+\(estimated\)\] \[import-bytes=\S+B/\S+B\(estimated\)\] "
    r'\["encode speed\(MiB/s\)"=[\d.]+\] \[state=[a-z-]+\] \[(remaining=\w+)?\]'
)


def read_log(path):
    return [LINE.fullmatch(line).groups("") for line in path.read_text().splitlines()]


def keys_by_message(lines):
    return {message: re.findall(r"\[(\w+)=", pairs) for message, pairs in lines if message in SOUGHT}


@pytest.mark.parametrize("chunk_size", ["64MiB", "4KiB"])
def test_a_physical_import_logs_the_steps_that_lightning_does(commands, simulator, tmp_path, chunk_size):
    rows = "".join(f"{n},name-{n}\n" for n in range(1000))
    files = {
        "sb.t-schema.sql": "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));",
        "sb.t.0.csv": "id,v\n" + rows,
    }
    extra = {"post-restore": {"analyze": "off"}, "cron": {"log-progress": "1ms"}}
    extra["mydumper"] = {"max-region-size": chunk_size, "batch-size": chunk_size}
    document = document_for(simulator, write_files(tmp_path / "source", files), "physical", extra)
    (tmp_path / "job.toml").write_text(dump_toml(document))
    done = commands.run(*IMPORT, "-config", tmp_path / "job.toml", "-log-file", tmp_path / "log")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(f"Verbose debug logs will be written to {tmp_path / 'log'}\n")
    assert done.stdout.endswith("\ntidb lightning exit successfully\n")

    lines = read_log(tmp_path / "log")
    ours, theirs = keys_by_message(lines), keys_by_message(read_log(GOLDEN / "wire" / "physical_import.log"))
    assert ours.keys() == theirs.keys() == SOUGHT
    for message in "restore table completed", "restore file start", "checksum pass", "tidb lightning exit":
        assert ours[message] == theirs[message]
    assert ("restore table start", "[table=`sb`.`t`]") in lines
    progress = [pairs for message, pairs in lines if message == "progress"]
    assert progress
    assert all(map(PROGRESS.fullmatch, progress)), progress
    manual = (REPOSITORY / "docs" / "log-messages.md").read_text()
    assert [
        message for message in SOUGHT if f"`{re.sub(' (start|completed)$', '', message)}`" not in manual
    ] == []


def test_a_failure_ends_every_open_step_and_names_the_table(commands, command, source, database, tmp_path):
    (source / f"{database}.items.csv").write_text("n,price\nprivate,1\n")
    assert (
        commands.run(
            *command, "-check-requirements=false", "-redact-info-log", "-log-file", tmp_path / "log"
        ).returncode
        == 1
    )
    assert [message for message, _ in read_log(tmp_path / "log") if message != "?"][-7:] == [
        "restore file failed",
        "restore table failed",
        "restore all tables data failed",
        "the whole procedure failed",
        "tables failed to be imported",
        "-",
        "tidb lightning encountered error",
    ]
    assert "private" not in (tmp_path / "log").read_text()


def test_tolerated_rows_are_summed_up_under_lightnings_heading(commands, command, source, database, tmp_path):
    (source / f"{database}.items.csv").write_text("n,price\n1,1\nx,1\n")
    (tmp_path / "job.toml").write_text("[lightning]\nmax-error = 1\ntask-info-schema-name = ''")
    done = commands.run(*command, "-config", tmp_path / "job.toml", "-log-file", "-")
    assert done.returncode == 0, done.stderr
    assert "Import Data Error Summary:\n  Data Type: 1\n" in done.stdout
    assert "Detect 1 data type errors in total" in done.stdout


@pytest.mark.parametrize(("limits", "kept"), [({"max-backups": 2, "max-days": 0}, 2), ({"max-days": 7}, 3)])
def test_a_full_log_is_rotated_and_old_ones_are_removed(tmp_path, limits, kept):
    for days in 1, 2, 8:
        (tmp_path / f"job-{datetime.now() - timedelta(days):%Y-%m-%dT%H-%M-%S}.000.log").touch()
    (tmp_path / "job-notes.log").touch()
    log = RotatingLog(tmp_path / "job.log", build_settings({"lightning": limits | {"max-size": 1}}).lightning)
    for message in "x" * 2**20, "next":
        log.handle(logging.makeLogRecord({"msg": message}))
    log.close()
    backups = sorted(tmp_path.glob("job-2*"))
    assert (len(backups), backups[-1].stat().st_size) == (kept, 2**20 + 1)
    assert (tmp_path / "job.log").read_text() == "next\n"
    assert (tmp_path / "job-notes.log").exists()


def test_durations_and_sizes_are_written_as_go_writes_them():
    assert list(map(units.duration, [0, 0.0878877, 1.204, 90, 3600])) == [
        "0s",
        "87.888ms",
        "1.204s",
        "1m30s",
        "1h0m0s",
    ]
    assert list(map(units.size, [0, 1023, 3 * 2**29])) == ["0B", "1023B", "1.5GiB"]
