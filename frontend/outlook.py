"""What New import shows of a draft: its files, its rows, proposed settings and a mode."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from django.contrib.auth.models import User

from frontend.forms import editors
from frontend.forms.editors import Shown
from frontend.forms.settings import DEFINITION, NEVER_GUESSED, TARGET_TABLE
from importer.errors import ImporterError
from importer.preview.records import (
    FilePreview,
    ModeAdvice,
    Problem,
    Proposal,
    Row,
    SettingValue,
    SourcePreview,
)
from lightning_web.jobs.documents import Document, nest
from lightning_web.jobs.services import previews
from lightning_web.jobs.services.drafts import Draft

MAX_FILES_SHOWN = 200
CREATE_MISSING = "mydumper.create-missing-tables"
# The values of these settings under which no text changes.
PLAIN_READINGS: dict[str, SettingValue] = {
    "mydumper.data-character-set": "binary",
    "mydumper.csv.null": ["\\N"],
}


class Tick(NamedTuple):
    rule: str
    target: str
    is_ticked: bool


class Outlook:
    """`stated` ends up with the proposals in it, so that the job reads the files as the page did."""

    def __init__(self, user: User, draft: Draft, stated: Document, file: str = "") -> None:
        self._user, self._draft = user, draft
        self.stated = dict(stated)
        self.problems: list[Problem] = []
        self.proposals: dict[str, Proposal] = {}
        self.source: SourcePreview | None = None
        self.file: FilePreview | None = None
        self.advice: ModeAdvice | None = None
        self._look_at_source()
        if self.source:
            self._ask_target()
            self._look_at_file(self.source, file)
            self.problems += self.source.problems + (self.file.problems if self.file else [])
        self.problems = list(dict.fromkeys(self.problems))

    def _current(self) -> Draft:
        return replace(self._draft, settings=nest(self.stated))

    def _look_at_source(self) -> None:
        with self._noting_problems():
            self.source = previews.preview_source(self._user, self._current())

    def _ask_target(self) -> None:
        if self._draft.connection:
            with self._noting_problems():
                self.advice = previews.recommend_mode(self._user, self._current())
        if not self.advice:  # The rows can be shown without the target.
            self._draft = replace(self._draft, connection=None)

    def _look_at_file(self, source: SourcePreview, path: str) -> None:
        data_files = [file.path for file in source.files if file.fate == "data"]
        is_nameless = not data_files and any(file.fate == "unplaced" for file in source.files)
        if not data_files and (not is_nameless or source.dumps):
            return
        with self._noting_problems():
            self.file = previews.preview_file(self._user, self._current(), path if path in data_files else "")
            for proposal in self.file.proposals:
                self._propose(proposal)
            if TARGET_TABLE in self.proposals:
                self._look_at_source()
            if self.file.proposed_definition and self.advice and not self.stated.get(CREATE_MISSING):
                self._propose_table(self.file)

    def _propose_table(self, file: FilePreview) -> None:
        reason = f"{file.table} does not exist, and the source does not define it."
        if self.source and len(self.source.tables) == 1 and "routes" not in self.stated:
            self.stated.setdefault(TARGET_TABLE, file.table)
            self._propose(Proposal(DEFINITION, file.proposed_definition.strip(), reason))
        else:
            self._propose(Proposal(CREATE_MISSING, True, reason, is_question=True))

    def _propose(self, proposal: Proposal) -> None:
        is_plain = PLAIN_READINGS.get(proposal.key, proposal.value) == proposal.value
        if not is_plain and self.table_count > 1:
            reason = f"{proposal.reason} It applies to the other tables' files too."
            proposal = replace(proposal, reason=reason, is_question=True)
        self.proposals[proposal.key] = proposal
        if not (proposal.is_question and proposal.key in NEVER_GUESSED):
            self.stated[proposal.key] = proposal.value

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except ImporterError as error:
            self.problems.append(Problem.of(error))

    @property
    def questions(self) -> list[Proposal]:
        return [proposal for proposal in self.proposals.values() if proposal.is_question]

    @property
    def rows(self) -> list[Row]:
        """The bad ones first, where they are seen."""
        rows = self.file.rows if self.file else []
        return sorted(rows, key=lambda row: all(cell.state != "bad" for cell in row.cells))

    @property
    def fates(self) -> dict[str, int]:
        return dict(Counter(file.fate for file in self.source.files)) if self.source else {}

    @property
    def size(self) -> int:
        files = self.source.files if self.source else []
        return sum(file.size for file in files if file.fate in ("data", "dump"))

    @property
    def table_count(self) -> int:
        if not self.source:
            return 0
        dumped = {table.target for dump in self.source.dumps for table in dump.tables if table.target}
        return len(dumped | {table.name for table in self.source.tables})

    @property
    def ticks(self) -> list[Tick]:
        """The tables of a source that has only dumps. With no filter none is ticked, and all are imported."""
        if not self.source or self.source.tables:
            return []
        tables = [table for dump in self.source.dumps for table in dump.tables]
        has_filter = editors.FILTER in self.stated
        return [
            Tick(editors.filter_rule(t.database, t.table), t.target, has_filter and bool(t.target))
            for t in tables * (len(tables) <= editors.MAX_TICKED_TABLES)
        ]

    @property
    def can_map(self) -> bool:
        if not self.file or self.file.table_origin == "proposed":
            return False
        return 0 < len(self.file.fields) <= editors.MAX_MAPPED_FIELDS

    def shown(self) -> Shown:
        shown = Shown(
            proposed={key: self.stated[key] for key in self.proposals.keys() & self.stated.keys()},
            questions=[key for key in self.proposals if key not in self.stated],
            tables=[(tick.rule, tick.is_ticked) for tick in self.ticks],
        )
        if self.file:
            database, _, table = self.file.table.partition(".")
            shown.file, shown.table = self.file.path, editors.filter_rule(database, table)
            shown.fields = [(field.name, field.column) for field in self.file.fields if self.can_map]
        return shown


def without_proposals(stated: Document, shown: Shown) -> Document:
    """What the user left as proposed is proposed afresh, since other changes may bear on it."""
    stale = {key for key, value in shown.proposed.items() if stated.get(key) == value} - {TARGET_TABLE}
    return {key: value for key, value in stated.items() if key not in stale}
