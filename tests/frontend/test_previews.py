"""New import with real files and a real target."""

import html
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from frontend.signposts import with_fields
from lightning_web.jobs.models import ImportJob, Upload
from tests.frontend.support import errors_of, fields_of, text_of


@pytest.fixture
def preview(operator, storage, live_connection, tmp_path):
    def write_and_open(files):
        for name, content in files.items():
            (tmp_path / "shop" / name).write_text(content)
        return operator.get(f"/jobs/draft/?storage={storage.pk}&path=shop")

    return write_and_open


@pytest.fixture
def send(operator):
    return lambda page, **changes: operator.post("/jobs/draft/", fields_of(page) | changes)


def source_settings():
    return ImportJob.objects.get().masked_settings["mydumper"]


def test_a_dumpling_folder_takes_three_clicks(operator, live_connection, send, tmp_path):
    (tmp_path / "shop/shop.t-schema.sql").write_text("CREATE TABLE t (id INT, note TEXT);")
    (tmp_path / "shop/shop.t.000000000.csv").write_text('"id","note"\n1,"a \\"b\\""\n2,\\N\n')
    chooser = operator.get(re.search(r'href="([^"]+)">New import', operator.get("/").text)[1])
    page = operator.get(html.unescape(re.search(r'href="([^"]+)" aria-label="Choose shop"', chooser.text)[1]))
    assert '1 a "b" 3 2 NULL' in text_of(page)
    assert "Logical mode is recommended" in text_of(page)
    send(page, start="")
    assert source_settings()["csv"] == {"separator": ",", "header": True, "backslash-escape": True}


def test_files_are_shown_with_their_fates_as_rules_change(preview, send):
    page = preview({"a.t.csv": "id\n1\n", "b.t.csv": "id\n2\n", "stray.csv": "id\n3\n"})
    assert "stray.csv Nowhere" in text_of(page)
    shown = text_of(send(page, filter="a.*", target_database="c"))
    assert "a.t.csv c.t" in shown
    assert "b.t.csv Left out" in shown


def test_dates_that_allow_two_readings_need_an_answer(preview, send):
    page = preview({"shop.t.csv": "id,day\n1,03/04/2024\n"})
    assert "more than one way" in errors_of(send(page, start=""))["date_order"]
    page = send(page, date_order="Month, day, year")
    assert "03/04/2024 → 2024-03-04" in text_of(page)
    send(page, start="")
    assert source_settings()["csv"]["date-order"] == "mdy"
    assert "`day` DATE" in source_settings()["target-definition"]


def test_a_proposed_table_follows_the_format_and_is_seen_before_it_is_made(preview, send):
    page = send(preview({"shop.t.csv": "id,note\n1,a\n"}), header="Data", start="")
    assert "Nothing has started" in text_of(page)
    assert "note" not in fields_of(page)["definition"]


def test_fields_are_mapped_to_columns(preview, send):
    schema = "CREATE TABLE t (id INT NOT NULL, note TEXT);"
    page = preview({"shop.t.csv": "No,Junk,note\n1,x,a\n", "shop.t-schema.sql": schema})
    assert "Not ready" in text_of(page)
    page = send(page, **{"column-0": "id", "column-1": "", "column-2": "note"})
    assert "Not ready" not in text_of(page)
    send(page, start="")
    assert source_settings()["columns"] == [{"table": "shop.t", "rename": {"No": "id"}, "skip": ["Junk"]}]


def test_a_preset_fills_the_format(preview, send):
    fields = fields_of(send(preview({"shop.t.csv": "id\n1\n"}), preset="excel-europe"))
    assert (fields["separator"], fields["encoding"], fields["null"]) == ("Semicolon", "windows-1252", '""')


def test_rows_are_shown_even_if_the_target_does_not_answer(operator, storage, tmp_path):
    (tmp_path / "shop/shop.t.csv").write_text("id,note\n1,hello\n")
    page = operator.get(f"/jobs/draft/?storage={storage.pk}&path=shop")
    assert "Not ready" in text_of(page)
    assert "hello" in text_of(page)
    assert "Not connected" in text_of(operator.post("/jobs/draft/", fields_of(page) | {"test": ""}))


def test_files_arrive_by_a_plain_form_or_one_by_one(operator):
    response = operator.post("/uploads/", {"files": [SimpleUploadedFile("a.csv", b"1\n")]})
    assert response.url == f"/jobs/draft/?upload={Upload.objects.get().pk}"
    url = operator.post("/uploads/", {"scripted": ""}).json()["put"]
    assert "cannot name a file" in operator.put(f"{url}?name=../b.csv", b"2\n").json()["refusal"]
    operator.put(f"{url}?name=b.csv", b"2\n")
    assert [file.read_bytes() for each in Upload.objects.all() for file in each.folder.iterdir()] == [
        b"2\n",
        b"1\n",
    ]


@pytest.mark.parametrize(
    ("message", "links"),
    [
        ("Set mydumper.csv.null = 'N/A'.", ["/form#id_null"]),
        ("State date-order, or decimal-mark.", ["/form#id_date_order", "/form#id_decimal_mark"]),
        ("Add it to lightning.skip-checks.", ["/form#id_toml"]),
        ("Raise conflict.threshold.", ["#id_threshold"]),
        ("<b>my-date-order.csv</b> has null in a filter.", []),
    ],
)
def test_a_key_in_a_message_leads_to_its_field(message, links):
    shown = with_fields(message, "/form")
    assert re.findall(r'href="([^"]+)"', shown) == links
    assert "<b>" not in shown


def test_no_proposal_bends_rows_that_fit_their_table(operator, storage, preview, send, tmp_path):
    (tmp_path / "shop/shop.t.csv").write_bytes(
        b'id,zip,photo\n1,"10115","\xff\xd8"\n2,"20095",\\N\n3,"",\\N\n'
    )
    send(preview({"shop.t-schema.sql": "CREATE TABLE t (id INT, zip TEXT, photo BLOB);"}), start="")
    assert source_settings()["data-character-set"] == "binary"
    assert source_settings()["csv"]["null"] == ["\\N"]


def test_ticked_tables_outlast_an_error_elsewhere_in_the_form(preview, send):
    page = preview({"all.sql": "USE shop;\nCREATE TABLE a (id INT);\nCREATE TABLE b (id INT);\n"})
    refused = send(page, routes="nonsense", **{"table-1": "on"})
    carried = dict(re.findall(r'type="hidden" name="(table-\d+)" value="(\w+)"', refused.text))
    send(refused, routes="", start="", **carried)
    assert source_settings()["filter"] == ["shop.b"]
