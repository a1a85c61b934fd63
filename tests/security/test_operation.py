import gzip
import shutil
import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from importer.errors import SourceError
from importer.sources import streams
from importer.sources.files import DataFile
from importer.sources.storage import open_storage
from lightning_web.jobs.models import Worker
from tests.cli.conftest import WEB, commands  # noqa: F401

STORE = "import lightning_web.jobs.services.registry as s; s.save_storage(s.Storage(name='a'), uri='/hush')"
READ = "print(Storage.objects.get().uri)"
QUEUE = """
from django.utils.timezone import now
ImportJob.objects.create()
ImportConfig.objects.create(owner=User.objects.create(), name='a', schedule='0 0 1 1 *', next_run_at=now())
"""
HOLD = """
from django.utils.timezone import now
from lightning_web.cli.startup import set_up_django
set_up_django()
print(ImportJob.objects.get().state, ImportConfig.objects.get().next_run_at < now())
"""


@pytest.fixture
def web(commands):  # noqa: F811
    def web(*arguments, **variables):
        kept = commands.environment
        commands.environment = kept | {f"LIGHTNING_WEB_{name}": value for name, value in variables.items()}
        done = commands.run(*WEB, *arguments)
        commands.environment = kept
        return done

    return web


def test_djangos_deployment_check_is_clean(web):
    done = web("check", "--deploy", "--fail-level", "WARNING", HTTPS="true")
    assert (done.returncode, done.stderr) == (0, "")


def test_secrets_outlast_a_rotation_and_a_backup(web, commands, tmp_path):  # noqa: F811
    key_file = commands.home / "secret-key"
    assert web("rotatekey").returncode == 0
    web("shell", "-c", STORE)
    old_key = key_file.read_text()
    assert web("rotatekey").stdout.endswith(": 1.\n")
    assert old_key not in key_file.read_text()
    assert web("backup", tmp_path / "copy").returncode == 0

    stated = {"SECRET_KEY": "a new key from the environment"}
    assert "LIGHTNING_WEB_OLD_SECRET_KEYS" in web("rotatekey", **stated).stderr
    assert web("rotatekey", OLD_SECRET_KEYS=key_file.read_text(), **stated).returncode == 0
    assert web("shell", "-c", READ, **stated).stdout.endswith("/hush\n")

    shutil.rmtree(commands.home)
    assert web("shell", "-c", READ, HOME=str(tmp_path / "copy")).stdout.endswith("/hush\n")


def test_a_backup_copies_neither_an_empty_installation_nor_a_key_that_is_not_in_use(web, tmp_path):
    assert "There are no records to copy." in web("backup", tmp_path / "copy").stderr
    assert not (tmp_path / "copy").exists()
    web("rotatekey")
    assert "Keep LIGHTNING_WEB_SECRET_KEY too" in web("backup", tmp_path / "copy", SECRET_KEY="other").stdout
    assert [path.name for path in (tmp_path / "copy").iterdir()] == ["lightning-web.sqlite3"]


def test_what_may_have_run_since_a_backup_does_not_run_again(web, tmp_path):
    web("rotatekey")
    web("shell", "-c", QUEUE)
    web("backup", tmp_path / "copy")
    assert web("shell", "-c", HOLD).stdout.endswith("queued True\n")
    copy = {"HOME": str(tmp_path / "copy")}
    assert web("shell", "-c", HOLD, **copy).stdout.endswith("paused False\n")
    web("shell", "-c", "ImportJob.objects.update(state='queued')", **copy)
    assert web("shell", "-c", HOLD, **copy).stdout.endswith("queued False\n")
    done = web("restored")
    assert done.stdout == "Jobs paused: 1. Scheduled runs skipped: 1.\n"
    assert "may have run since" in done.stderr


def test_the_key_is_not_rotated_under_a_live_worker(db):
    Worker.objects.create(name="here:1", threads=1)
    with pytest.raises(CommandError, match="A worker or an import is running"):
        call_command("rotatekey")


def test_the_key_is_not_rotated_under_an_idle_process(web, commands):  # noqa: F811
    idle = [sys.executable, "-c", "import lightning_web.core_settings; print(flush=True); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(idle, env=commands.environment, **pipes) as process:
        process.stdout.readline()
        key = (commands.home / "secret-key").read_text()
        assert "Another process uses" in web("rotatekey").stderr
        assert (commands.home / "secret-key").read_text() == key
        process.communicate(b"\n")
    assert web("rotatekey").returncode == 0


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("API_RATE", "1000"),
        ("TIME_ZONE", "Europe"),
        ("KEEP_DAYS", "nan"),
        ("STEP_PROCESSES", "-1"),
        ("HTTPS", "enabled"),
        ("DATABASE_URL", "nonsense"),
        ("DATABASE_URL", "foo://x"),
    ],
)
def test_a_wrong_variable_is_named(name, value, web):
    done = web("check", **{name: value})
    assert (done.returncode, done.stderr.partition(": It must be ")[0]) == (1, f"Error: LIGHTNING_WEB_{name}")


def test_the_service_is_ready_only_with_a_live_worker(client, db):
    assert (client.get("/health/").status_code, client.get("/health/ready/").status_code) == (200, 503)
    Worker.objects.create(name="here:1", threads=1)
    assert client.get("/health/ready/").status_code == 200


def test_a_large_form_from_a_visitor_is_refused_unread(db, settings, tmp_path):
    (tmp_path / "large").write_bytes(bytes(settings.DATA_UPLOAD_MAX_MEMORY_SIZE))
    with (tmp_path / "large").open("rb") as file:
        assert Client().post("/login/", {"file": file}).status_code == 413


def test_a_confined_file_unpacks_only_so_far(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "FREE_UNPACKED_BYTES", 0)
    size = (tmp_path / "a.gz").write_bytes(gzip.compress(bytes(2**20)))
    file = DataFile(path="a.gz", size=size, format="csv", compression="gzip")

    def read(confine_to):
        with streams.open_text(open_storage(tmp_path, confine_to), file) as stream:
            return stream.readinto(bytearray(2**21))

    assert read("") == 2**20
    with pytest.raises(SourceError, match="250 times its size"):
        read(str(tmp_path))
