"""Conflict review: a job's own conflicts, and those that Lightning has recorded on a target."""

from dataclasses import replace

from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from frontend.comparison import compare
from frontend.forms.filters import ConflictFilterForm, LightningFilter
from frontend.http import (
    MAX_SUGGESTIONS,
    PageRequest,
    attachment,
    numbers_in,
    operators_only,
    page_number,
    refusals_as_messages,
    requested_job,
)
from importer.errors import ImporterError
from importer.phrases import counted
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.permissions import access
from lightning_web.jobs.reports import receipts
from lightning_web.jobs.services import reviews

CONFLICTS_PER_PAGE = 25
MAX_RECENT_JOBS = 10


@require_safe
def conflict_list(request: PageRequest, pk: int) -> HttpResponse:
    """It counts no records, as there may be millions."""
    job, filters, number = requested_job(request, pk), ConflictFilterForm(request.GET), page_number(request)
    first = (number - 1) * CONFLICTS_PER_PAGE
    found = list(reviews.find_conflicts(job, filters.wanted())[first : first + CONFLICTS_PER_PAGE + 1])
    context = {
        "job": job,
        "filters": filters,
        "total": receipts.table_totals(job)["conflicts"],
        "comparisons": [compare(conflict, is_brief=True) for conflict in found[:CONFLICTS_PER_PAGE]],
        "number": number,
        "has_more": len(found) > CONFLICTS_PER_PAGE,
        "suggestions": {
            "tables": job.tables.filter(conflicts__gt=0)[:MAX_SUGGESTIONS],
            "indexes": sorted({conflict.index_name for conflict in found}),
            "files": sorted({file for each in found for file in (each.kept_file, each.lost_file) if file}),
        },
    }
    return render(request, "review/conflicts.html", context)


@require_POST
@operators_only
def mark(request: PageRequest, pk: int) -> HttpResponse:
    """One conflict, the ticked ones, or all that pass the filter in the URL."""
    job, wanted, sent = requested_job(request, pk), ConflictFilterForm(request.GET).wanted(), request.POST
    single = numbers_in([*sent.getlist("review"), *sent.getlist("reopen")])
    if "all" not in sent:
        wanted = replace(wanted, ids=single or numbers_in(sent.getlist("ticked")))
    count = reviews.mark_conflicts(job, wanted, by=request.user, reviewed="reopen" not in sent)
    if not single:
        messages.success(request, f"Marked {counted(count, 'conflict')} as reviewed.")
    return _back_to_list(request, job, f"#conflict-{single[0]}" if single else "")


@require_safe
def export(request: PageRequest, pk: int) -> StreamingHttpResponse:
    found = reviews.find_conflicts(requested_job(request, pk), ConflictFilterForm(request.GET).wanted())
    headers = attachment(f"job-{pk}-conflicts.csv", "text/csv")
    return StreamingHttpResponse(reviews.export_conflicts(found), headers=headers)


def conflict_page(request: PageRequest, pk: int, conflict_id: int) -> HttpResponse:
    """Both rows in full. A POST keeps the other one."""
    job = requested_job(request, pk)
    conflict = get_object_or_404(reviews.find_conflicts(job), pk=conflict_id)
    if request.method == "POST":
        with refusals_as_messages(request):
            # A second click, or a page that is out of date, must not swap the rows back.
            if request.POST.get("was_reversed") == str(conflict.is_reversed):
                reviews.keep_other_row(conflict, by=request.user)
            messages.success(request, f"{conflict.table.name} now holds the other row.")
            return _back_to_list(request, job)
    context = {"job": job, "comparison": compare(conflict, is_brief=False)}
    return render(request, "review/conflict.html", context)


def _back_to_list(request: PageRequest, job: ImportJob, anchor: str = "") -> HttpResponse:
    return redirect(f"{reverse('conflicts', args=[job.pk])}?{request.GET.urlencode()}".rstrip("?") + anchor)


@require_safe
def lightning_conflicts(request: PageRequest) -> HttpResponse:
    connections = access.connections_for(request.user)
    filters, number = LightningFilter(request.GET), page_number(request)
    connection = connections.filter(pk__in=numbers_in(request.GET.getlist("connection"))).first()
    context: dict[str, object] = {
        "jobs": access.jobs_for(request.user).filter(rows_lost__gt=0)[:MAX_RECENT_JOBS],
        "connections": connections,
        "connection": connection,
        "filters": filters,
        "number": number,
    }
    if connection:
        wanted = {name: filters.chosen(name) for name in filters.fields}
        try:
            context["found"] = reviews.lightning_conflicts(request.user, connection, page=number, **wanted)
        except ImporterError as error:
            context["refusal"] = error
    return render(request, "review/lightning.html", context)
