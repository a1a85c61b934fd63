from importer.config import build_settings
from importer.formats.batch import Reading
from importer.formats.readers import read_file
from importer.sources.files import DataFile
from importer.sources.storage import open_storage
from importer.target.create_table import read_create_table
from importer.target.table import TableName
from importer.values.rows import Rows


def read_csv(folder, data, csv=None, columns="a TEXT, b TEXT, c TEXT", chunk_bytes=2**20, batch_bytes=2**16):
    """Each row's line and values in the table's order, and the remarks."""
    folder.mkdir(exist_ok=True)
    (folder / "t.csv").write_bytes(data)
    settings, remarks, found = build_settings({"mydumper": {"csv": csv or {}}}), [], []
    table = read_create_table(f"CREATE TABLE t ({columns})", TableName("d", "t"), "utf8mb4_bin")
    storage, rows = open_storage(folder), Rows(table)
    reading = Reading(
        settings, storage, table, folder / "pieces", chunk_bytes, batch_bytes, remarks.append, lambda: None
    )
    for batch in read_file(reading, DataFile(path="t.csv", size=len(data), format="csv")):
        assert batch.first_row == len(found)
        rows.arrange(batch)
        for row in range(batch.count):
            found.append(
                (batch.place(row).line, [rows.text(column, row) for column in range(len(table.columns))])
            )
    return found, remarks
