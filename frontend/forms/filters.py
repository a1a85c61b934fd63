"""The filters in a page's URL. A value that makes no sense filters nothing."""

from django import forms
from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Concat

from frontend.http import numbers_in
from lightning_web.jobs.models import AuditEntry, Event, ImportJob, JobState, RejectedRow, TableImport
from lightning_web.jobs.services.repairs import WAITING
from lightning_web.jobs.services.reviews import ConflictFilter

MAX_SEARCH_CHARS = 200
AUDITED_KINDS = ("job", "config", "upload", "connection", "storage", "webhook", "user", "token")


class Filter(forms.Form):
    def chosen(self, name: str) -> str:
        self.is_valid()
        return str(self.cleaned_data.get(name) or "")


def _search_box(label: str, suggestions: str = "") -> forms.CharField:
    widget = forms.SearchInput({"placeholder": label, "aria-label": label, "list": suggestions or False})
    return forms.CharField(required=False, max_length=MAX_SEARCH_CHARS, widget=widget)


def _menu(label: str, choices: list[tuple[str, str]]) -> forms.ChoiceField:
    widget = forms.Select({"aria-label": label.capitalize()})
    return forms.ChoiceField(required=False, choices=[("", f"Any {label}"), *choices], widget=widget)


class JobFilter(Filter):
    q = _search_box("Name, source, target, user or number")
    state = _menu("state", JobState.choices)
    mode = _menu("mode", [("logical", "Logical"), ("physical", "Physical")])

    def apply(self, jobs: QuerySet[ImportJob]) -> QuerySet[ImportJob]:
        jobs = jobs.filter(**{name: self.chosen(name) for name in ("state", "mode") if self.chosen(name)})
        if not (text := self.chosen("q")):
            return jobs
        matches = _holding(
            text, "name", "source", "target", "connection__name", "storage__name", "created_by__username"
        )
        return jobs.filter(matches | Q(pk__in=numbers_in([text.removeprefix("#")])))


class TableFilter(Filter):
    table = _search_box("Find a table")
    show = _menu(
        "state",
        [
            ("unfinished", "Unfinished"),
            ("adjusted", "With adjusted values"),
            ("losses", "With rejects or conflicts"),
        ],
    )

    def apply(self, tables: QuerySet[TableImport]) -> QuerySet[TableImport]:
        if text := self.chosen("table"):
            name = Concat("database", Value("."), "table", output_field=TextField())
            tables = tables.alias(full_name=name).filter(full_name__icontains=text)
        if self.chosen("show") == "unfinished":
            return tables.filter(settled_at=None)
        if self.chosen("show") == "losses":
            return tables.filter(Q(conflicts__gt=0) | Q(rows_rejected__gt=0))
        return tables.exclude(adjustments=[]) if self.chosen("show") == "adjusted" else tables


class FileFilter(Filter):
    q = _search_box("Find a file")


class LogFilter(Filter):
    text = _search_box("Search the log")
    level = forms.ChoiceField(
        required=False, choices=[("", "Everything"), ("warning", "Warnings and errors"), ("error", "Errors")]
    )

    def apply(self, events: QuerySet[Event]) -> QuerySet[Event]:
        levels = Event.Level.values
        if text := self.chosen("text"):
            events = events.filter(message__icontains=text)
        return events.filter(level__in=levels[levels.index(self.chosen("level") or "info") :])


class ConflictFilterForm(Filter):
    table = _search_box("Table", suggestions="tables")
    index = _search_box("Index", suggestions="indexes")
    file = _search_box("File", suggestions="files")
    key = _search_box("Key")
    state = _menu("state", [("open", "To review"), ("reviewed", "Reviewed")])

    def wanted(self) -> ConflictFilter:
        table, index, file, key = map(self.chosen, ("table", "index", "file", "key"))
        return ConflictFilter(
            table, index, file, key, {"open": False, "reviewed": True}.get(self.chosen("state"))
        )


class RejectFilter(Filter):
    table = _search_box("Table", suggestions="tables")
    q = _search_box("File, column or reason")
    state = _menu("state", [("open", "To repair"), ("sent", "Imported again")])

    def apply(self, rejects: QuerySet[RejectedRow]) -> QuerySet[RejectedRow]:
        if state := self.chosen("state"):
            rejects = rejects.filter(WAITING if state == "open" else ~WAITING)
        return rejects.filter(_holding(self.chosen("q"), "file", "column", "reason"))


class LightningFilter(Filter):
    schema = _search_box("Database of the records")
    source = forms.CharField(required=False, max_length=MAX_SEARCH_CHARS, widget=forms.HiddenInput)
    table = _search_box("Imported table")


class AuditFilter(Filter):
    q = _search_box("Who, what or detail")
    kind = _menu("object", [(kind, kind.capitalize()) for kind in AUDITED_KINDS])

    def apply(self, entries: QuerySet[AuditEntry]) -> QuerySet[AuditEntry]:
        if kind := self.chosen("kind"):
            entries = entries.filter(object_kind=kind)
        return entries.filter(_holding(self.chosen("q"), "actor", "action", "object_name", "detail"))


def _holding(text: str, *fields: str) -> Q:
    """Rows with the text in any of the fields. Every row holds the empty text."""
    return Q(*((f"{name}__icontains", text) for name in fields if text), _connector=Q.OR)
