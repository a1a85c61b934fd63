"""Walks every URL, so that a new page is covered as soon as it exists."""

import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from frontend.urls import urlpatterns
from lightning_web.jobs.failure import Failure
from lightning_web.jobs.models import AuditEntry, Connection, ImportConfig, ImportJob, Storage, Token, Webhook
from lightning_web.jobs.scheduler import lifecycle
from lightning_web.jobs.services import registry, uploads
from tests.frontend.support import HTMX, TARGET_PASSWORD, add_losses, add_tables, update

OPEN_TO_EVERY_USER = {
    "jobs",
    "new-import",
    "draft-import",
    "new-upload",
    "lightning-conflicts",
    "configs",
    "tokens",
    "change-password",
    "login",
    "logout",
}
MARKUP = '"><script>alert(1)</script>'


@pytest.fixture
def urls(job, operator):
    """Every page by name, each about something that belongs to the operator."""
    Token.issue(operator.user)
    table = add_losses(job, 1, MARKUP)
    registry.save_webhook(webhook := Webhook(name="pipeline"), url=f"http://{job.target}/", by=None)
    config = ImportConfig(name="nightly", connection=job.connection, storage=job.storage)
    things = {
        "config": registry.save_config(operator.user, config, settings=""),
        "connection": job.connection,
        "storage": job.storage,
        "webhook": webhook,
        "upload": uploads.create_upload(operator.user),
        "user": operator.user,
        "token": operator.user.tokens.get(),
    }

    def url_of(pattern):
        ids = {"pk": things.get(pattern.name.split("-")[-1], job).pk, "position": table.position}
        ids["conflict_id"] = table.conflict_records.get().pk
        return reverse(pattern.name, kwargs={name: ids[name] for name in pattern.pattern.converters})

    return {each.name: url_of(each) for each in urlpatterns}


def pages_of(client, urls):
    responses = {name: client.get(url) for name, url in urls.items()}
    return {name: each.getvalue().decode() for name, each in responses.items() if each.status_code == 200}


def test_everything_but_signing_in_needs_a_login(urls):
    del urls["login"]
    for url in urls.values():
        for response in Client().get(url), Client().post(url):
            assert (response.status_code, response.url) == (302, f"/login/?next={url}")


def test_a_user_without_grants_reaches_nothing_of_others(urls, stranger, job):
    for name in urls.keys() - OPEN_TO_EVERY_USER:
        statuses = {stranger.get(urls[name]).status_code, stranger.post(urls[name]).status_code}
        assert statuses - {405} in ({403}, {404}) or name == "fill-upload", name
    assert stranger.put(f"{urls['fill-upload']}?name=a.csv", b"1").status_code == 404
    for name, page in pages_of(stranger, urls).items():
        assert not re.search("staging|dumps|nightly|Shop", page), name
    assert ImportJob.objects.get().state == "queued"


def test_an_operator_is_kept_out_of_administration(urls, operator):
    refused = {name for name, url in urls.items() if operator.get(url).status_code == 403}
    assert refused == {
        name for name in urls if re.search("connection|storage|user|webhook|worker|audit", name)
    }


def test_a_viewer_changes_nothing_and_is_offered_nothing(urls, viewer):
    for name in urls.keys() - {"logout", "tokens"}:
        viewer.post(urls[name], {"all": "", "was_reversed": "False", "unchanged": "", "scripted": ""})
    assert not AuditEntry.objects.filter(actor="viewer").exists()
    assert not re.search(
        ">Pause<|Clone|Cancel…|New import|as reviewed|repaired", "".join(pages_of(viewer, urls).values())
    )


def test_no_post_is_accepted_without_a_csrf_token(urls, admin):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin.user)
    assert {client.post(url).status_code for url in urls.values()} == {403}


def test_no_page_shows_a_password_or_needs_inline_code(urls, admin):
    pages = pages_of(admin, urls)
    assert {admin.get(urls[name]).status_code for name in urls.keys() - pages.keys()} == {405}
    for name, page in pages.items():
        assert TARGET_PASSWORD not in page, name
        assert name.startswith(("download", "export")) or not re.search(
            r"<style|<script(?! defer src=\"/static/)| style=| on[a-z]+=", page
        ), name
    assert admin.get("/")["Content-Security-Policy"].startswith("default-src 'self';")


def test_users_text_stays_text(urls, admin, job):
    Connection.objects.update(name=MARKUP, user=MARKUP)
    Storage.objects.update(name=MARKUP, location=MARKUP)
    ImportConfig.objects.update(name=MARKUP, path=MARKUP, settings={"mydumper": {"sheet": MARKUP}})
    User.objects.filter(username="operator").update(username=MARKUP)
    adjustments = [{"column": MARKUP, "reason": "rounded", "count": 1, "examples": [MARKUP]}]
    add_tables(job, 1, database=MARKUP, checksum=MARKUP, adjustments=adjustments, settled_at=timezone.now())
    update(job, name=MARKUP, path=MARKUP, target=MARKUP, masked_settings={"mydumper": {"sheet": MARKUP}})
    lifecycle.fail(job.pk, Failure("SourceError", MARKUP, MARKUP, MARKUP))

    urls = {
        name: url for name, url in urls.items() if not name.startswith(("download", "export"))
    }  # Not HTML.
    pages = pages_of(
        admin, {f"filtered {name}": f"{url}?q={MARKUP}&table={MARKUP}" for name, url in urls.items()}
    )
    pages |= pages_of(admin, urls)
    pages["refresh"] = admin.get(urls["job"], headers=HTMX).text
    assert "&lt;script&gt;" in pages["job"]
    assert [name for name, page in pages.items() if "<script>" in page] == []


def test_a_poll_that_outlives_its_session_leads_to_the_sign_in_page(job):
    response = Client().get(f"/jobs/{job.pk}/", headers=HTMX)
    assert response["HX-Redirect"] == f"/login/?next=/jobs/{job.pk}/"
