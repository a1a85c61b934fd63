"""The binlog position in the `metadata` file that Dumpling and mydumper write beside a dump."""

import re
from contextlib import suppress

from importer.errors import SourceError
from importer.sources.base import Storage

HEAD_BYTES = 2**16

# The source's own position comes first in the file, before that of any server that it replicates.
_POSITION = re.compile(
    r"(?:Log|File|SOURCE_LOG_FILE) ?[:=] *\"?([\w.-]+)\"?\s+#? ?(?:Pos|Position|SOURCE_LOG_POS) ?[:=] *(\d+)"
    r"(?:\s+(?:GTID|Executed_Gtid_Set) ?[:=] *((?:,\s*|[\w:-])*))?"
)


def read_dump_position(storage: Storage, path: str) -> str:
    """Such as "binlog.000042:1337", then any GTID set. Empty if the file does not say."""
    with suppress(SourceError), storage.open_seekable(path) as file:
        if match := _POSITION.search(file.read(HEAD_BYTES).decode(errors="replace")):
            return f"{match[1]}:{match[2]} {''.join((match[3] or '').split())}".strip()
    return ""
