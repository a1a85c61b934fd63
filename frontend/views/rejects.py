"""Rejected rows: reading them, downloading them, and importing them again once repaired."""

from django.contrib import messages
from django.core.paginator import Page
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from frontend.forms.filters import RejectFilter
from frontend.http import (
    MAX_SUGGESTIONS,
    PageRequest,
    attachment,
    numbers_in,
    operators_only,
    page_of,
    refusals_as_messages,
    requested_job,
)
from frontend.views.sources import store_posted_files
from lightning_web.jobs.models import ImportJob, RejectedRow, TableImport
from lightning_web.jobs.reports import exports
from lightning_web.jobs.services import repairs, reviews

MAX_EDITED_BYTES = 2**13  # A page of longer rows would not fit in a form.


@require_safe
def reject_list(request: PageRequest, pk: int) -> HttpResponse:
    """One table at a time, since a repair is an import into one table."""
    job = requested_job(request, pk)
    named = reviews.tables_named(job, RejectFilter(request.GET).chosen("table"))
    return _show(request, job, named.filter(rows_rejected__gt=0).first())


def _show(request: PageRequest, job: ImportJob, table: TableImport | None) -> HttpResponse:
    filters = RejectFilter(request.GET)
    context: dict[str, object] = {
        "job": job,
        "table": table,
        "filters": filters,
        "suggestions": {"tables": job.tables.filter(rows_rejected__gt=0)[:MAX_SUGGESTIONS]},
    }
    if table:
        page = page_of(request, filters.apply(table.rejected_rows.select_related("reimport")))
        context |= {"page": page, "rows": _rows(request, page), "files": exports.reject_files(table)}
        context["may_repair"] = request.may_operate and table.settled_at and not job.check_only
    return render(request, "review/rejects.html", context)


def _rows(request: PageRequest, page: "Page[RejectedRow]") -> list[tuple[RejectedRow, str, bool]]:
    """Each row, its text, and whether that can be edited. After a refusal, the edits are still there."""
    rows = []
    for row in page:
        text = request.POST.get(f"row-{row.pk}", repairs.source_text(row)[:MAX_EDITED_BYTES])
        rows.append((row, text, repairs.is_waiting(row) and len(row.text) <= MAX_EDITED_BYTES))
    return rows


@require_POST
@operators_only
def reimport(request: PageRequest, pk: int, position: int) -> HttpResponse:
    job = requested_job(request, pk)
    table = get_object_or_404(job.tables, position=position)
    with refusals_as_messages(request):
        edited = _edited_rows(request, table)
        upload = store_posted_files(request) if request.FILES else None
        if edited or upload or "unchanged" in request.POST:
            new_job = repairs.reimport_rejects(table, by=request.user, repairs=edited, upload=upload)
            return redirect("job", new_job.pk)
        messages.error(request, "Nothing was imported, as you have changed no row and chosen no file.")
    return _show(request, job, table)


def _edited_rows(request: PageRequest, table: TableImport) -> dict[int, str]:
    edited = {}
    sent = numbers_in(name.removeprefix("row-") for name in request.POST if name.startswith("row-"))
    for row in table.rejected_rows.filter(pk__in=sent):
        text, original = request.POST.get(f"row-{row.pk}", ""), repairs.source_text(row)
        if text.strip() and text.splitlines() != original.splitlines():  # Browsers end every line with CR LF.
            edited[row.pk] = text if "\r\n" in original else text.replace("\r\n", "\n")
    return edited


@require_safe
def download(request: PageRequest, pk: int, position: int) -> StreamingHttpResponse:
    table = get_object_or_404(requested_job(request, pk).tables, position=position)
    for file in exports.reject_files(table):
        if request.GET.get("name", file.name) == file.name:
            return StreamingHttpResponse(file.content(), headers=attachment(file.name, "text/plain"))
    raise Http404


@require_safe
def export(request: PageRequest, pk: int) -> StreamingHttpResponse:
    rows = repairs.export_rejects(repairs.find_rejects(requested_job(request, pk)))
    return StreamingHttpResponse(rows, headers=attachment(f"job-{pk}-rejects.csv", "text/csv"))
