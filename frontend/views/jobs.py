"""The job list, a job's page, and what can be done to a job."""

from collections.abc import Callable

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from frontend import charts, phases
from frontend.forms.filters import FileFilter, JobFilter, LogFilter, TableFilter
from frontend.forms.limits import LimitsForm
from frontend.http import (
    ROWS_PER_PAGE,
    PageRequest,
    attachment,
    operators_only,
    page_of,
    polling_status,
    refusals_as_messages,
    requested_job,
)
from frontend.templatetags.pages import exact
from importer.config import dump_toml
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.models.job import FINAL
from lightning_web.jobs.permissions import access
from lightning_web.jobs.reports import receipts, throughput, timeline
from lightning_web.jobs.services import steering

MAX_CHECKS_SHOWN = 50


@require_safe
def job_list(request: PageRequest) -> HttpResponse:
    filters = JobFilter(request.GET)
    jobs = access.jobs_for(request.user).defer("masked_settings", "encrypted_settings", "checks")
    page = page_of(request, filters.apply(jobs))
    is_live = any(job.is_active for job in page)
    context = {"page": page, "filters": filters, "is_live": is_live}
    if request.htmx:
        return render(request, "jobs/_rows.html", context, status=polling_status(is_live=is_live))
    if not page and not filters.has_changed():
        context = {"has_connection": access.connections_for(request.user).exists()}
        return render(request, "jobs/welcome.html", context)
    return render(request, "jobs/list.html", context)


@require_safe
def job_page(request: PageRequest, pk: int) -> HttpResponse:
    job = requested_job(request, pk)
    # Import mode ends a moment after the job does, and the page must say so.
    is_live = job.is_active or job.import_mode == ImportJob.ImportMode.ON
    log_filter = LogFilter(request.GET)
    worst_first = sorted(job.checks, key=lambda check: (check["passed"], not check["fatal"]))
    context = _tables(request, job) | {
        "job": job,
        "is_live": is_live,
        "is_final": job.state in FINAL,
        "chart": charts.rate_chart(throughput.history(job)),
        "binlog_positions": receipts.binlog_positions(job),
        "checks": worst_first[:MAX_CHECKS_SHOWN],
        "failed_checks": sum(not check["passed"] for check in job.checks),
        "log_filter": log_filter,
        "events": page_of(request, log_filter.apply(job.events.order_by("-id")), "log"),
    }
    if request.htmx:
        return render(request, "jobs/_refresh.html", context, status=polling_status(is_live=is_live))
    return render(
        request,
        "jobs/job.html",
        context | {"toml": dump_toml(job.masked_settings), "limits": LimitsForm(job)},
    )


def _tables(request: PageRequest, job: ImportJob) -> dict[str, object]:
    table_filter = TableFilter(request.GET)
    page = page_of(request, table_filter.apply(job.tables.all()), "tables")
    statuses, job_phases = timeline.table_statuses(job, page), timeline.job_phases(job)
    return {
        "table_filter": table_filter,
        "tables": page,
        "statuses": [(status, charts.phase_bars(job, status.phases)) for status in statuses],
        "job_phases": job_phases,
        "legend": phases.explain([*job_phases, *(span for status in statuses for span in status.phases)]),
        "totals": receipts.table_totals(job),
    }


@require_safe
def file_list(request: PageRequest, pk: int) -> HttpResponse:
    job, filters = requested_job(request, pk), FileFilter(request.GET)
    text = filters.chosen("q").lower()
    files = [file for file in receipts.source_files(job) if text in file.path.lower()]
    page = Paginator(files, ROWS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "jobs/files.html", {"job": job, "filters": filters, "page": page})


@require_safe
def download_log(request: PageRequest, pk: int) -> StreamingHttpResponse:
    events = LogFilter(request.GET).apply(requested_job(request, pk).events.all())
    lines = (f"[{exact(e.created_at)}] [{e.level.upper()}] {e.message}\n" for e in events.iterator())
    return StreamingHttpResponse(lines, headers=attachment(f"job-{pk}.log", "text/plain"))


@require_safe
def download_settings(request: PageRequest, pk: int) -> HttpResponse:
    toml = dump_toml(requested_job(request, pk).masked_settings)
    return HttpResponse(toml, headers=attachment(f"job-{pk}.toml", "application/toml"))


@require_POST
@operators_only
def pause(request: PageRequest, pk: int) -> HttpResponse:
    return _act(request, pk, steering.pause_job)


@require_POST
@operators_only
def resume(request: PageRequest, pk: int) -> HttpResponse:
    return _act(request, pk, steering.resume_job)


@operators_only
def cancel(request: PageRequest, pk: int) -> HttpResponse:
    if request.method == "POST":
        return _act(request, pk, steering.cancel_job)
    job = requested_job(request, pk)
    if "cancel" not in job.actions:
        return redirect("job", pk)
    return render(request, "jobs/cancel.html", {"job": job})


@require_POST
@operators_only
def change_limits(request: PageRequest, pk: int) -> HttpResponse:
    job = requested_job(request, pk)
    form = LimitsForm(job, request.POST.dict())
    if form.is_valid():
        with refusals_as_messages(request):
            steering.change_limits(job, by=request.user, **form.changes())
            messages.success(request, "The limits are changed.")
    for field in form:
        for error in field.errors:
            messages.error(request, f"{field.label}: {error}")
    return redirect("job", pk)


@operators_only
def empty_table(request: PageRequest, pk: int, position: int) -> HttpResponse:
    job = requested_job(request, pk)
    table = get_object_or_404(job.tables, position=position)
    if request.method != "POST":
        return render(
            request, "jobs/empty.html", {"job": job, "table": table, "is_final": job.state in FINAL}
        )
    with refusals_as_messages(request):
        (steering.redo_table if "redo" in request.POST else steering.empty_table)(job, table, by=request.user)
    return redirect("job", pk)


def _act(request: PageRequest, pk: int, action: Callable[..., ImportJob]) -> HttpResponse:
    with refusals_as_messages(request):
        action(requested_job(request, pk), by=request.user)
    return redirect("job", pk)
