"""The job list, a job's page, and what can be done to a job."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe

from frontend import phases
from frontend.forms.filters import JobFilter, LogFilter, TableFilter, with_adjustments
from frontend.http import PageRequest, page_of, polling_status
from frontend.templatetags.pages import exact
from importer.config import dump_toml
from importer.errors import ImporterError
from lightning_web.jobs import access, services, timeline
from lightning_web.jobs.models import ImportJob


@require_safe
def job_list(request: PageRequest) -> HttpResponse:
    filters = JobFilter(request.GET)
    jobs = access.jobs_for(request.user).defer("masked_settings", "encrypted_settings")
    page = page_of(request, filters.apply(jobs))
    is_live = any(job.is_active for job in page)
    context = {"page": page, "filters": filters, "is_live": is_live}
    if request.htmx:
        return render(request, "jobs/_rows.html", context, status=polling_status(is_live=is_live))
    if not page and not filters.has_changed():
        context = {
            "has_connection": access.connections_for(request.user).exists(),
            "has_storage": access.storages_for(request.user).exists(),
        }
        return render(request, "jobs/welcome.html", context)
    return render(request, "jobs/list.html", context)


@require_safe
def job_page(request: PageRequest, pk: int) -> HttpResponse:
    job = _job(request, pk)
    # Import mode ends a moment after the job does, and the page must say so.
    is_live = job.is_active or job.import_mode == ImportJob.ImportMode.ON
    log_filter = LogFilter(request.GET)
    context = _tables(request, job) | {
        "job": job,
        "is_live": is_live,
        "log_filter": log_filter,
        "events": page_of(request, log_filter.apply(job.events.order_by("-id")), "log"),
    }
    if request.htmx:
        return render(request, "jobs/_refresh.html", context, status=polling_status(is_live=is_live))
    return render(request, "jobs/job.html", context | {"toml": dump_toml(job.masked_settings)})


def _tables(request: PageRequest, job: ImportJob) -> dict[str, object]:
    table_filter = TableFilter(request.GET)
    page = page_of(request, table_filter.apply(job.tables.all()), "tables")
    statuses, job_phases = timeline.table_statuses(job, page), timeline.job_phases(job)
    return {
        "table_filter": table_filter,
        "tables": page,
        "statuses": statuses,
        "job_phases": job_phases,
        "legend": phases.explain([*job_phases, *(span for status in statuses for span in status.phases)]),
        "adjusted_tables": with_adjustments(job.tables.all()).count(),
    }


@require_safe
def download_log(request: PageRequest, pk: int) -> StreamingHttpResponse:
    events = LogFilter(request.GET).apply(_job(request, pk).events.all())
    lines = (f"[{exact(e.created_at)}] [{e.level.upper()}] {e.message}\n" for e in events.iterator())
    return StreamingHttpResponse(lines, headers=_attachment(f"job-{pk}.log", "text/plain"))


@require_safe
def download_settings(request: PageRequest, pk: int) -> HttpResponse:
    toml = dump_toml(_job(request, pk).masked_settings)
    return HttpResponse(toml, headers=_attachment(f"job-{pk}.toml", "application/toml"))


@require_POST
def pause(request: PageRequest, pk: int) -> HttpResponse:
    return _act(request, pk, services.pause_job)


@require_POST
def resume(request: PageRequest, pk: int) -> HttpResponse:
    return _act(request, pk, services.resume_job)


def cancel(request: PageRequest, pk: int) -> HttpResponse:
    if request.method == "POST":
        return _act(request, pk, services.cancel_job)
    job = _job(request, pk)
    if "cancel" not in job.actions:
        return redirect("job", pk)
    return render(request, "jobs/cancel.html", {"job": job})


def _act(request: PageRequest, pk: int, action: Callable[..., ImportJob]) -> HttpResponse:
    try:
        action(_job(request, pk), by=request.user)
    except ImporterError as error:
        messages.error(request, str(error))
    return redirect("job", pk)


def _job(request: PageRequest, pk: int) -> ImportJob:
    return get_object_or_404(access.jobs_for(request.user), pk=pk)


def _attachment(name: str, media_type: str) -> dict[str, str | None]:
    return {
        "Content-Type": f"{media_type}; charset=utf-8",
        "Content-Disposition": content_disposition_header(as_attachment=True, filename=name),
    }
