import pytest
from django import db
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.utils import CaptureQueriesContext

from lightning_web.jobs.models import AuditEntry, ConflictRecord, ImportJob
from lightning_web.jobs.services import reviews
from tests.frontend.support import add_losses, text_of, update


@pytest.fixture
def table(job):
    update(job, state="succeeded_with_rejects")
    return add_losses(job, 30)


def reviewed():
    return list(ConflictRecord.objects.filter(reviewed=True).values_list("number", flat=True))


def test_both_rows_stand_side_by_side_with_their_differences_marked(operator, job, table):
    shown = text_of(operator.get(f"/jobs/{job.pk}/conflicts/?key=x29"))
    assert "Kept x.2.csv , line 7 Dropped x.1.csv , line 3 id 29 29 note differs x NULL" in shown
    assert shown.count("Kept") == 1


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("", 25),
        ("page=2", 5),
        ("table=shop.t0&index=PRIMARY&file=x.1.csv", 25),
        ("index=other", 0),
        ("page=x", 25),
    ],
)
def test_conflicts_are_filtered_and_paged_by_the_url(operator, job, table, query, count):
    assert operator.get(f"/jobs/{job.pk}/conflicts/?{query}").text.count('class="sheet entry"') == count


def test_conflicts_are_marked_singly_by_ticks_or_by_the_filter(operator, job, table):
    url, ids = f"/jobs/{job.pk}/conflicts/mark/", [each.pk for each in table.conflict_records.all()]
    operator.post(url)
    assert reviewed() == []
    operator.post(url, {"review": ids[0], "ticked": ids[9]})
    operator.post(url, {"ticked": ids[1:3]})
    operator.post(url, {"reopen": ids[1]})
    assert operator.post(f"{url}?key=x29", {"all": ""}).url.endswith("/conflicts/?key=x29")
    assert reviewed() == [0, 2, 29]
    assert len(operator.get(f"/jobs/{job.pk}/conflicts/export/?state=reviewed").getvalue().splitlines()) == 4


def test_the_other_row_is_kept_once_and_only_if_the_target_is_unchanged(
    live_connection, operator, job, table, mariadb, database
):
    job.tables.update(database=database)
    mariadb.query(f"CREATE DATABASE {database}; CREATE TABLE {database}.t0 (id INT PRIMARY KEY, note TEXT)")
    mariadb.query(f"INSERT INTO {database}.t0 VALUES (0, 'x'), (1, 'changed')")
    first, second = (f"/jobs/{job.pk}/conflicts/{each.pk}/" for each in table.conflict_records.all()[:2])
    for _ in range(2):
        operator.post(first, {"was_reversed": "False"})
    assert "notice bad" in operator.post(second, {"was_reversed": "False"}).text
    assert mariadb.query(f"SELECT note FROM {database}.t0 ORDER BY id") == [(None,), ("changed",)]
    assert AuditEntry.objects.filter(action="keep other row").count() == 1


def test_lightnings_own_records_are_shown(operator, live_connection, mariadb, database):
    url = f"/lightning-conflicts/?connection={live_connection.pk}&schema={database}"
    assert "No records on staging" in text_of(operator.get(url))
    mariadb.query(
        f"CREATE DATABASE {database}; CREATE TABLE {database}.conflict_records "
        "AS SELECT 1 task_id, NOW() create_time,"
        "'`shop`.`t`' table_name, 'shop.t.csv' path, 40 `offset`, 'Duplicate entry' error, '(1,2)' row_data"
    )
    text = text_of(operator.get(url))
    assert "shop.t.csv, offset 40 Duplicate entry (1,2)" in text
    assert "lines in those of a job here" in text


def test_only_the_rows_that_were_edited_are_imported_again(operator, job, table):
    url, rows = f"/jobs/{job.pk}/tables/0/reimport/", list(table.rejected_rows.all())
    assert "changed no row" in text_of(operator.post(url, {f"row-{rows[0].pk}": "0,x"}))
    operator.post(url, {f"row-{rows[0].pk}": "0,x", f"row-{rows[1].pk}": "1,mended"})
    [file] = ImportJob.objects.first().upload.folder.iterdir()
    assert file.read_text() == "id,note\n1,mended\n"
    assert "Sent again: queued" in text_of(operator.get(f"/jobs/{job.pk}/rejects/?state=sent"))


def test_a_row_whose_repair_was_cancelled_is_to_be_repaired_again(operator, job, table):
    def listed(state):
        return operator.get(f"/jobs/{job.pk}/rejects/", {"state": state}).context["page"].paginator.count

    operator.post(f"/jobs/{job.pk}/tables/0/reimport/", {f"row-{table.rejected_rows.first().pk}": "0,mended"})
    assert (listed("open"), listed("sent")) == (29, 1)
    update(ImportJob.objects.first(), state="cancelled")
    assert (listed("open"), listed("sent")) == (30, 0)


def test_rejects_are_those_of_the_table_with_exactly_that_name(operator, job, table):
    other = add_losses(job, 1)
    job.tables.filter(pk=other.pk).update(database="a.b", table="café")
    for name, found in ("a.b.café", other), ("a.b.cafe", None):
        assert operator.get(f"/jobs/{job.pk}/rejects/", {"table": name}).context["table"] == found


def test_a_name_of_many_dots_finds_no_table(job, table):
    assert not reviews.tables_named(job, "." * 4000)


def test_rejects_are_downloaded_and_uploaded_repaired(operator, job, table):
    content = operator.get(f"/jobs/{job.pk}/tables/0/rejects/").getvalue()
    assert content.startswith(b"id,note\n0,x\n1,x\n")
    operator.post(f"/jobs/{job.pk}/tables/0/reimport/", {"files": SimpleUploadedFile("mended.csv", content)})
    assert not table.rejected_rows.filter(reimport=None).exists()


@pytest.mark.parametrize(
    "url", ["/jobs/{}/conflicts/", "/jobs/{}/rejects/", "/jobs/{}/", "/audit/", "/lightning-conflicts/"]
)
def test_a_page_takes_as_many_queries_for_many_records_as_for_one(admin, job, url):
    counts = []
    for count in 1, 60:
        job.tables.all().delete()
        job.checkpoints.all().delete()
        for _ in range(min(count, 5)):
            add_losses(job, count)
        AuditEntry.objects.bulk_create(AuditEntry(object_kind="job", object_id=n) for n in range(count))
        with CaptureQueriesContext(db.connection) as queries:
            assert admin.get(url.format(job.pk)).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]
