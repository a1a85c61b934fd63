"""A table of tests/golden/rows as a CSV file, and TiDB's recorded answers where MariaDB has others."""

import csv
import io
import re

from tests.imports.support import golden, import_folder, write_files
from tests.simulator.dialect import select_rows
from tests.simulator.tokens import SqlError, Tokens, scan

ROW_ID = "_tidb_rowid"


def as_text(cell):
    """Bytes that are not UTF-8 pass as they are."""
    return bytes.fromhex(cell["hex"]).decode(errors="surrogateescape") if isinstance(cell, dict) else cell


def csv_file(records):
    out = io.StringIO()
    for record in records:
        fields = ["\\N" if text is None else text.replace("\\", "\\\\") for text in map(as_text, record)]
        # A line of nothing but commas may be taken for a spreadsheet's filler.
        csv.writer(out, quoting=csv.QUOTE_MINIMAL if any(fields) else csv.QUOTE_ALL).writerow(fields)
    return out.getvalue().encode(errors="surrogateescape")


class RecordedTable:
    def __init__(self, name, cluster, folder):
        self.name, self.case, self.cluster, self.folder = name, golden(f"rows/{name}.json"), cluster, folder
        info = self.case["table_info"]
        has_row_id = not (info["pk_is_handle"] or info["is_common_handle"])
        self.chosen = {*self.case.get("nondeterministic", ()), *[ROW_ID] * has_row_id}
        self.columns = [*self.case["columns"], *sorted(self.chosen - set(self.case["columns"]))]
        self.sql_mode = "" if self.case.get("insert_ignore") else self.case["sql_mode"]
        self._loading, self._asked = [], []

    def create(self):
        """Empty, and with its recorded ids."""
        self.cluster.query("DROP DATABASE IF EXISTS recorded")
        self.cluster.register("recorded", "t", self.case["table_info"], self.case["show_create_table"])

    def stored(self, row):
        return dict(zip(self.case["stored_columns"], row.get("stored", ()), strict=False))

    def cells(self, row):
        """What the row was given, and what an allocator, the clock or chance gave it."""
        cells = dict(zip(self.case["columns"], row["input"], strict=True))
        chosen = self.stored(row) | {ROW_ID: str(row["row_id"]) if "row_id" in row else None}
        cells |= {name: chosen.get(name) or cells.get(name) for name in self.chosen}
        return [cells[name] for name in self.columns]

    def load(self, rows):
        self._loading, data = rows, csv_file([self.columns, *map(self.cells, rows)])
        write_files(
            self.folder, {"recorded.t-schema.sql": self.case["show_create_table"], "recorded.t.csv": data}
        )
        settings = {"tidb": {"session-vars": {"time_zone": self.case["time_zone"]}}}
        if not self.name.startswith("real_"):
            settings["tidb"]["sql-mode"] = self.sql_mode
            settings["mydumper"] = {"data-character-set": "binary"}
            settings["lightning"] = {"check-requirements": False}
        return import_folder(self.cluster, self.folder, "physical", settings).receipts["recorded", "t"]

    def pairs(self):
        return [[key.hex(), value.hex()] for key, value in self.cluster.pairs("recorded", "t")]

    def refuse_as_recorded(self, sql):
        """The temporary table refuses the rows that TiDB refused."""
        if sql.startswith("INSERT INTO `recorded`.`_lightning_computed`"):
            tuples = Tokens(scan(sql.partition(" VALUES ")[2])).split()
            self._asked = [each.group().number() for each in tuples]
            for number in self._asked:
                if error := self._loading[number].get("error"):
                    raise SqlError(error["code"], error["message"])
        return sql

    def compute_as_recorded(self, sql):
        """It also holds what TiDB stored."""
        if "`_lightning_computed`" not in self.refuse_as_recorded(sql):
            return sql
        if not sql.startswith("SELECT"):
            return "DO 0"
        columns = self.case["table_info"]["cols"]
        names = {
            f"_expression_{c['offset']}" if c["hidden"] else c["name"]["O"]: c["name"]["O"] for c in columns
        }
        rows = []
        for number in self._asked:
            cells = map(self.stored(self._loading[number]).get, names.values())
            rows.append([number, *(bytes.fromhex(c["hex"]) if isinstance(c, dict) else c for c in cells)])
        table = select_rows(["_lightning_row", *names], rows)
        return re.sub(r"`recorded`\.`_lightning_computed`", lambda _: f"({table}) AS computed", sql)
