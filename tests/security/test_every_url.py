"""Every address in the URL configuration, as every kind of user.

Each object has the id 1 and a name that says who may see it. So a new address needs no new case here.
"""

import re

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db import connection, reset_queries, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, get_resolver
from django.utils import timezone
from django.utils.regex_helper import normalize

from importer.config import build_settings
from lightning_web.jobs import models
from lightning_web.jobs.permissions import roles
from lightning_web.jobs.scheduler import lifecycle
from lightning_web.jobs.services import registry, uploads

SECRET = "hush-hush"
GRANTED, ADMINISTRATIVE = "forthegranted", "foradministrators"
PUBLIC = {"/health/", "/health/ready/", "/login/"}
# Addresses that one pattern serves, and that cannot be told from it.
BY_HAND = ["/tasks", "/tasks/1", "/progress/task", "/pause", "/resume", "/loglevel", "/metrics"]
# Enough for most views to act on, if they would.
BODY = {"name": "x", "host": "127.0.0.1", "user": "x", "password": "long enough to pass"}

OWN = {"Token", "Session", "AuditEntry"}
ADMINISTERED = {"User", "Group", "Connection", "Storage", "Webhook", "Worker"}


def addresses(patterns=None, prefix="/"):
    for pattern in patterns or get_resolver().url_patterns:
        template, names = normalize(pattern.pattern.regex.pattern)[0]
        address = prefix + template % dict.fromkeys(names, 1)
        if isinstance(pattern, URLResolver):
            yield from addresses(pattern.url_patterns, address)
        elif pattern.name == "lightning":
            yield from BY_HAND
        else:
            yield address


@pytest.fixture
def people(db, tmp_path, mariadb, database):
    users = {
        name: User.objects.create(pk=number, username=name)
        for number, name in enumerate(["operator", "viewer", "stranger", "administrator"], 1)
    }
    roles.assign(users["viewer"], roles.Role.VIEWER)
    roles.assign(users["administrator"], roles.Role.ADMINISTRATOR)
    User.objects.create(pk=9, username=ADMINISTRATIVE)
    owner = users["operator"]

    target = models.Connection(pk=1, name=GRANTED, host=mariadb.host, port=mariadb.port, user=database)
    storage, webhook = models.Storage(pk=1, name=GRANTED), models.Webhook(pk=1, name=GRANTED)
    registry.save_connection(target, password=SECRET, by=None)
    registry.save_storage(storage, uri=f"file://{tmp_path}?key={SECRET}", by=None)
    registry.save_webhook(webhook, url=f"http://{mariadb.host}:{mariadb.port}/{SECRET}", by=None)
    for subject in target, storage, webhook:
        subject.users.add(owner, users["viewer"])
    models.ImportConfig.objects.create(pk=1, name=GRANTED, owner=owner, connection=target)
    models.Token.objects.create(pk=1, name=GRANTED, user=owner)
    models.Upload.objects.create(pk=1, owner=owner).folder.mkdir(parents=True)
    uploads.store_file(models.Upload.objects.get(), f"{GRANTED}.t.csv", 2, [b"a\n"], by=owner)
    models.Worker.objects.create(name=ADMINISTRATIVE, host=ADMINISTRATIVE, threads=1)
    models.AuditEntry.objects.create(actor=ADMINISTRATIVE, action="change", object_kind="user")

    job = models.ImportJob(pk=1, name=GRANTED, connection=target, storage=storage, created_by=owner)
    lifecycle.create(
        job, build_settings(target.document() | {"mydumper": {"data-source-dir": str(tmp_path)}})
    )
    table = job.tables.create(
        pk=1, position=0, database=GRANTED, table="t", source_bytes=1, settled_at=timezone.now()
    )
    row = {"a": GRANTED}
    table.conflict_records.create(
        pk=1, number=1, key=row, lost_values=row, kept_values=row, lost_file_hash=0, kept_file_hash=0
    )
    table.rejected_rows.create(
        pk=1, number=1, file=GRANTED, reason=GRANTED, format="csv", heading=b"", text=b"a"
    )
    return users


def requests_to(address):
    """Pages act only on POST, and DRF sends PUT through the same code as PATCH."""
    usual = [("get", {}), ("post", {}), ("post", BODY)]
    if address.startswith("/api/") or address in BY_HAND:
        return [
            *usual,
            ("put" if "/files/" in address or address in BY_HAND else "patch", BODY),
            ("delete", {}),
        ]
    return usual


def stored():
    """Every row by its model's name. A grant counts as part of what is granted."""
    rows = {}
    for model in apps.get_models(include_auto_created=True):
        rows.setdefault(model.__name__.partition("_")[0], []).extend(
            model.objects.order_by("pk").values_list()
        )
    return rows


def walk(user, *, checks_csrf=False):
    """Yields each request's description, its response and text, and the models that it has changed."""
    client = Client(enforce_csrf_checks=checks_csrf)
    if user:
        client.force_login(user)
    cookies, before = client.cookies.output(header="", attrs=[]), stored()
    for address in dict.fromkeys(addresses()):
        kind = {"content_type": "application/json"} if address.startswith("/api/") else {}
        for method, body in requests_to(address):
            reset_queries()
            client.cookies.load(cookies.replace("\r\n", ";"))
            with transaction.atomic(), CaptureQueriesContext(connection) as queries:
                response = getattr(client, method)(address, body, **(kind if method != "get" else {}))
                text = response.getvalue().decode(errors="replace")
                has_written = any(re.match("INSERT|UPDATE|DELETE", query["sql"]) for query in queries)
                after = stored() if has_written else before
                transaction.set_rollback(True)
            yield (method, address), response, text, {name for name in after if after[name] != before[name]}


@pytest.mark.parametrize("role", ["visitor", "stranger", "viewer", "operator", "administrator"])
def test_each_role_sees_and_changes_only_its_own(people, role):
    seen, changed = set(), set()
    for request, response, text, changes in walk(people.get(role)):
        assert response.status_code < 500 or request[1] in PUBLIC or response.status_code == 501, request
        assert SECRET not in text + str(response.headers), request
        if response.get("Content-Type", "").startswith("text/html"):
            assert "default-src 'self'" in response["Content-Security-Policy"], request
            assert "unsafe" not in response["Content-Security-Policy"], request
        shown = set(re.findall(f"{GRANTED}|{ADMINISTRATIVE}", text))
        seen, changed = seen | shown, changed | changes
        if role == "visitor" and request[1] not in PUBLIC:
            assert response.status_code == 401 or response.get("Location", "").startswith("/login/"), request
        if role != "administrator":
            assert ADMINISTRATIVE not in shown and not changes & ADMINISTERED, request
        if role in ("visitor", "stranger"):
            assert not shown and changes <= OWN | {"Upload", "ImportConfig"}, request
        if role in ("visitor", "viewer"):
            assert changes <= OWN, request
    # The walk does reach what it claims to guard.
    assert (GRANTED in seen) == (role not in ("visitor", "stranger"))
    assert (ADMINISTRATIVE in seen) == ("Connection" in changed) == (role == "administrator")
    assert ("ConflictRecord" in changed) == (role in ("operator", "administrator"))


def test_nothing_changes_without_a_csrf_token(people):
    for request, response, _, changes in walk(people["administrator"], checks_csrf=True):
        assert not changes - {"Session"}, request
        assert request[0] == "get" or response.status_code in (403, 415), request
