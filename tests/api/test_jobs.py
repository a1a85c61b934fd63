import pytest
from drf_spectacular.validation import validate_schema

from importer.errors import BadValueError
from lightning_web.jobs.models import Connection, ImportJob, Storage
from tests.api.conftest import refusal, submit
from tests.jobs.fakes import World, raising


def run(world, client, job):
    world.worker.work_on(job["id"])
    return client.get(job["url"]).json()


def test_a_submitted_job_calls_a_worker_and_ends_as_a_receipt(
    operator, monkeypatch, django_capture_on_commit_callbacks
):
    world = World()
    world.plan_tables(tables=2, chunks=3)
    monkeypatch.setattr("lightning_web.jobs.scheduler.tasks.call_worker", world.calls.append)
    with django_capture_on_commit_callbacks(execute=True):
        response = submit(operator, name="Nightly")
    assert (response.status_code, response.json()["state"], world.calls) == (
        201,
        "queued",
        [response.json()["id"]],
    )
    job = run(world, operator, response.json())
    assert (job["state"], job["rows_imported"], job["created_by"], job["error"]) == (
        "succeeded",
        6,
        "operator",
        None,
    )
    table = job["tables"][1]
    assert (table["name"], table["state"], table["rows_imported"]) == ("shop.t1", "done", 3)
    assert [(phase["name"], phase["steps_done"]) for phase in table["phases"]] == [("load", 3), ("verify", 1)]
    assert operator.get(f"{job['url']}tables/?page_size=1&page=2").json()["results"] == [table]


def test_a_failed_job_has_a_structured_error_and_an_event(operator):
    world = World({"plan": raising(BadValueError("Bad.", at="t.csv, line 2", fix="Mend it."))})
    job = run(world, operator, submit(operator).json())
    assert (job["error"]["place"], job["error"]["message"]) == (
        "t.csv, line 2",
        "t.csv, line 2: Bad. Mend it.",
    )
    events = operator.get(f"{job['url']}events/?level=error").json()["results"]
    assert [event["message"] for event in events] == [job["error"]["message"]]
    assert operator.get("/api/v1/jobs/?state=failed").json()["count"] == 1
    assert operator.get("/api/v1/jobs/?state=running").json()["count"] == 0


@pytest.mark.parametrize(
    "settings", ['[mydumper.csv]\nseparator = ";"', {"mydumper": {"csv": {"separator": ";"}}}]
)
def test_settings_are_json_or_toml(operator, settings):
    assert submit(operator, settings=settings).json()["settings"]["mydumper"]["csv"] == {"separator": ";"}


def test_connections_and_storages_go_by_id_too(operator):
    job = submit(
        operator, connection=Connection.objects.get().pk, storage=str(Storage.objects.get().pk)
    ).json()
    assert (job["connection"], job["storage"]) == ("prod", "dumps")


def test_a_job_overrides_the_config_that_it_names(operator):
    config = {"name": "nightly", "connection": "prod", "storage": "dumps", "path": "orders"}
    saved = operator.post(
        "/api/v1/configs/", config | {"settings": '[mydumper.csv]\nheader = false\nnull = "-"'}
    )
    assert saved.status_code == 201
    job = operator.post(
        "/api/v1/jobs/", {"config": "nightly", "settings": {"mydumper": {"csv": {"null": "?"}}}}
    ).json()
    assert (job["name"], job["path"]) == ("nightly", "orders")
    assert job["settings"]["mydumper"]["csv"] == {"header": False, "null": ["?"]}
    assert "exists already" in refusal(operator.post("/api/v1/configs/", config))[1]
    assert (
        operator.patch("/api/v1/configs/nightly/", {"path": ""}).json()["settings"]
        == saved.json()["settings"]
    )


def test_actions_apply_only_in_their_states(operator):
    url = submit(operator).json()["url"]
    assert refusal(operator.post(f"{url}resume/"))[0] == 409
    states = [operator.post(f"{url}{action}/").json()["state"] for action in ("pause", "resume", "cancel")]
    assert states == ["paused", "queued", "cancelled"]
    assert refusal(operator.post(f"{url}pause/")) == (
        409,
        "The job cannot be paused: its state is 'cancelled'.",
    )


def test_a_resumed_job_takes_the_connections_new_password_but_not_to_another_host(operator, admin):
    url = submit(operator).json()["url"]
    for change in {"password": "mended"}, {"host": "localhost", "password": "of another host"}:
        operator.post(f"{url}pause/")
        assert admin.patch("/api/v1/connections/prod/", change).status_code == 200
        operator.post(f"{url}resume/")
        target = ImportJob.objects.get().document()["tidb"]
        assert (target["host"], target["password"]) == ("127.0.0.1", "mended")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"connection": "prdo"}, "Choose from: prod."),
        ({"connection": 10**30}, "Choose from: prod."),
        ({"connection": None}, "Choose a connection."),
        ({"setings": {}}, "Did you mean settings?"),
        ({"settings": 3}, "Send an object"),
        ({"settings": "a = "}, "not valid TOML"),
        ({"settings": {"mydumper": 3}}, "must be a table"),
        ({"settings": {"mydumper": {"csv": {"seperator": ";"}}}}, "Did you mean mydumper.csv.separator?"),
        ({"path": "missing"}, "no such folder"),
        ({"path": "x" * 4000}, "no such folder"),
    ],
)
def test_a_wrong_submission_says_what_to_change(operator, changes, expected):
    status, message = refusal(submit(operator, **changes))
    assert status == 400
    assert expected in message
    assert not ImportJob.objects.exists()


def test_every_refusal_has_the_same_shape(operator):
    assert refusal(operator.get("/api/v1/jobs/99/"))[0] == 404
    assert "end with a slash" in refusal(operator.post("/api/v1/jobs"))[1]
    assert refusal(operator.delete("/api/v1/jobs/"))[0] == 405
    assert refusal(operator.post("/api/v1/jobs/", "{", content_type="application/json"))[0] == 400
    assert refusal(operator.post("/api/v1/jobs/", []))[0] == 400
    assert refusal(operator.post("/api/v1/jobs/", {"a": "b"}, format="multipart"))[0] == 415
    assert refusal(submit(operator, settings="#" * 3 * 2**20))[0] == 413


def test_the_job_list_takes_a_fixed_number_of_queries(operator, django_assert_num_queries):
    for _ in range(5):
        submit(operator)
    with django_assert_num_queries(3):
        assert operator.get("/api/v1/jobs/").json()["count"] == 5


def test_the_openapi_document_is_valid_and_complete(operator, capsys):
    schema = operator.get("/api/v1/schema/").json()
    validate_schema(schema)
    assert schema["paths"]["/api/v1/jobs/"]["post"]["responses"].keys() == {"200", "201", "4XX"}
    assert capsys.readouterr().err == ""
