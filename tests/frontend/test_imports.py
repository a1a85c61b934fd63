import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from frontend.forms.imports import draft_like
from importer.config import parse_toml
from lightning_web.jobs.documents import flatten
from lightning_web.jobs.models import ImportConfig, ImportJob
from lightning_web.jobs.services.drafts import Draft
from lightning_web.jobs.services.submissions import submit_draft
from tests.frontend.support import errors_of, fields_of, text_of

FROM_THE_REGISTRY = {"mydumper.data-source-dir", "mydumper.confine-to"} | {
    f"tidb.{key}" for key in ("host", "port", "status-port", "user", "password")
}
MANY_SETTINGS = {
    "mode": "physical",
    "separator": "Tab",
    "quote": "None",
    "header": "Data",
    "null": '""',
    "toml": '[mydumper]\nfilter = ["shop.*"]\n[[routes]]\nschema-pattern = "a"\ntarget-schema = "b"',
}


@pytest.fixture
def submit(operator, connection, storage):
    usual = {"connection": connection.pk, "storage": storage.pk, "path": "shop", "mode": "logical"}
    return lambda client=operator, button="start", **changes: client.post(
        "/jobs/draft/", usual | {button: ""} | changes
    )


def stated():
    """What the newest job's user has stated."""
    settings = flatten(ImportJob.objects.first().masked_settings)
    return {key: value for key, value in settings.items() if key not in FROM_THE_REGISTRY}


def send_untouched(client, url, **changes):
    return client.post("/jobs/draft/", fields_of(client.get(url)) | {"start": ""} | changes)


def test_an_untouched_form_states_no_setting_that_it_did_not_propose(operator, storage):
    response = send_untouched(operator, f"/jobs/draft/?storage={storage.pk}&path=shop")
    assert response.url == f"/jobs/{ImportJob.objects.get().pk}/"
    assert stated() == {}


def test_fields_and_toml_are_merged(submit):
    submit(**MANY_SETTINGS)
    assert stated() == {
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
        ({"connection": ""}, "connection", "Choose a connection"),
        ({"routes": "a.b"}, "routes", "no route"),
        ({"max_error": "some"}, "max_error", ""),
        ({"target_table": "orders"}, "target_table", "Name the database too"),
        ({"toml": "separator: ,"}, "toml", "not valid TOML"),
        ({"toml": "mydumper = 3"}, "toml", "must be a table"),
        ({"toml": "mydumper.csv.seperator = ';'"}, "toml", "Did you mean “Separator”"),
    ],
)
def test_an_error_stands_beside_its_field(submit, changes, field, words):
    errors = errors_of(submit(**changes))
    assert errors.keys() == {field}
    assert words in errors[field]
    assert not ImportJob.objects.exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"storage": ""}, "Choose a storage"),
        ({"path": "absent"}, "no such folder"),
        ({"path": "../elsewhere"}, "leads out of the storage"),
        ({"shown": "{"}, "page is damaged"),
        ({"toml": "tidb.host = 'elsewhere'"}, "the source decide them: tidb.host"),
        ({"toml": "mydumper.data-source-dir = '/'"}, "decide them: mydumper.data-source-dir"),
        ({"toml": "tikv-importer.backend = 'local'"}, "fields said about tikv-importer.backend"),
        ({"toml": "mydumper.csv.separator = ';'", "separator": "Tab"}, "said about mydumper.csv.separator"),
    ],
)
def test_nothing_starts_other_than_as_it_was_shown(submit, changes, words):
    assert words in text_of(submit(**changes))
    assert not ImportJob.objects.exists()


def test_downloaded_settings_paste_back_in(submit, operator):
    submit(**MANY_SETTINGS, strategy="Keep the later row", threshold="unlimited", max_error="1,000")
    original = ImportJob.objects.get()
    of_the_job = operator.get(f"/jobs/{original.pk}/settings/").text
    clone = fields_of(operator.get(f"/jobs/{original.pk}/clone/"))
    of_the_form = operator.post("/jobs/draft/", clone | {"download": ""}).text
    for toml in of_the_job, of_the_form:
        operator.post("/jobs/draft/", fields_of(submit(button="preview", toml=toml)) | {"start": ""})
    assert [job.masked_settings for job in ImportJob.objects.all()] == [original.masked_settings] * 3


def test_a_passed_check_leads_to_the_same_import(submit, operator):
    submit(button="check", separator="Pipe")
    check = ImportJob.objects.get()
    operator.post(f"/jobs/{check.pk}/start/")
    assert check.check_only
    assert stated() == {"mydumper.csv.separator": "|"}


def test_an_administrator_may_name_a_folder_on_the_server(submit, admin, tmp_path):
    submit(admin, storage="", path=str(tmp_path))
    assert ImportJob.objects.get().source == str(tmp_path)


def test_what_was_not_granted_cannot_be_chosen(submit, stranger):
    submit(stranger)
    submit(stranger, "save", name="mine")
    assert not ImportJob.objects.exists()
    assert not ImportConfig.objects.exists()


def test_a_clone_has_the_same_settings(submit, operator):
    submit(**MANY_SETTINGS)
    original = ImportJob.objects.get()
    send_untouched(operator, f"/jobs/{original.pk}/clone/")
    assert [job.masked_settings for job in ImportJob.objects.all()] == [original.masked_settings] * 2


def test_a_clone_finds_its_schemas_in_the_same_bucket(operator, connection, storage):
    storage.set_uri("s3://bucket/dumps/?access-key=id&secret-access-key=hush")
    storage.save()
    settings = "mydumper.schema-source-dir = 'my schemas'"
    original = submit_draft(operator.user, Draft(connection=connection, storage=storage, settings=settings))
    assert original.settings.mydumper.schema_source_dir.startswith("s3://bucket/dumps/my%20schemas?")
    draft, _ = draft_like(original)
    assert draft.resolve(operator.user) == original.settings


def test_a_value_that_no_field_offers_is_cloned_into_the_toml(submit, operator):
    submit(toml="mydumper.csv.separator = '|+|'")
    form = operator.get(f"/jobs/{ImportJob.objects.get().pk}/clone/").context["form"]
    assert flatten(parse_toml(form["toml"].value())) == {"mydumper.csv.separator": "|+|"}


def test_a_config_is_saved_edited_used_and_deleted(submit, operator):
    assert errors_of(submit(button="save")) == {"name": "Give the config a name."}
    submit(button="save", name="nightly", separator="Pipe")
    assert "exists already" in errors_of(submit(button="save", name="nightly"))["name"]
    assert not ImportJob.objects.exists()

    url = f"/configs/{ImportConfig.objects.get().pk}/"
    operator.post(url, fields_of(operator.get(url)) | {"header": "Data", "schedule": "30 2 * * *"})
    assert ImportConfig.objects.get().next_run_at
    send_untouched(operator, f"{url}use/")
    assert stated() == {"mydumper.csv.separator": "|", "mydumper.csv.header": False}

    assert "Delete the config “nightly”?" in text_of(operator.get(f"{url}delete/"))
    operator.post(f"{url}delete/")
    assert not ImportConfig.objects.exists()


def test_a_configs_settings_serve_a_new_upload(submit, operator):
    submit(button="save", name="monthly", separator="Pipe")
    url = operator.post("/uploads/", {"files": SimpleUploadedFile("a.b.csv", b"id|n\n1|2\n")}).url
    send_untouched(operator, f"{url}&config={ImportConfig.objects.get().pk}")
    assert ImportJob.objects.get().upload
    assert stated()["mydumper.csv.separator"] == "|"
