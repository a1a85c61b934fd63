"""Whole imports through the library, on any of the test servers."""

import json
from pathlib import Path

from importer.config import build_settings
from importer.library import run_import

GOLDEN = Path(__file__).parents[1] / "golden"
BACKENDS = {"logical": "tidb", "physical": "local"}


def merged(base, extra):
    nested = {
        key: merged(base[key], value) for key, value in extra.items() if isinstance(base.get(key), dict)
    }
    return base | extra | nested


def document_for(server, source, mode, extra=None):
    document = {
        "tidb": server.settings(),
        "mydumper": {"data-source-dir": str(source)},
        "tikv-importer": {"backend": BACKENDS[mode]},
    }
    return merged(document, extra or {})


def import_folder(server, source, mode, extra=None):
    return run_import(build_settings(document_for(server, source, mode, extra)))


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def golden(path):
    return json.loads((GOLDEN / path).read_text(encoding="utf-8"))
