"""`lightning-import` against a real database."""

import os
import pty
import re
import signal
from contextlib import suppress

import pytest

from tests.cli.conftest import ROWS, held_up

LOG_LINE = re.compile(
    r"\[\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3} [+-]\d\d:\d\d\] \[[A-Z]+\] \[\w+\.py:\d+\] \[.+\]"
)


def test_an_import_ends_with_a_receipt_and_a_log(commands, command, source, database, count_rows, tmp_path):
    (source / f"{database}.items.2.csv").write_text("n,price\n1,1.005\n")
    done = commands.run(*command, "-no-schema", "-log-file", tmp_path / "import.log")
    assert (done.returncode, count_rows()) == (0, ROWS + 1), done.stderr
    assert re.search(rf"{database}\.items +logical +1,001 +1,001 +0 +0\n", done.stdout)
    assert "Warning: mydumper.no-schema has no effect" in done.stderr
    assert "column price: 1 value was rounded" in done.stderr
    lines = (tmp_path / "import.log").read_text().splitlines()
    assert all(map(LOG_LINE.fullmatch, lines))
    assert lines[-1].endswith('["tidb lightning exit"] [finished=true]')


def test_a_bad_value_is_one_harmless_line_and_exit_code_1(commands, command, source, database, tmp_path):
    (source / f"{database}.items.csv").write_text('n,price\n"[/bold]\x1b[2J\nprivate",1\n')
    done = commands.run(*command, "-redact-info-log", "-log-file", tmp_path / "import.log")
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.startswith(f"tidb lightning encountered error: {database}.items.csv, line 2")
    assert "[/bold]" in line
    assert "\x1b" not in line + done.stdout
    assert "private" not in (tmp_path / "import.log").read_text()


def test_a_terminal_gets_a_progress_bar(commands, command):
    commands.environment["TERM"] = "xterm"
    ours, theirs = pty.openpty()
    process = commands.start(*command, stdout=theirs, stderr=theirs)
    os.close(theirs)
    screen = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while data := terminal.read(4096):
            screen += data
    assert process.wait() == 0
    assert "━" in screen.decode()


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)], ids=["interrupt", "kill"]
)
def test_running_it_again_resumes(commands, command, blocker, count_rows, number, code):
    first = commands.start(*command)
    with held_up(blocker, first):
        assert "Another lightning-import" in commands.run(*command).stderr
        first.send_signal(number)
        assert first.wait() == code
    again = commands.run(*command, "-status-addr", "127.0.0.1:0")
    assert (again.returncode, count_rows()) == (0, ROWS), again.stderr
    assert "Resuming" in again.stdout


def test_another_filter_does_not_load_an_unfinished_job_s_rows_again(
    commands, command, source, database, sql_target, count_rows
):
    (source / f"{database}.later-schema.sql").write_text("CREATE TABLE later (n INT);")
    (source / f"{database}.later.csv").write_text("n\n1\n")
    (source / f"{database}.v-schema-view.sql").write_text("CREATE VIEW v AS SELECT * FROM absent;")
    assert commands.run(*command).returncode == 1
    narrowed = [*command, "-f", f"{database}.items"]
    refused = commands.run(*narrowed)
    assert (refused.returncode, count_rows()) == (1, ROWS)
    assert f"{database}.items: It was imported in full and verified by job 1 (failed)" in refused.stderr
    sql_target.query(f"TRUNCATE TABLE {database}.items")
    assert (commands.run(*narrowed).returncode, count_rows()) == (0, ROWS)


def test_a_proposed_table_can_be_pasted_from_the_terminal(
    commands, command, source, database, sql_target, count_rows
):
    (source / f"{database}.items-schema.sql").unlink()
    proposal = re.search(r"CREATE TABLE .*utf8mb4_bin", commands.run(*command).stderr)[0]
    sql_target.query(f"CREATE DATABASE {database}; {proposal}")
    assert (commands.run(*command).returncode, count_rows()) == (0, ROWS)
