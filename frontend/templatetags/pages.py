"""How states, numbers, times and links are written in the pages."""

from collections.abc import Iterable
from datetime import datetime
from urllib.parse import urlencode

from django import template
from django.core.paginator import Page
from django.db.models import Model
from django.forms import BoundField
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from frontend import signposts
from importer.errors import BadValueError, DuplicateKeyError, SettingsError, SourceError, UnsupportedError
from importer.phrases import counted
from lightning_web.jobs import wording
from lightning_web.jobs.failure import Failure
from lightning_web.jobs.models import ImportJob, JobState
from lightning_web.jobs.permissions import roles

register = template.Library()
register.filter("count", counted)
register.filter("with_fields", signposts.with_fields)
register.filter("role", roles.role_of)

_SIZE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
_AGE_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_FAULTS_OF_THE_INPUT = {
    kind.__name__ for kind in (BadValueError, DuplicateKeyError, SettingsError, SourceError, UnsupportedError)
}
_TONES = {
    JobState.QUEUED: "idle",
    JobState.RUNNING: "busy",
    JobState.PAUSED: "warn",
    JobState.SUCCEEDED: "good",
    JobState.SUCCEEDED_WITH_REJECTS: "warn",
    JobState.FAILED: "bad",
    JobState.CANCELLED: "idle",
}


@register.filter
def number(value: int) -> str:
    return f"{value:,}"


@register.filter
def sentences(messages: Iterable[str]) -> str:
    """Unlike the `join` filter, it leaves the escaping to what follows."""
    return " ".join(messages)


@register.filter
def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 0.1 else wording.duration(seconds)


@register.filter
def size(size_bytes: float) -> str:
    power = max(0, int(size_bytes).bit_length() - 1) // 10
    return f"{size_bytes / 1024**power:,.{1 if power else 0}f} {_SIZE_UNITS[power]}"


@register.filter
def exact(moment: datetime) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"


@register.filter
def ago(moment: datetime) -> str:
    """A relative time, with the exact one as its tooltip."""
    age_s = (timezone.now() - moment).total_seconds()
    ages = (f"{age_s // unit_s:.0f} {unit} ago" for unit, unit_s in _AGE_UNITS if age_s >= unit_s)
    html = '<time datetime="{}" title="{}">{}</time>'
    return format_html(html, moment.isoformat(timespec="seconds"), exact(moment), next(ages, "just now"))


@register.filter
def tone(job: ImportJob) -> str:
    """The name of a state's colour, in the style sheet and among the icons."""
    return "warn" if job.is_stalled else _TONES[JobState(job.state)]


@register.filter
def state_word(job: ImportJob) -> str:
    if job.is_stalled:
        return "Stalled"
    return "Checked" if job.check_only and job.has_succeeded else job.get_state_display()


@register.filter
def needs_a_change(failure: Failure | None) -> bool:
    """Whether the same files and settings would fail again, so that resuming is not the next step."""
    return failure is not None and failure.kind in _FAULTS_OF_THE_INPUT and not table_to_redo(failure)


@register.filter
def table_to_redo(failure: Failure | None) -> str:
    """The name of the table that the failure's fix says to redo, if any. It may be a finished one."""
    return failure.place if failure and "Redo this table" in failure.fix else ""


@register.simple_tag(takes_context=True)
def advice(context: template.Context, message: str) -> str:
    """A message about a job, whose settings lead to their fields for those who can clone it."""
    job = context["job"]
    if job.command_key or not context["request"].may_operate:
        return message
    return signposts.with_fields(message, reverse("clone-job", args=[job.pk]))


@register.simple_tag
def link_with(request: HttpRequest, **changes: object) -> str:
    """The current page with some parameters changed. An empty value removes one."""
    query = request.GET.dict() | changes
    return f"{request.path}?{urlencode({name: value for name, value in query.items() if value})}".rstrip("?")


@register.inclusion_tag("parts/pager.html")
def pager(request: HttpRequest, page: "Page[Model]", parameter: str, anchor: str) -> dict[str, object]:
    steps = [("First", 1), ("Previous", page.number - 1)] if page.has_previous() else []
    steps += [("Next", page.number + 1), ("Last", page.paginator.num_pages)] if page.has_next() else []
    links = [(label, link_with(request, **{parameter: target})) for label, target in steps]
    return {"page": page, "links": links, "anchor": anchor}


@register.inclusion_tag("parts/field.html")
def field(bound: BoundField) -> dict[str, object]:
    return {"field": bound}
