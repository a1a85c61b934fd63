"""Writes docs/settings.md from the settings model: `python -m dev.settings_doc`."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo

from importer.config.deprecated import SUCCESSORS
from importer.config.effects import NO_EFFECT, PHYSICAL_ONLY
from importer.config.keys import TomlTable, toml_tables

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"

INTRODUCTION = """\
# Settings

<!-- Generated from importer/config by `python -m dev.settings_doc`. -->

Settings are written in TOML, with the keys of TiDB Lightning 8.5 and a few more. Only the source is required:

```toml
[mydumper]
data-source-dir = '/data/export'

[tidb]
host = "tidb.example.com"
password = "..."
```

- An unknown key is an error. A key that has no effect here is accepted, and the job says so.
- A size is a number of bytes, or text such as `"96KiB"` or `"10G"`, always in powers of 1024.
- A duration is a number of seconds, or text such as `"1h30m"`.
- A level is `"required"` (or `true`), `"optional"`, or `"off"` (or `false`).
- Put paths and patterns in single quotes, where a backslash is an ordinary character.
- A file may be UTF-8, or UTF-16 with a byte order mark, and up to 1 MiB long.

[Sources](sources.md) explains locations, file names and rules by example."""


def render() -> str:
    sections = [_section(table) for table in toml_tables() if table.name and table.name != "tidb.security"]
    idle = [
        (", ".join(f"`{key}`" for key in keys), reason[0].upper() + reason[1:] + ".")
        for reason, keys in groupby(NO_EFFECT, NO_EFFECT.__getitem__)
    ]
    older = [(f"`{key}`", f"`{successor}`") for key, successor in SUCCESSORS.items()]
    parts = [
        INTRODUCTION,
        *sections,
        "## Accepted without effect",
        _table(("Keys", "Why"), idle),
        "## Older keys",
        _table(("Key", "Read as"), older),
    ]
    return "\n\n".join(parts) + "\n"


def _section(table: TomlTable) -> str:
    heading = f"[[{table.name}]]" if table.is_list else f"[{table.name}]"
    rows = _table(("Key", "Default", "Meaning"), list(_rows(table)))
    return f"## `{heading}`\n\n{table.model.__doc__}\n\n{rows}"


def _rows(table: TomlTable) -> Iterator[tuple[str, ...]]:
    for key, field in table.entries().items():
        if field.description:
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            notes = [
                field.description,
                f"One of {', '.join(f'`{choice}`' for choice in choices if choice)}." if choices else "",
                "Physical mode only." if key in PHYSICAL_ONLY else "",
            ]
            yield f"`{field.alias}`", _default(field), " ".join(filter(None, notes))


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, "", (), {}, SecretStr("")):
        return ""
    return f"`{json.dumps(field.default)}`"


def _table(heading: tuple[str, ...], rows: list[tuple[str, ...]] | list[tuple[str, str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ("---",) * len(heading), *rows])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
