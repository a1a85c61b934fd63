import re
import socket
from datetime import timedelta

from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from lightning_web.jobs.models import AuditEntry, Connection, ImportConfig, Storage, Token, Webhook, Worker
from tests.frontend.support import HTMX, TARGET_PASSWORD, errors_of, text_of

STAGING = {"name": "staging", "host": "127.0.0.1", "user": "root"}
NEW_PASSWORD = "a-long-enough-phrase"


def stored_password():
    return Connection.objects.get().document()["tidb"].get("password")


def press_test(client, url, fields):
    return text_of(client.post(url, fields | {"test": ""}, headers=HTMX))


def test_the_first_connection_leads_on_to_the_first_import(admin, closed_port):
    assert (
        admin.post("/connections/new/", STAGING | {"port": closed_port, "password": " pw "}).url
        == "/jobs/new/"
    )
    assert stored_password() == " pw "


def test_the_test_button_reaches_the_server_and_saves_nothing(admin, mariadb):
    assert re.match(r"Connected\. .*MariaDB", press_test(admin, "/connections/new/", mariadb.settings()))
    wrong = mariadb.settings() | {"password": "wrong"}
    assert press_test(admin, "/connections/new/", wrong).startswith("Not connected.")
    assert not Connection.objects.exists()


def test_the_test_button_works_without_javascript(admin):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        fields = STAGING | {"port": deaf.getsockname()[1], "password": TARGET_PASSWORD, "test": ""}
        response = admin.post("/connections/new/", fields)
    assert "Not connected." in text_of(response)
    assert "Enter the password again" in text_of(response)
    assert TARGET_PASSWORD not in response.text


def test_a_stored_password_is_kept_until_removed_and_goes_to_no_new_address(admin, connection):
    url, moved = f"/connections/{connection.pk}/", STAGING | {"port": connection.port, "host": "localhost"}
    assert "Enter the password again" in errors_of(admin.post(url, moved))["password"]
    assert press_test(admin, url, moved).startswith("Not tested.")
    admin.post(url, STAGING | {"name": "renamed", "port": connection.port})
    assert (Connection.objects.get().name, stored_password()) == ("renamed", TARGET_PASSWORD)
    admin.post(url, moved | {"forget_password": "on"})
    assert stored_password() is None


def test_a_storage_is_granted_and_never_shows_its_keys(admin, stranger):
    uri = "s3://bucket/dumps?access-key=id&secret-access-key=hush"
    assert "hush" not in admin.post("/storages/new/", {"uri": uri}).text
    assert "absolute" in errors_of(admin.post("/storages/new/", {"name": "a", "uri": "relative"}))["uri"]
    admin.post("/storages/new/", {"name": "bucket", "uri": uri})
    url = f"/storages/{Storage.objects.get().pk}/"
    assert "hush" not in admin.get(url).text + admin.get("/storages/").text
    admin.post(url, {"name": "bucket", "users": [stranger.user.pk]})
    assert stranger.user.storages.get().uri == uri


def test_a_storage_that_a_config_uses_is_not_deleted(admin, storage):
    ImportConfig.objects.create(name="nightly", owner=admin.user, storage=storage)
    assert "first: nightly" in text_of(admin.post(f"/storages/{storage.pk}/delete/", follow=True))
    assert Storage.objects.exists()


def test_deleting_a_connection_warns_that_its_jobs_keep_the_password(admin, connection, job):
    url = f"/connections/{connection.pk}/delete/"
    assert "keeps an encrypted copy of the credentials" in text_of(admin.get(url))
    admin.post(url)
    job.refresh_from_db()
    assert (job.connection, job.document()["tidb"]["password"]) == (None, TARGET_PASSWORD)


def test_a_new_operator_signs_in_changes_the_password_and_signs_out(admin, connection):
    fields = {"username": "ana", "role": "operator", "is_active": "on", "connections": [connection.pk]}
    assert "too short" in errors_of(admin.post("/users/new/", fields | {"password": "x"}))["password"]
    admin.post("/users/new/", fields | {"password": NEW_PASSWORD})
    assert connection.users.get().username == "ana"

    client = Client()
    assert "correct username" in text_of(client.post("/login/", {"username": "ana", "password": "wrong"}))
    assert client.post("/login/", {"username": "ana", "password": NEW_PASSWORD}).url == "/"
    changed = {"old_password": NEW_PASSWORD, "new_password1": "another-one!", "new_password2": "another-one!"}
    assert "Your password is changed" in text_of(client.post("/password/", changed, follow=True))
    assert User.objects.get(username="ana").check_password("another-one!")
    client.post("/logout/")
    assert client.get("/").status_code == 302


def test_administrators_cannot_lock_themselves_out(admin):
    admin.post(f"/users/{admin.user.pk}/", {"username": "renamed", "password": NEW_PASSWORD})
    assert "renamed Administrator" in text_of(admin.get("/users/"))


def test_a_token_is_shown_once_and_works_until_deleted(stranger):
    response = stranger.post("/tokens/", {"scope": "read", "days": 1})
    [secret] = re.findall(r"lw_[\w-]+", response.text)
    assert "no-store" in response["Cache-Control"]
    assert secret not in stranger.get("/tokens/").text
    assert Token.find(secret).user == stranger.user
    stranger.post(f"/tokens/{Token.objects.get().pk}/delete/")
    assert Token.find(secret) is None


def test_a_role_and_a_grant_appear_in_the_audit_trail(admin, stranger, connection):
    fields = {"username": "stranger", "role": "viewer", "is_active": "on", "connections": [connection.pk]}
    admin.post(f"/users/{stranger.user.pk}/", fields)
    assert "stranger Viewer staging" in text_of(admin.get("/users/"))
    assert "admin Set role user stranger · viewer" in text_of(admin.get("/audit/?q=role&kind=user"))
    assert AuditEntry.objects.filter(actor="admin", action="grant").exists()


def test_a_webhooks_secret_is_shown_once_and_its_path_never(admin, closed_port):
    fields = {"name": "pipeline", "url": f"http://127.0.0.1:{closed_port}/hush"}
    assert "whsec_" in admin.post("/webhooks/new/", fields).text
    pages = admin.get("/webhooks/").text + admin.get(f"/webhooks/{Webhook.objects.get().pk}/").text
    assert not re.search("whsec_|hush", pages)


def test_a_silent_worker_is_not_counted(admin):
    Worker.objects.create(name="a:1", threads=4, heartbeat_at=timezone.now() - timedelta(hours=1))
    assert "No worker is running" in text_of(admin.get("/workers/"))
    Worker.objects.create(name="b:1", threads=4, busy_threads=3)
    assert "1 worker, with 3 of 4 threads busy" in text_of(admin.get("/workers/"))
