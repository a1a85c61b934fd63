"""Judging what a file holds besides rows: whether it can be left out, and whether the file is complete."""

import re

from importer.errors import Place, SourceError, UnsupportedError
from importer.formats.sql.script import Comment, Event, Script
from importer.formats.sql.statements import PLAIN_ROWS_FIX, Insert, Statement, cut_off, named_tables
from importer.formats.sql.tokens import quote_text
from importer.formats.sql.tuple_kernels import AFTER_ROW
from importer.record import Record
from importer.target.table import TableName

MAX_NAMES_LISTED = 10

# They serve a client that loads the file, and leave nothing behind.
_HOUSEKEEPING = {"SET", "USE", "LOCK", "UNLOCK", "BEGIN", "START", "COMMIT", "SAVEPOINT", "RELEASE"}
_LEFT_OUT = {
    *("CREATE", "ALTER", "DROP", "TRUNCATE", "DELETE", "GRANT", "REVOKE", "FLUSH", "ANALYZE", "OPTIMIZE"),
    *("CHECK", "CHANGE", "STOP", "RESET", "SELECT", "SHOW", "DO", "INSTALL", "PREPARE", "EXECUTE"),
    *("DEALLOCATE", "UPDATE", "ROLLBACK", "RENAME"),
}
_PROGRAMS = {f"CREATE {kind}" for kind in ("TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "PACKAGE")}
_HIDDEN_ROWS = re.compile(
    r"\b(INSERT|REPLACE)( IGNORE| DELAYED| LOW_PRIORITY)* (INTO\b|\S* (\([^()]*\) )?VALUES \()"
)
_DUMP_HEADER = re.compile(rb"-- (MySQL|MariaDB) dump \d")
_DUMP_FOOTER = b"-- Dump completed"
_SAVED_CHECKS = "@OLD_UNIQUE_CHECKS"  # A dump saves this first and restores it last, even without comments.


class NotRun(Record):
    """Statements of one kind that a file holds and the import leaves out."""

    kind: str
    count: int
    first_line: int
    names: tuple[str, ...] = ()  # Of the first few triggers, routines, events or sequences.

    def __str__(self) -> str:
        names = ", ".join(self.names)
        if 0 < len(self.names) < self.count:
            names += ", ..."
        where = (
            f"line {self.first_line}" if self.count == 1 else f"{self.count:,} from line {self.first_line}"
        )
        return f"{self.kind} ({where}{': ' if names else ''}{names})"


class Audit:
    """Sees every event of a whole file. Statements of the kinds in `taken` are the caller's to deal with."""

    def __init__(self, script: Script, taken: tuple[str, ...] = ()) -> None:
        self.not_run: dict[str, NotRun] = {}
        self.remarks: list[str] = []
        self._script = script
        self._taken = taken
        self._filled: set[TableName] = set()
        self._verbs = {"INSERT"}
        self._is_generated = False
        self._awaits_footer = self._awaits_restore = False

    def see(self, event: Event) -> None:
        if isinstance(event, Comment):
            self._see_comment(event)
        elif isinstance(event, Insert):
            self._see_insert(event)
        elif isinstance(event, Statement):
            self._see_statement(event)

    def _leave_out(self, statement: Statement) -> None:
        kind, index = statement.kind()
        entry = self.not_run.get(kind) or NotRun(kind=kind, count=0, first_line=statement.at.line or 0)
        names = entry.names
        if (kind in _PROGRAMS or kind == "CREATE SEQUENCE") and len(names) < MAX_NAMES_LISTED:
            names += (statement.table(index)[0].table,)
        self.not_run[kind] = entry.model_copy(update={"count": entry.count + 1, "names": names})

    def finish(self) -> None:
        at = self._script.place()
        if self._script.cursor.phase == AFTER_ROW:
            if self._is_generated:
                raise cut_off("after this row, without the semicolon that closes an INSERT", at)
            self.remarks.append(
                f"The last INSERT has no semicolon. Check that line {at.line} is the true end."
            )
        if self._awaits_footer or self._awaits_restore:
            raise _unfinished_dump(at)

    def _see_comment(self, comment: Comment) -> None:
        if _DUMP_HEADER.match(comment.text):
            if self._awaits_footer:
                raise _unfinished_dump(Place(self._script.window.file, comment.line))
            self._is_generated = self._awaits_footer = True
        elif comment.text.startswith(_DUMP_FOOTER):
            self._awaits_footer = self._awaits_restore = False

    def _see_insert(self, insert: Insert) -> None:
        self._filled.add(insert.table)
        if (session := self._script.session).has_job_charset:
            remark = f"Its text is read as {session.charset}, which mydumper.data-character-set states."
            if remark not in self.remarks:
                self.remarks.append(remark)
        if insert.verb not in self._verbs:
            self._verbs.add(insert.verb)
            self.remarks.append(
                f"{insert.verb} (line {insert.line}) is read as a plain INSERT: "
                "conflict.strategy decides what happens to duplicates."
            )

    def _see_statement(self, statement: Statement) -> None:
        self._is_generated |= statement.is_versioned
        if self._is_generated and not statement.is_closed:
            raise cut_off("inside the statement that starts here", statement.at)
        if not statement.tokens:
            return
        kind, index = statement.kind()
        _check_verb(statement)
        if kind not in _PROGRAMS and _HIDDEN_ROWS.search(" ".join(token.key for token in statement.tokens)):
            fix = "Look for a missing semicolon before the INSERT."
            raise SourceError(f"This {kind} statement holds an INSERT.", at=statement.at, fix=fix)
        if self._filled and self._changes_rows(statement, kind, index):
            raise UnsupportedError(
                f"This {kind} would change rows that the file has inserted, and it cannot be run.",
                at=statement.at,
                fix="Take it out of the file, or load the file with a MySQL client.",
            )
        if kind == "SET" and statement.has(_SAVED_CHECKS):
            self._awaits_restore = statement.is_versioned and statement.key(1) == _SAVED_CHECKS
        if kind not in _HOUSEKEEPING and kind not in self._taken and not statement.toggles_keys:
            self._leave_out(statement)

    def _changes_rows(self, statement: Statement, kind: str, index: int) -> bool:
        if kind == "DROP DATABASE":
            return any(table.database == statement.name(index) for table in self._filled)
        if kind == "DROP TABLE":
            return not self._filled.isdisjoint(named_tables(statement, index))
        if kind in ("TRUNCATE", "DELETE") or (kind == "CREATE TABLE" and statement.key(1) == "OR"):
            return statement.table(index)[0] in self._filled
        return kind in ("UPDATE", "ROLLBACK", "RENAME")


def _check_verb(statement: Statement) -> None:
    verb = statement.key(0)
    if verb == "LOAD":
        raise UnsupportedError(
            "LOAD DATA is not supported: its rows are in another file.",
            at=statement.at,
            fix="Import that file as CSV and exclude this one, or dump again as INSERT statements.",
        )
    if verb in ("CALL", "SOURCE", "WITH", "COPY"):
        raise UnsupportedError(f"{verb} is not supported.", at=statement.at, fix=PLAIN_ROWS_FIX)
    if verb not in _HOUSEKEEPING and verb not in _LEFT_OUT:
        raise SourceError(
            f"{quote_text(statement.source.splitlines()[0])} does not begin any known SQL statement.",
            at=statement.at,
            fix="Check that the file is MySQL-style SQL, and look for a stray semicolon before this line.",
        )


def _unfinished_dump(at: Place) -> SourceError:
    return SourceError(
        "The dump ends here without the closing lines that its writer adds, so it was cut short.",
        at=at,
        fix=f"Copy or export it again. If you cut it on purpose, end it with `{_DUMP_FOOTER.decode()}`.",
    )
