"""Nobody reaches beyond what an administrator registered and granted, and no secret comes back."""

import pytest
from django.db import connection as app_database

from lightning_web.jobs.models import ImportJob, Storage, Token
from tests.api.conftest import PASSWORD, refusal, submit

BUCKET = (
    "s3://bucket/dumps?endpoint=http://127.0.0.1:9&region=test&access-key=AKID&secret-access-key=hush-hush"
)


@pytest.mark.parametrize("address", ["", "jobs/", "connections/", "storages/", "configs/", "schema/"])
def test_everything_needs_a_valid_token(client, db, address):
    assert refusal(client.get(f"/api/v1/{address}"))[0] == 401
    assert refusal(client.get(f"/api/v1/{address}", headers={"Authorization": "Bearer wrong"}))[0] == 401


def test_the_health_check_needs_none(client, db):
    assert client.get("/health/").json() == {"status": "ok"}


def test_a_deactivated_users_token_is_void(operator):
    operator.user.is_active = False
    operator.user.save()
    assert operator.get("/api/v1/jobs/").status_code == 401


def test_only_staff_register_and_change(operator):
    assert refusal(operator.post("/api/v1/connections/", {"name": "mine", "host": "127.0.0.1"}))[0] == 403
    assert refusal(operator.patch("/api/v1/storages/dumps/", {"uri": "/"}))[0] == 403
    assert refusal(operator.delete("/api/v1/connections/prod/"))[0] == 403


def test_a_user_sees_and_uses_only_what_was_granted(operator, stranger, admin):
    url = submit(operator).json()["url"]
    operator.post("/api/v1/configs/", {"name": "mine"})
    for name in "jobs", "connections", "storages", "configs":
        assert stranger.get(f"/api/v1/{name}/").json()["count"] == 0
    for response in stranger.get(url), stranger.get(f"{url}events/"), stranger.post(f"{url}cancel/"):
        assert response.status_code == 404
    assert stranger.post("/api/v1/connections/prod/test/").status_code == 404
    assert submit(stranger).status_code == 400
    admin.patch("/api/v1/connections/prod/", {"users": ["stranger"]})
    assert stranger.get(url).status_code == 404
    admin.patch("/api/v1/storages/dumps/", {"users": ["stranger"]})
    assert stranger.get(url).status_code == 200


def test_a_saved_config_does_not_outlive_a_grant(operator, admin):
    operator.post("/api/v1/configs/", {"name": "mine", "connection": "prod", "storage": "dumps"})
    admin.patch("/api/v1/connections/prod/", {"users": []})
    assert refusal(operator.post("/api/v1/jobs/", {"config": "mine"}))[0] == 403


@pytest.mark.parametrize(
    "toml",
    [
        'tidb.host = "localhost"',
        "tidb.port = 1",
        'tidb.user = "other"',
        'tidb.password = "other"',
        'tidb.pd-addr = "127.0.0.1:1"',
        'tidb.tls = "false"',
        'tidb.security.ca-path = "ca.pem"',
        "[tidb.security]",
        'security.key-path = "key.pem"',
        'lightning.file = "log"',
        'checkpoint.dsn = "file"',
        'tikv-importer.sorted-kv-dir = "scratch"',
        'mydumper.confine-to = "/"',
        'mydumper.filter = " @rules"',
        'mydumper.ignore-data-columns = [{ table-filter = ["@rules"] }]',
        'mydumper.columns = [{ table = "@rules" }]',
    ],
)
def test_submitted_settings_name_no_host_credential_or_path(operator, toml):
    assert refusal(submit(operator, settings=toml))[0] == 403
    assert refusal(operator.post("/api/v1/configs/", {"name": "mine", "settings": toml}))[0] == 403


@pytest.mark.parametrize("path", ["..", "orders/../..", "link", "s3://bucket/x"])
def test_no_path_leaves_its_storage(operator, root, path):
    (root / "link").symlink_to(root.parent)
    for changes in (
        {"path": path},
        {"path": "", "settings": {"mydumper": {"data-source-dir": path}}},
        {"settings": {"mydumper": {"schema-source-dir": path}}},
    ):
        assert "leads out" in refusal(submit(operator, **changes))[1]


def test_a_job_is_confined_to_its_storage(operator, root):
    for path in "orders", "/orders/", str(root / "orders"):
        source = submit(operator, path=path).json()["settings"]["mydumper"]
        assert source == {"data-source-dir": str(root / "orders"), "confine-to": str(root)}


def test_a_path_cannot_add_a_storage_parameter(operator, admin):
    admin.patch("/api/v1/storages/dumps/", {"uri": BUCKET})
    submit(operator, path="a?region=other#")
    source = ImportJob.objects.get().settings.mydumper
    assert source.data_source_dir == BUCKET.replace("dumps?", "dumps/a%3Fregion%3Dother%23?")
    assert source.confine_to


def test_only_an_administrator_gives_a_server_folder(operator, admin, root):
    assert refusal(submit(operator, storage=None, path=str(root)))[0] == 403
    assert submit(admin, storage=None, path=str(root)).json()["source"] == str(root)
    assert operator.get("/api/v1/jobs/").json()["count"] == 0


def test_a_stored_password_goes_to_no_other_host(operator, admin):
    assert "password again" in refusal(admin.patch("/api/v1/connections/prod/", {"host": "localhost"}))[1]
    assert admin.patch("/api/v1/connections/prod/", {"name": "renamed"}).json()["has_password"]


def test_secrets_are_in_no_answer_and_in_no_column(operator, admin):
    token = Token.issue(admin.user)
    admin.patch("/api/v1/storages/dumps/", {"uri": BUCKET})
    url = submit(operator).json()["url"]
    texts = [admin.get(address).text for address in (url, "/api/v1/connections/", "/api/v1/storages/")]
    with app_database.cursor() as cursor:
        for table in app_database.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            texts.append(repr(cursor.fetchall()))
    assert Storage.objects.get().location == "s3://bucket/dumps"
    for secret in PASSWORD, "hush-hush", token:
        assert secret not in "".join(texts)
