"""What administrators watch: the workers, and the audit trail."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from frontend.forms.filters import AuditFilter
from frontend.http import PageRequest, administrators_only, page_of
from lightning_web.jobs.models import ImportJob, JobState, Worker
from lightning_web.jobs.permissions import access


@require_safe
@administrators_only
def worker_list(request: PageRequest) -> HttpResponse:
    workers = list(Worker.objects.all())
    alive = [worker for worker in workers if worker.is_alive]
    context = {
        "workers": workers,
        "alive": len(alive),
        "threads": sum(worker.threads for worker in alive),
        "busy_threads": sum(worker.busy_threads for worker in alive),
        "queued": ImportJob.objects.filter(state=JobState.QUEUED).count(),
    }
    return render(request, "oversight/_workers.html" if request.htmx else "oversight/workers.html", context)


@require_safe
@administrators_only
def audit_trail(request: PageRequest) -> HttpResponse:
    filters = AuditFilter(request.GET)
    page = page_of(request, filters.apply(access.audit_for(request.user)))
    return render(request, "oversight/audit.html", {"page": page, "filters": filters})
