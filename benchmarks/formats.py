"""Other workloads' rows in the formats on which Lightning was not timed."""

import csv
import json

import cramjam
from openpyxl import Workbook

from benchmarks import awkward
from benchmarks.sources import events

COMPRESSORS = {"zst": cramjam.zstd.compress, "snappy": cramjam.snappy.compress}
NAMES = ("id", *(f"n{number}" for number in range(8)))
EVENT_NAMES = ("id", "email", "kind", "at", "amount", "score", "detail", "note")


def compressed_events(folder, scale, suffix):
    events(folder, scale, suffix="csv")
    for path in list(folder.glob("*.csv")):
        path.with_suffix(f".csv.{suffix}").write_bytes(COMPRESSORS[suffix](path.read_bytes()))
        path.unlink()


def events_as_json_lines(folder, scale):
    events(folder, scale, suffix="csv")
    for path in list(folder.glob("*.csv")):
        with path.open(encoding="utf-8") as file, path.with_suffix(".jsonl").open("w") as out:
            for *texts, amount, score, detail, note in csv.reader(file):
                values = (
                    *texts,
                    float(amount),
                    float(score),
                    json.loads(detail),
                    None if note == "\\N" else note,
                )
                out.write(f"{json.dumps(dict(zip(EVENT_NAMES, values, strict=True)))}\n")
        path.unlink()


def json_lines(folder, scale):
    for path, rows in _numbers(folder, scale):
        with path.with_suffix(".jsonl").open("w") as out:
            out.writelines(f"{json.dumps(dict(zip(NAMES, row, strict=True)))}\n" for row in rows)


def sheets(folder, scale):
    for path, rows in _numbers(folder, scale / 10):
        workbook = Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
        workbook.save(path.with_suffix(".xlsx"))


def _numbers(folder, scale):
    """Each CSV file's rows. The file goes once they are read."""
    awkward.numbers(folder, scale)
    for path in list(folder.glob("*.csv")):
        with path.open() as file:
            yield path, (list(map(int, row)) for row in csv.reader(file))
        path.unlink()
