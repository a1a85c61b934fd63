"""Reads the small files that describe a source: schema files and mydumper's `metadata`."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from importer.errors import Place, SourceError
from importer.sources.charsets import make_decoder
from importer.sources.files import DataFile
from importer.sources.names import Meaning
from importer.sources.storage import Entry, Storage
from importer.sources.streams import open_text
from importer.target.table import TableName

MAX_SCHEMA_FILE_BYTES = 16 * 2**20
MAX_SCHEMA_CHARACTERS = 256 * 2**20  # Of all files together.
READ_BYTES = 2**14
READERS = 16
# An accented letter and the byte after it are valid GB18030 too, so that alone is no evidence.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[\x80-\xbf][\x80-\xff]|[\x80-\xff][\x80-\xbf]")


@dataclass(frozen=True)
class SchemaFile:
    path: str
    name: TableName  # As the source has it, before any route. A database has "" for its table.
    text: str


class Found(NamedTuple):
    """A listed file, and what its path says."""

    storage: Storage
    entry: Entry
    meaning: Meaning
    name: TableName | None = None
    key: str = ""

    @property
    def path(self) -> str:
        return self.entry.path

    def as_file(self, constants: dict[str, str | None] | None = None) -> DataFile:
        return DataFile(
            path=self.entry.path,
            size=self.entry.size,
            version=self.entry.version,
            format=self.meaning.format,
            compression=self.meaning.compression,
            constants=self.meaning.constants | (constants or {}),
        )


def read_texts(files: Sequence[Found], charset: str) -> list[str]:
    """Remote files are read several at a time. Threads would only slow local ones down."""
    is_local = all(found.storage.is_local for found in files)
    pool = ThreadPoolExecutor(READERS)
    texts, characters = [], 0
    try:
        for text in (map if is_local else pool.map)(lambda found: read_text(found, charset), files):
            texts.append(text)
            characters += len(text)
            if characters > MAX_SCHEMA_CHARACTERS:
                raise SourceError(
                    f"The schema files hold more than the limit of {MAX_SCHEMA_CHARACTERS >> 20} MiB in all.",
                    fix="Import fewer tables in one job, with mydumper.filter.",
                )
    finally:
        pool.shutdown(cancel_futures=True)
    return texts


def read_text(found: Found, charset: str) -> str:
    content, block = bytearray(), memoryview(bytearray(READ_BYTES))
    with open_text(found.storage, found.as_file()) as stream:
        while size := stream.readinto(block):
            content += block[:size]
            if len(content) > MAX_SCHEMA_FILE_BYTES:
                raise SourceError(
                    f"The schema file is larger than the limit of {MAX_SCHEMA_FILE_BYTES >> 20} MiB.",
                    at=found.path,
                    fix="If it holds rows, name it as a data file.",
                )
    return _decode(bytes(content), charset, found.path).removeprefix("\ufeff")


def _decode(content: bytes, charset: str, path: str) -> str:
    if content.startswith(b"\xef\xbb\xbf") or charset == "binary":
        charset = "utf8mb4"
    automatic = ("utf8mb4", "gb18030") if _NOT_WESTERN.search(content) else ("utf8mb4",)
    for candidate in automatic if charset == "auto" else (charset,):
        try:
            return make_decoder(candidate).decode(content, final=True)
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
    raise SourceError(
        f"The file is not {'UTF-8, and not clearly GB18030' if charset == 'auto' else charset} text.",
        at=Place(path, line),
        fix="Set mydumper.character-set to its encoding, such as latin1.",
    )
