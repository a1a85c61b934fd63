"""The manual's examples, as they stand there, against a real server and worker."""

import datetime
import re
import shutil
import sys

import pytest

from tests.cli.conftest import REPOSITORY, ROWS, commands, source  # noqa: F401
from tests.cli.test_serve import server  # noqa: F401

MANUAL = (REPOSITORY / "docs" / "api.md").read_text()


def example(heading):
    return re.search(rf"(?s)\n#+ {heading}\n.*?```\w+\n(.*?)```", MANUAL)[1]


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_the_nightly_load_works_in_curl_and_in_python(commands, server, source, sql_target, database):  # noqa: F811
    dumps, today = source.with_name("dumps"), datetime.date.today()
    commands.environment |= {
        "LIGHTNING_URL": str(server.client.base_url).rstrip("/"),
        "LIGHTNING_TOKEN": server.client.headers["Authorization"].removeprefix("Bearer "),
        "DUMPS": str(dumps),
        "no_proxy": "127.0.0.1",
        **{
            f"DB_{name.upper()}": str(getattr(sql_target, name))
            for name in ("host", "port", "user", "password")
        },
    }
    for day in today, "2025-02-03":
        shutil.copytree(source, dumps / "orders" / str(day))
    curl, python = ("bash", "-c", example("In curl"), "nightly"), (sys.executable, "-c", example("In Python"))

    assert commands.run("bash", "-c", example("Setting it up")).returncode == 0
    for command in curl, curl, (*python, "2025-02-03"), (*python, "2025-02-03"):
        done = commands.run(*command)
        assert (done.returncode, done.stdout[:19]) == (0, "Imported 1,000 rows"), done.stderr
    assert sql_target.query(f"SELECT COUNT(*) FROM {database}.items")[0][0] == 2 * ROWS
    assert server.client.get("health/ready/").status_code == 200

    (dumps / "orders" / "bad").mkdir()
    (dumps / "orders" / "bad" / f"{database}.items.csv").write_text("n,price\nx,1\n")
    for command in curl, python:
        assert commands.run(*command, "bad").returncode == 1
        assert commands.run(*command, "missing").returncode != 0
