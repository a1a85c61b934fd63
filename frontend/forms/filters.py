"""The filters in a page's URL. A value that makes no sense filters nothing."""

from django import forms
from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Concat

from lightning_web.jobs.models import Event, ImportJob, JobState, TableImport

MAX_SEARCH_CHARS = 200
MAX_ID_DIGITS = 18


class Filter(forms.Form):
    def chosen(self, name: str) -> str:
        self.is_valid()
        return str(self.cleaned_data.get(name) or "")


def _search_box(label: str) -> forms.CharField:
    widget = forms.SearchInput({"placeholder": label, "aria-label": label})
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
        matches = Q()
        for name in "name", "source", "target", "connection__name", "storage__name", "created_by__username":
            matches |= Q(**{f"{name}__icontains": text})
        if (digits := text.removeprefix("#")).isdecimal() and len(digits) <= MAX_ID_DIGITS:
            matches |= Q(pk=int(digits))
        return jobs.filter(matches)


class TableFilter(Filter):
    table = _search_box("Find a table")
    show = _menu("state", [("unfinished", "Unfinished"), ("adjusted", "With adjusted values")])

    def apply(self, tables: QuerySet[TableImport]) -> QuerySet[TableImport]:
        if text := self.chosen("table"):
            name = Concat("database", Value("."), "table", output_field=TextField())
            tables = tables.alias(full_name=name).filter(full_name__icontains=text)
        if self.chosen("show") == "unfinished":
            return tables.filter(settled_at=None)
        return with_adjustments(tables) if self.chosen("show") == "adjusted" else tables


class LogFilter(Filter):
    level = forms.ChoiceField(
        required=False, choices=[("", "Everything"), ("warning", "Warnings and errors"), ("error", "Errors")]
    )

    def apply(self, events: QuerySet[Event]) -> QuerySet[Event]:
        levels = Event.Level.values
        return events.filter(level__in=levels[levels.index(self.chosen("level") or "info") :])


def with_adjustments(tables: QuerySet[TableImport]) -> QuerySet[TableImport]:
    return tables.exclude(adjustments=[])
