"""Whole imports through the pages alone. Every page on the way must pass axe."""

import gzip
import re
from dataclasses import replace
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from tests.browser.visitor import PASSWORD, PATIENCE_MS

SALES = 300
TYPOS = {40: ("17.08.2024", "17.O8.2024"), 150: (",50", ",5O"), 222: ("17.08.2024", "31.02.2024")}
DUMPED_ROWS = {"customers": 50, "products": 20, "orders": 30_000, "sessions": 5, "audit_log": 5}


@pytest.fixture
def one_database_user(mariadb, database):
    user = replace(mariadb, user=database, password="only-this-one")
    mariadb.query(
        f"CREATE DATABASE {database}; GRANT ALL ON {database}.* TO {database} IDENTIFIED BY '{user.password}'"
    )
    yield user
    mariadb.query(f"DROP USER {database}")


def write_sales(path):
    rows = [f"{n};Müller & Söhne {n} €;17.08.2024;1.{n:03},50" for n in range(1, SALES + 1)]
    for index, (right, wrong) in TYPOS.items():
        rows[index] = rows[index].replace(right, wrong)
    lines = ["Umsätze im 3. Quartal", "Nr;Kunde;Datum;Betrag", *rows, ""]
    path.write_bytes("\r\n".join(lines).encode("cp1252"))


def test_a_spreadsheet_is_uploaded_created_and_repaired(
    visit, mariadb, database, one_database_user, tmp_path
):
    write_sales(sales := tmp_path / "Q3 final (2).csv")
    admin = visit()
    admin.add_connection("finance", one_database_user)
    admin.page.goto("/users/new/")
    admin.fill({"Username": "analyst", "Password": PASSWORD, "finance": True})
    admin.press("Save")

    analyst = visit("analyst")
    analyst.press("New import")
    analyst.page.get_by_label("Upload files").set_input_files(sales)
    analyst.press("Upload")
    analyst.sees("Müller & Söhne 1 €")
    proposed = {
        "Encoding": "windows-1252",
        "Separator": "Semicolon",
        "Into one table": f"{database}.q3_final_2",
    }
    for label, value in (proposed | {"Numbers such as 1.234,50": "Decimal comma"}).items():
        expect(analyst.page.get_by_label(label, exact=True)).to_have_value(value)
    columns = "Nr INT PRIMARY KEY, Kunde VARCHAR(80), Datum DATE NOT NULL, Betrag DECIMAL(10, 2) NOT NULL"
    analyst.fill({"Table to create": f"CREATE TABLE q3_final_2 ({columns})", "Bad rows to set aside": 10})
    analyst.fill({"Dates such as 03/04/05": "Day, month, year"})
    analyst.press("Try the rows against it")
    analyst.sees("3 of the 300 rows sampled")
    analyst.press("Run the checks first")
    analyst.awaits("Checked")
    analyst.press("Start import")
    analyst.awaits("Succeeded with rejects")

    analyst.press("Review 3 rejected rows")
    for box, (right, wrong) in zip(analyst.page.locator("textarea").all(), TYPOS.values(), strict=True):
        box.fill(box.input_value().replace(wrong, right))
    analyst.press("Import the repaired rows")
    analyst.awaits("Succeeded")
    total = sum(1000 + n + Decimal("0.50") for n in range(1, SALES + 1))
    figures = (
        "COUNT(*), SUM(Betrag), SUM(Datum = '2024-08-17'), SUM(Kunde = CONCAT('Müller & Söhne ', Nr, ' €'))"
    )
    assert mariadb.query(f"SELECT {figures} FROM {database}.q3_final_2") == [(SALES, total, SALES, SALES)]


def test_four_shards_are_merged_and_a_conflict_is_reversed(visit, mariadb, database, tmp_path):
    (folder := tmp_path / "shards").mkdir()
    for shard in range(4):  # Each shares its last two ids with the next.
        rows = "".join(f"{n},shard {shard},9.50\n" for n in range(10 * shard + 1, 10 * shard + 13))
        (folder / f"shard_{shard}.orders.csv").write_text(f"id,origin,total\n{rows}")
        definition = "CREATE TABLE orders (id INT PRIMARY KEY, origin TEXT, total DECIMAL(6, 2));"
        (folder / f"shard_{shard}.orders-schema.sql").write_text(definition)
    admin = visit(color_scheme="dark")
    admin.add_connection("merged", mariadb)
    admin.add_storage("exports", tmp_path)
    admin.page.goto("/jobs/new/")
    if admin.page.get_by_role("navigation", name="Storages").count():
        admin.press("exports")
    admin.press("Choose shards")
    admin.fill({"Connection": "merged", "Rename or merge": f"shard_*.orders -> {database}.orders"})
    admin.fill({"When rows share a key": "Keep the later row"})
    admin.press("Update the files")
    admin.sees("will go into 1 table on merged")
    admin.press("Start import")
    admin.awaits("Succeeded")

    admin.press("Review 6 conflicts")
    admin.fill({"Key": "21"})
    admin.press("Filter")
    admin.sees("Kept shard_2.orders.csv, line 2")
    admin.sees("Dropped shard_1.orders.csv, line 12")
    expect(admin.page.locator(".marked")).to_have_text([re.compile(r"origin differs\s+shard 2\s*shard 1")])
    admin.press("Keep the other row…")
    admin.press("Keep the other row")
    admin.sees("Kept shard_1.orders.csv, line 12")
    admin.press("Clear")
    admin.press("All")
    admin.sees("Marked 6 conflicts as reviewed")
    admin.press("Audit")
    admin.sees("Keep other row")
    table = f"{database}.orders"
    assert mariadb.query(f"SELECT COUNT(*) FROM {table}") == [(42,)]
    assert mariadb.query(f"SELECT origin FROM {table} WHERE id IN (21, 22) ORDER BY id") == [
        ("shard 1",),
        ("shard 2",),
    ]


def write_dump(path):
    with gzip.open(path, "wt") as dump:
        dump.write("-- CHANGE MASTER TO MASTER_LOG_FILE='binlog.000042', MASTER_LOG_POS=1337;\n")
        dump.write("CREATE DATABASE `shop`;\nUSE `shop`;\n")
        for table, count in DUMPED_ROWS.items():
            dump.write(f"CREATE TABLE `{table}` (id INT PRIMARY KEY, note TEXT);\n")
            dump.write(
                f"INSERT INTO `{table}` VALUES {','.join(f'({n},{str(n)!r})' for n in range(count))};\n"
            )


def test_three_tables_of_a_dump_are_restored_elsewhere_with_a_pause(visit, mariadb, database, tmp_path):
    write_dump(dump := tmp_path / "shop.sql.gz")
    admin = visit(viewport={"width": 390, "height": 800})
    admin.add_connection("restore", mariadb)
    admin.page.goto("/jobs/new/")
    admin.page.get_by_label("Upload files").set_input_files(dump)
    admin.press("Upload")
    chosen = ("customers", "orders", "products")
    admin.fill(
        {"Connection": "restore", "Into another database": database} | {f"shop.{t}": True for t in chosen}
    )
    admin.press("Update the files")
    admin.sees("will go into 3 tables")

    # An open transaction holds the last order's id, so the job cannot end before it is paused.
    mariadb.query(
        f"CREATE DATABASE {database}; CREATE TABLE {database}.orders (id INT PRIMARY KEY, note TEXT)"
    )
    with mariadb.connect() as obstacle:
        obstacle.begin()
        obstacle.query(f"INSERT INTO {database}.orders VALUES ({DUMPED_ROWS['orders'] - 1}, '')")
        admin.press("Start import")
        expect(admin.page.locator(".sentence")).to_contain_text("Importing", timeout=PATIENCE_MS)
        admin.press("Pause")
        admin.awaits("Paused")
    admin.press("Resume")
    admin.awaits("Succeeded")
    admin.sees("binlog.000042:1337")
    admin.press("List the files")
    admin.sees("shop.sql.gz")
    assert sorted(mariadb.query(f"SHOW TABLES FROM {database}")) == [(table,) for table in chosen]
    for table in chosen:
        assert mariadb.query(f"SELECT SUM(id = note) FROM {database}.{table}") == [(DUMPED_ROWS[table],)]


def test_an_upload_is_imported_by_keyboard_without_javascript(visit, mariadb, database, tmp_path):
    (file := tmp_path / f"{database}.notes.csv").write_text("id,note\n1,first\n2,second\n")
    admin = visit(has_javascript=False)
    admin.add_connection("plain", mariadb)
    admin.page.goto("/jobs/new/")
    admin.page.get_by_label("Upload files").set_input_files(file)
    admin.page.get_by_label("Upload files").focus()
    with admin.page.expect_navigation():
        admin.page.keyboard.press("Tab")
        admin.page.keyboard.press("Enter")
    admin.fill({"Connection": "plain"})
    with admin.page.expect_navigation():
        admin.page.get_by_label("Name", exact=True).press("Enter")  # It previews, and starts nothing.
    admin.sees("Table to create")
    with admin.page.expect_navigation():
        admin.page.get_by_role("button", name="Start import").press("Enter")
    while re.match("Queued|Running", admin.page.title()):
        admin.page.reload()
    admin.sees("Imported 2 rows into 1 table")
