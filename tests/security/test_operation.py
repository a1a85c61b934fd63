import gzip
import shutil

import pytest
from django.test import Client

from importer.errors import SourceError
from importer.sources import streams
from importer.sources.files import DataFile
from importer.sources.storage import open_storage
from lightning_web.jobs.models import Worker
from tests.cli.conftest import WEB, commands  # noqa: F401

STORE = "import lightning_web.jobs.services.registry as s; s.save_storage(s.Storage(name='a'), uri='/hush')"
READ = "print(Storage.objects.get().uri)"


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
