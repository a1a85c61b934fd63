import pytest

from importer.config import parse_toml
from lightning_web.jobs.documents import flatten
from lightning_web.jobs.models import ImportConfig, ImportJob
from tests.frontend.support import errors_of, text_of

FROM_THE_REGISTRY = {"mydumper.data-source-dir", "mydumper.confine-to"} | {
    f"tidb.{key}" for key in ("host", "port", "user", "password")
}
MANY_SETTINGS = {
    "mode": "physical",
    "check_only": "on",
    "separator": "Tab",
    "quote": "None",
    "header": "Data",
    "null": "An empty field",
    "toml": '[mydumper]\nfilter = ["shop.*"]\n[[routes]]\nschema-pattern = "a"\ntarget-schema = "b"',
}


@pytest.fixture
def submit(operator, connection, storage):
    usual = {"connection": connection.pk, "storage": storage.pk, "path": "shop", "mode": "logical"}
    return lambda client=operator, **changes: client.post("/jobs/new/", usual | changes)


def stated():
    """What the newest job's user has stated."""
    settings = flatten(ImportJob.objects.first().masked_settings)
    return {key: value for key, value in settings.items() if key not in FROM_THE_REGISTRY}


def send_untouched(client, url, **changes):
    form = client.get(url).context["form"]
    return client.post(url, {field.name: field.value() for field in form if field.value()} | changes)


def test_an_untouched_form_states_no_setting(operator):
    response = send_untouched(operator, "/jobs/new/")
    assert response.url == f"/jobs/{ImportJob.objects.get().pk}/"
    assert stated() == {}


def test_fields_and_toml_are_merged(submit):
    submit(**MANY_SETTINGS)
    assert stated() == {
        "lightning.check-only": True,
        "mydumper.csv.separator": "\t",
        "mydumper.csv.delimiter": "",
        "mydumper.csv.header": False,
        "mydumper.csv.null": [""],
        "mydumper.filter": ["shop.*"],
        "routes": [{"schema-pattern": "a", "target-schema": "b"}],
        "tikv-importer.backend": "local",
    }


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"connection": ""}, "connection", "required"),
        ({"storage": ""}, "storage", "required"),
        ({"path": "absent"}, "path", "no such folder"),
        ({"path": "../elsewhere"}, "path", "leads out of the storage"),
        ({"target_table": "orders"}, "target_table", "Name the database too"),
        ({"toml": "separator: ,"}, "toml", "not valid TOML"),
        ({"toml": "mydumper = 3"}, "toml", "must be a table"),
        ({"toml": "mydumper.csv.seperator = ';'"}, "toml", "Did you mean mydumper.csv.separator"),
        ({"toml": "tidb.host = '127.0.0.1'"}, "toml", "cannot set tidb.host"),
        ({"toml": "tikv-importer.backend = 'local'"}, "mode", "other mode"),
        ({"toml": "mydumper.csv.separator = ';'", "separator": "Tab"}, "separator", "only once"),
        ({"toml": "mydumper.data-source-dir = 'other'"}, "path", "only once"),
    ],
)
def test_an_error_stands_beside_its_field(submit, changes, field, words):
    errors = errors_of(submit(**changes))
    assert errors.keys() == {field}
    assert words in errors[field]
    assert not ImportJob.objects.exists()


def test_an_administrator_may_name_a_folder_on_the_server(submit, admin, tmp_path):
    submit(admin, storage="", path=str(tmp_path))
    assert ImportJob.objects.get().source == str(tmp_path)


def test_what_was_not_granted_cannot_be_chosen(submit, stranger):
    submit(stranger)
    submit(stranger, save="", name="mine")
    assert not ImportJob.objects.exists()
    assert not ImportConfig.objects.exists()


def test_a_clone_has_the_same_settings(submit, operator):
    submit(**MANY_SETTINGS)
    original = ImportJob.objects.get()
    send_untouched(operator, f"/jobs/{original.pk}/clone/")
    assert [job.masked_settings for job in ImportJob.objects.all()] == [original.masked_settings] * 2


def test_a_value_that_no_field_offers_is_cloned_into_the_toml(submit, operator):
    submit(toml="mydumper.csv.separator = '|+|'")
    form = operator.get(f"/jobs/{ImportJob.objects.get().pk}/clone/").context["form"]
    assert flatten(parse_toml(form["toml"].value())) == {"mydumper.csv.separator": "|+|"}


def test_a_config_is_saved_edited_used_and_deleted(submit, operator):
    assert errors_of(submit(save="")) == {"name": "Give the config a name."}
    submit(save="", name="nightly", separator="Pipe")
    assert "exists already" in errors_of(submit(save="", name="nightly"))["name"]
    assert not ImportJob.objects.exists()

    url = f"/configs/{ImportConfig.objects.get().pk}/"
    send_untouched(operator, url, header="Data")
    send_untouched(operator, f"{url}use/")
    assert stated() == {"mydumper.csv.separator": "|", "mydumper.csv.header": False}

    assert "Delete the config “nightly”?" in text_of(operator.get(f"{url}delete/"))
    operator.post(f"{url}delete/")
    assert not ImportConfig.objects.exists()
