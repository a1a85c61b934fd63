"""A workbook's sheets, streamed a row at a time within stated limits.

openpyxl reads the package and understands formats and dates. Its row reader is not used: it cannot tell an
empty cell from a formula with no saved value, and trusts a stated size of the sheet that is often wrong.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, fromstring
from zipfile import BadZipFile

from msgspec import Struct
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import column_index_from_string
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS, STYLES_TYPE

from importer.errors import Place, SourceError
from importer.formats.xlsx.cells import Cell, CellReader, Format, rich_text
from importer.sources.files import DataFile
from importer.sources.storage import Storage

MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 20_000_000
MAX_STRINGS_BYTES = 2**28  # The shared strings stay in memory.
MAX_ELEMENT_BYTES = 2**24  # Of one row or string, and of each part that is parsed whole.
MAX_PACKING_RATIO = 200  # Real sheets stay under 50.
READ_BYTES = 2**16
ROW_DEPTH = len(("worksheet", "sheetData", "row"))

_NS = f"{{{SHEET_MAIN_NS}}}"
# East Asian versions of Excel have more formats built in, and files do not spell those out.
_BUILTIN_FORMATS = {
    **BUILTIN_FORMATS,
    **dict.fromkeys((*range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys(range(32, 36), "h:mm:ss"),
}
# openpyxl and zipfile have no one class for a file that is not as they expect.
_DAMAGE = (
    BadZipFile,
    zlib.error,
    ParseError,
    EOFError,
    OSError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
)


class SheetRow(Struct, array_like=True, gc=False):
    number: int
    cells: dict[int, Cell]  # Those that are not empty, by column from 1.


class Workbook:
    def __init__(self, source: BinaryIO, path: str, check: Callable[[], None]) -> None:
        self._path = path
        self._check = check
        with self._reporting_damage():
            package = ExcelReader(source, keep_links=False)
            self._archive = package.archive
            self._refuse_oversized_parts()
            package.read_manifest()
            package.read_workbook()
            self._sheets = {
                sheet.name: link.target
                for sheet, link in package.parser.find_sheets()
                if link.Type.endswith("/worksheet")
            }
            if not self._sheets:
                raise ValueError("it has no worksheet, or is saved as Strict Open XML")
            parts = {part.ContentType: part.PartName.lstrip("/") for part in package.package.Override}
            book = fromstring(self._archive.read(package.parser.workbook_part_name))
            self._cells = CellReader(
                strings=self._read_strings(parts.get(SHARED_STRINGS)),
                formats=self._read_formats(parts.get(STYLES_TYPE)),
                epoch=package.wb.epoch,
                uncalculated=any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iter(f"{_NS}calcPr")),
            )

    def choose_sheet(self, stated: str) -> str:
        """The stated sheet, or else the only one that holds anything."""
        if stated:
            names = [name for name in self._sheets if name.casefold() == stated.casefold()]
            problem = f"It has no sheet named {stated!r}, only {', '.join(map(repr, self._sheets))}."
        else:
            names = [name for name in self._sheets if any(self.rows(name))] or list(self._sheets)[:1]
            problem = f"Several sheets hold data: {', '.join(map(repr, names))}."
        if len(names) != 1:
            raise SourceError(problem, at=Place(self._path), fix="Set mydumper.sheet to the one to import.")
        return names[0]

    def rows(self, sheet: str) -> Iterator[SheetRow]:
        """The rows that are not empty."""
        number = 0
        with self._reporting_damage():
            for row in self._elements(self._sheets[sheet], "row"):
                number, column, cells, size = int(row.get("r", number + 1)), 0, {}, 0
                for element in row:
                    name = element.get("r")
                    column = column_index_from_string(name.rstrip("0123456789")) if name else column + 1
                    if cell := self._cells.read(element):
                        cells[column], size = cell, size + len(cell.text)
                if size > MAX_ELEMENT_BYTES:  # Of shared strings.
                    raise too_large(self._path, f"has a row of more than {MAX_ELEMENT_BYTES >> 20} MiB")
                if cells:
                    yield SheetRow(number, cells)

    def _refuse_oversized_parts(self) -> None:
        """An archive's sizes can be trusted, as zipfile unpacks no more than they state."""
        parts = [part for part in self._archive.infolist() if part.filename.endswith((".xml", ".rels"))]
        unpacked_bytes = sum(part.file_size for part in self._archive.infolist())
        if unpacked_bytes > MAX_UNPACKED_BYTES:
            raise too_large(self._path, f"unpacks to more than {MAX_UNPACKED_BYTES >> 20:,} MiB")
        for part in parts:
            if part.file_size > max(MAX_ELEMENT_BYTES, MAX_PACKING_RATIO * part.compress_size):
                raise too_large(
                    self._path, f"has a part that unpacks to over {MAX_PACKING_RATIO} times its size"
                )
            if part.filename.endswith(("Types].xml", "workbook.xml", ".rels")):
                self._refuse_larger(part.filename, MAX_ELEMENT_BYTES)

    def refuse_too_many_cells(self, sheet: str) -> None:
        """Counting tags takes a tenth of the time of parsing them."""
        with self._reporting_damage():
            if self._archive.getinfo(self._sheets[sheet]).file_size <= MAX_CELLS * len("<c/>"):
                return
            blocks = self._blocks(self._sheets[sheet])
            if sum(block.count(b"<c ") + block.count(b"<c>") for block in blocks) > MAX_CELLS:
                raise too_large(self._path, f"has more than {MAX_CELLS:,} cells in one sheet")

    def _refuse_larger(self, part: str, most_bytes: int) -> None:
        if self._archive.getinfo(part).file_size > most_bytes:
            raise too_large(self._path, f"has more than {most_bytes >> 20} MiB in {part!r}")

    def _read_strings(self, part: str | None) -> list[str]:
        if part is None:
            return []
        self._refuse_larger(part, MAX_STRINGS_BYTES)
        return [rich_text(string) for string in self._elements(part, "si")]

    def _read_formats(self, part: str | None) -> dict[str, Format]:
        if part is None:
            return {}
        self._refuse_larger(part, MAX_ELEMENT_BYTES)
        styles, codes = fromstring(self._archive.read(part)), dict(_BUILTIN_FORMATS)
        for custom in styles.iterfind(f"{_NS}numFmts/{_NS}numFmt"):
            codes[int(custom.attrib["numFmtId"])] = custom.get("formatCode", "")
        special = {
            number: found for number, code in codes.items() if (found := Format.parse(code)) != Format()
        }
        numbers = (int(style.get("numFmtId", 0)) for style in styles.iterfind(f"{_NS}cellXfs/{_NS}xf"))
        return {str(style): special[number] for style, number in enumerate(numbers) if number in special}

    def _elements(self, part: str, tag: str) -> Iterator[Element]:
        """Taken from the tree as it grows, since the parser's events would double its time."""
        builder, pending_bytes = TreeBuilder(), 0
        document, parser = builder.start("document", {}), XMLParser(target=builder)
        for block in self._blocks(part):
            parser.feed(block)
            pending_bytes += len(block)
            for whole in _take_finished(document, _NS + tag):
                yield from whole.iter(_NS + tag)
                pending_bytes = 0
            if pending_bytes > MAX_ELEMENT_BYTES:
                raise too_large(
                    self._path, f"has a row or a string of more than {MAX_ELEMENT_BYTES >> 20} MiB"
                )
        parser.close()
        yield from document.iter(_NS + tag)

    def _blocks(self, part: str) -> Iterator[bytes]:
        with self._archive.open(part) as stream:
            for block in iter(partial(stream.read, READ_BYTES), b""):
                self._check()
                yield block

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise SourceError(
                f"This cannot be read as an .xlsx workbook: {str(error)[:200]!r}.",
                at=Place(self._path),
                fix="It may be damaged, protected by a password or in another format. Save it again as an "
                "Excel Workbook, or as CSV.",
            ) from error


def _take_finished(document: Element, tag: str) -> list[Element]:
    """Remove, in order, what lies before the parser's place. Only a last child can be unfinished."""
    finished, parent = list[Element](), document
    for _ in range(ROW_DEPTH):
        if parent.tag == tag or not len(parent):
            break
        finished += parent[:-1]
        del parent[:-1]
        parent = parent[0]
    return finished


@contextmanager
def open_sheet(
    storage: Storage, file: DataFile, stated: str, check: Callable[[], None]
) -> Iterator[Iterator[SheetRow]]:
    with storage.open_seekable(file.path, version=file.version) as source:
        workbook = Workbook(source, file.path, check)
        sheet = workbook.choose_sheet(stated)
        workbook.refuse_too_many_cells(sheet)
        yield workbook.rows(sheet)


def too_large(path: str, excess: str) -> SourceError:
    return SourceError(
        f"The workbook {excess}, which is the limit.", at=Place(path), fix="Save the sheet as CSV instead."
    )
