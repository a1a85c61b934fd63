from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone
from rest_framework.test import APIClient
from rest_framework.throttling import UserRateThrottle

from lightning_web.jobs.models import AuditEntry, Token
from lightning_web.jobs.permissions import sign_ins
from tests.api.conftest import refusal, submit

PASSWORD = "correct horse battery"


def with_token(client, **fields):
    other = APIClient(
        headers={"Authorization": f"Bearer {client.post('/api/v1/tokens/', fields).json()['secret']}"}
    )
    other.default_format = "json"
    return other


@pytest.mark.parametrize(
    ("scope", "statuses"),
    [("read", [200, 403, 403, 403]), ("import", [200, 201, 403, 403]), ("full", [200, 201, 201, 201])],
)
def test_a_token_does_only_what_its_scope_allows(admin, operator, scope, statuses):
    client = with_token(admin, scope=scope)
    answers = client.get("/api/v1/jobs/"), submit(client)
    answers += client.post("/api/v1/users/", {"username": "new"}), client.post("/api/v1/tokens/", {})
    assert [answer.status_code for answer in answers] == statuses


def test_a_token_expires(operator):
    client = with_token(operator, name="short", days=1)
    assert client.get("/api/v1/users/me/").json()["role"] == "operator"
    Token.objects.filter(name="short").update(expires_at=timezone.now())
    assert refusal(client.get("/api/v1/users/me/"))[0] == 401


def test_only_an_administrator_makes_tokens_for_others(admin, operator):
    assert refusal(operator.post("/api/v1/tokens/", {"user": "admin"}))[0] == 403
    assert with_token(admin, user="operator").get("/api/v1/users/me/").json()["username"] == "operator"


def test_an_administrator_cannot_demote_themselves(admin):
    for change in {"role": "viewer"}, {"is_active": False}:
        assert refusal(admin.patch(f"/api/v1/users/{admin.user.pk}/", change))[0] == 403


def test_the_audit_trail_says_who_did_what_and_holds_no_secret(admin, operator):
    AuditEntry.objects.all().delete()
    admin.post("/api/v1/users/", {"username": "ada", "password": PASSWORD, "connections": ["prod"]})
    admin.patch("/api/v1/connections/prod/", {"password": PASSWORD})
    url = submit(operator, name="night").json()["url"]
    operator.post(f"{url}resume/")  # Refused, as it is not paused.
    operator.post(f"{url}pause/")
    admin.delete("/api/v1/storages/dumps/")
    response = admin.get("/api/v1/audit/")
    names = "actor", "action", "object_kind", "object_name", "detail"
    assert [
        " ".join(entry[name] for name in names).strip() for entry in response.json()["results"][::-1]
    ] == [
        "admin create user ada",
        "admin set role user ada viewer",
        "admin grant connection prod ada",
        "admin change connection prod password",
        "operator submit job night to prod",
        "operator pause job night",
        "admin delete storage dumps",
    ]


def sign_in(username, password, address="127.0.0.1"):
    return (
        Client(REMOTE_ADDR=address).post("/login/", {"username": username, "password": password}).status_code
    )


@pytest.mark.parametrize("username", ["ada", "typed-a-password"])
def test_guessing_is_cut_off_alike_for_known_and_unknown_names(db, username):
    User.objects.create_user("ada", password=PASSWORD)
    assert [sign_in(username, "guess") for _ in range(6)] == [200] * 5 + [429]
    assert sign_in(f" {username}", PASSWORD) == 429
    assert sign_in("ada", PASSWORD, "127.0.0.2") == 302
    assert "typed" not in str(AuditEntry.objects.values())
    AuditEntry.objects.update(created_at=timezone.now() - sign_ins.WINDOW - timedelta(seconds=1))
    assert sign_in("ada", PASSWORD) == 302


def test_whoever_is_cut_off_is_told_so_on_the_sign_in_page(db, monkeypatch):
    monkeypatch.setattr(sign_ins, "MAX_FAILURES", 0)
    page = Client().post("/login/", {"username": "ada", "password": PASSWORD})
    assert (page.status_code, page["Retry-After"]) == (429, "900")
    assert "<h1>Sign in</h1>" in page.text
    assert "too many failed attempts" in page.text


def test_guessing_from_many_addresses_or_at_many_names_is_cut_off(db, monkeypatch):
    monkeypatch.setattr(sign_ins, "MAX_FAILURES_IN_ALL", 2)
    assert [sign_in("ada", "guess", f"127.0.0.{number}") for number in (2, 3, 4)] == [200, 200, 429]
    assert [sign_in(name, "guess") for name in "abc"] == [200, 200, 429]


def test_the_rate_of_requests_is_limited(operator, monkeypatch):
    monkeypatch.setattr(UserRateThrottle, "THROTTLE_RATES", {"user": "2/day"})
    monkeypatch.setattr(UserRateThrottle, "cache_format", "test-%(ident)s")
    *_, last = answers = [operator.get("/api/v1/jobs/") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert (last.json()["error"]["code"], int(last["Retry-After"]) > 0) == ("throttled", True)
