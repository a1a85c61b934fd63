import csv
import io

import pytest

from lightning_web.jobs.models import AuditEntry
from tests.api.conftest import load, refusal

COLUMNS = (
    "id INT PRIMARY KEY, name VARCHAR(20), price DECIMAL(6,2), code VARBINARY(8), UNIQUE KEY by_code (code)"
)


@pytest.fixture
def merge(loader, database):
    def merge(*files, columns=COLUMNS, suffix="csv"):
        named = {f"{database}.t.{number}.{suffix}": text.encode() for number, text in enumerate(files)}
        named[f"{database}.t-schema.sql"] = f"CREATE TABLE t ({columns})".encode()
        return load(loader, named, {"conflict": {"strategy": "replace"}})["url"] + "conflicts/"

    return merge


@pytest.fixture
def rows(sql_target, database):
    return lambda columns: [
        tuple(map(str, row)) for row in sql_target.query(f"SELECT {columns} FROM {database}.t ORDER BY id")
    ]


@pytest.fixture
def conflicts(merge):
    header = "id,name,price,code\n"
    return merge(f"{header}1,=old,1.005,0x00\n2,b,2,b\n", f"{header}1,new,3.999,a\n22,é,2,b\n")


def test_the_error_tables_name_a_job_as_tasks_does(loader, conflicts, sql_target, database):
    job_id = loader.get(conflicts.removesuffix("conflicts/")).json()["id"]
    records = "SELECT DISTINCT task_id FROM lightning_task_info.conflict_records_v2 WHERE table_name = "
    assert sql_target.query(f"{records}'`{database}`.`t`'") == [
        (loader.get(f"/tasks/{job_id}").json()["id"],)
    ]


def keep_other(client, conflicts, number=0):
    return client.post(f"{conflicts}{client.get(conflicts).json()['results'][number]['id']}/keep-other/")


def test_conflicts_are_filtered_and_marked(loader, conflicts, database):
    def found(**query):
        return [each["index_name"] for each in loader.get(conflicts, query).json()["results"]]

    assert found(table=f"{database}.t") == found(file=f"{database}.t.1.csv") == ["PRIMARY", "by_code"]
    assert found(key="1") == ["PRIMARY"]
    assert found(table="nothing") == []
    assert loader.get(conflicts).json()["results"][1]["differing"] == ["id", "name"]
    assert loader.post(f"{conflicts}review/", {"matching": {"index": "by_code"}}).json() == {"count": 1}
    assert found(reviewed="false") == ["PRIMARY"]


def test_the_other_row_is_kept_and_can_be_put_back(loader, conflicts, rows):
    assert keep_other(loader, conflicts).json()["is_reversed"]
    assert rows("id, name, price, code")[0] == ("1", "=old", "1.01", "b'0x00'")
    assert not keep_other(loader, conflicts).json()["is_reversed"]
    assert keep_other(loader, conflicts, 1).status_code == 200
    assert rows("id, name, price") == [("1", "new", "4.00"), ("2", "b", "2.00")]
    assert AuditEntry.objects.filter(actor="loader", action="keep other row").count() == 3


@pytest.mark.parametrize(
    "change", ["UPDATE {} SET name = 'NEW'", "UPDATE {} SET price = NULL", "DELETE FROM {}"]
)
def test_a_row_that_has_changed_since_is_left_alone(loader, conflicts, rows, sql_target, database, change):
    sql_target.query(change.format(f"{database}.t"))
    before = rows("*")
    assert keep_other(loader, conflicts).json()["error"]["code"] == "target_changed"
    assert rows("*") == before


def test_a_row_whose_other_key_is_taken_is_not_put_back(loader, conflicts, rows, sql_target, database):
    sql_target.query(f"INSERT INTO {database}.t (id) VALUES (2)")
    before = rows("*")
    assert "Duplicate" in refusal(keep_other(loader, conflicts, 1))[1]
    assert rows("*") == before


def test_each_row_keeps_the_time_zone_of_its_file(loader, merge, rows):
    dump = "SET TIME_ZONE='{}';\nINSERT INTO t VALUES (1,'1970-01-02 00:00:00');"
    columns = "id INT PRIMARY KEY, at TIMESTAMP NULL"
    conflicts = merge(dump.format("+02:00"), dump.format("-01:00"), columns=columns, suffix="sql")
    assert keep_other(loader, conflicts).status_code == 200
    assert rows("UNIX_TIMESTAMP(at)") == [(str(22 * 3600),)]


def test_a_value_that_a_record_cannot_hold_exactly_is_refused(loader, merge):
    conflicts = merge("id,b\n1,A\n", "id,b\n1,B\n", columns="id INT PRIMARY KEY, b BIT(8)")
    assert "with certainty" in refusal(keep_other(loader, conflicts))[1]


def test_an_export_keeps_text_from_becoming_a_formula(loader, database):
    source = {"target-table": f"{database}.t", "target-definition": "CREATE TABLE t (n INT)"}
    job = load(loader, {"@a.csv": b"n\n=1+1\n"}, {"mydumper": source, "lightning": {"max-error": 1}})
    text = loader.get(f"{job['url']}rejects/export/").getvalue().decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(text))
    assert (row["file"], row["line"], row["value"]) == ("'@a.csv", "2", "'=1+1")


def test_conflicts_are_exported_with_both_rows(loader, conflicts):
    text = loader.get(f"{conflicts}export/").getvalue().decode("utf-8-sig")
    first, second = csv.DictReader(io.StringIO(text))
    assert '"name": "=old"' in first["lost_values"]
    assert '"name": "é"' in second["kept_values"]


def test_lightnings_own_records_are_read_under_an_older_name(loader, sql_target, database):
    address = f"/api/v1/connections/prod/lightning-conflicts/?schema={database}"
    assert loader.get(address).json()["sources"] == []
    sql_target.query(
        f"CREATE DATABASE {database}; CREATE TABLE {database}.conflict_records (task_id BIGINT, "
        "create_time DATETIME(6), table_name TEXT, path TEXT, `offset` BIGINT, error TEXT, row_data TEXT); "
        f"INSERT INTO {database}.conflict_records VALUES (7, NOW(), '`a`.`b`', 'f.csv', 12, 'twice', '(1)')"
    )
    [record] = loader.get(f"{address}&table=a.b").json()["records"]
    assert (record["task_id"], record["offset"], record["row_data"]) == ("7", "12", "(1)")
    assert loader.get(f"{address}&table=other").json()["records"] == []


def test_a_view_cannot_pass_for_lightnings_records(loader, sql_target, database):
    sql_target.query(
        f"CREATE DATABASE {database}; CREATE VIEW {database}.conflict_records AS "
        "SELECT 1 task_id, NOW() create_time, 't' table_name, CURRENT_USER() row_data"
    )
    found = loader.get(f"/api/v1/connections/prod/lightning-conflicts/?schema={database}").json()
    assert (found["sources"], found["records"]) == ([], [])
