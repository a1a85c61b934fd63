"""New import, once its source is chosen, and the saved configs that it can start from."""

from dataclasses import replace

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from frontend.forms.imports import ConfigForm, ImportForm, SourceForm, draft_like
from frontend.forms.settings import DEFINITION
from frontend.http import (
    PageRequest,
    attachment,
    numbers_in,
    operators_only,
    page_of,
    posted,
    refusals_as_messages,
    requested_job,
)
from frontend.outlook import MAX_FILES_SHOWN, Outlook, without_proposals
from frontend.views.deleting import confirm_deletion
from frontend.views.sources import MAX_OFFERED
from importer.config import dump_toml
from importer.errors import ImporterError
from lightning_web.jobs.documents import Document, nest
from lightning_web.jobs.models import Connection, ImportConfig, ImportJob
from lightning_web.jobs.permissions import access
from lightning_web.jobs.services import registry, submissions
from lightning_web.jobs.services.drafts import Draft


@sensitive_post_parameters("toml")
@operators_only
def draft_import(request: PageRequest) -> HttpResponse:
    if request.method != "POST":
        return _first_preview(request)
    form = ImportForm(request.user, request.POST)
    if form.is_valid() and (response := _act(request, form)):
        return response
    if form.errors:
        return render(request, "imports/draft.html", {"form": form})
    return _preview_again(request, form)


def _first_preview(request: PageRequest) -> HttpResponse:
    """Of the source in the URL, under a saved config's settings if that names one too."""
    asked = SourceForm(request.user, request.GET)
    if not asked.is_valid():
        messages.error(request, "That source is gone, or was not granted to you.")
        return redirect("new-import")
    source, configs = asked.draft(), access.configs_for(request.user)
    config = configs.filter(pk__in=numbers_in(request.GET.getlist("config"))).first()
    draft, stated = draft_like(config) if config else (Draft(), {})
    draft = replace(draft, storage=source.storage, upload=source.upload, path=source.path)
    draft = replace(draft, connection=draft.connection or _usual_connection(request))
    return _preview(request, draft, stated, context={"like": config, "configs": configs[:MAX_OFFERED]})


def _act(request: PageRequest, form: ImportForm) -> HttpResponse | None:
    """Do what the pressed button says. None leaves the user on the form."""
    pressed = request.POST
    if "download" in pressed:
        return HttpResponse(
            dump_toml(nest(form.stated)), headers=attachment("import.toml", "application/toml")
        )
    if form.notices:  # Nothing starts with settings that its user has not seen.
        return None
    if "save" in pressed and (config := form.save_as(ImportConfig())):
        return _saved(request, config)
    if pressed.keys() & {"start", "check"} and not _has_stale_table(request, form):
        job = form.submit(check_only="check" in pressed)
        return redirect("job", job.pk) if job else None
    return None


def _has_stale_table(request: PageRequest, form: ImportForm) -> bool:
    """Whether the table is as proposed, but for settings that have changed since."""
    shown, definition = form.cleaned_data["shown"], form.stated.get(DEFINITION)
    if not definition or definition != shown.proposed.get(DEFINITION):
        return False
    others = {key: value for key, value in form.stated.items() if key != DEFINITION}
    proposed_now = Outlook(request.user, form.draft(), others, shown.file).stated
    if proposed_now.get(DEFINITION, definition) == definition:
        return False
    form.notices.append("Nothing has started: your changes lead to another table definition. Look it over.")
    return True


def _preview_again(request: PageRequest, sent: ImportForm) -> HttpResponse:
    shown, pressed = sent.cleaned_data["shown"], request.POST
    # A look at another file must not change the settings, and neither must a preset be overruled.
    if "file" in pressed or pressed.get("preset"):
        shown.proposed = {key: value for key, value in shown.proposed.items() if key == DEFINITION}
    context: dict[str, object] = {"notices": sent.notices}
    if "test" in pressed and sent.draft().connection:
        context |= _test(sent.cleaned_data["connection"])
    stated = without_proposals(sent.stated, shown)
    return _preview(request, sent.draft(), stated, pressed.get("file", shown.file), context)


def _preview(
    request: PageRequest,
    draft: Draft,
    stated: Document,
    file: str = "",
    context: dict[str, object] | None = None,
) -> HttpResponse:
    outlook = Outlook(request.user, draft, stated, file)
    form = ImportForm(request.user, None)
    form.fill(draft, outlook.stated)
    form.initial["shown"] = outlook.shown().model_dump_json()
    form.explain(outlook.proposals)
    files = outlook.source.files[:MAX_FILES_SHOWN] if outlook.source else []
    own = {"form": form, "outlook": outlook, "files": files}
    return render(request, "imports/draft.html", own | (context or {}))


def _test(connection: Connection) -> dict[str, object]:
    try:
        return {"version": registry.check_connection(connection)}
    except ImporterError as error:
        return {"refusal": error}


def _usual_connection(request: PageRequest) -> Connection | None:
    """The only one, or else that of the user's last job."""
    granted = access.connections_for(request.user)
    if len(few := granted[:2]) == 1:
        return few[0]
    last = ImportJob.objects.filter(created_by=request.user, connection__in=granted).first()
    return last.connection if last else None


@require_safe
@operators_only
def clone_job(request: PageRequest, pk: int) -> HttpResponse:
    job = requested_job(request, pk)
    return _preview(request, *draft_like(job), context={"like": job})


@require_POST
@operators_only
def start_checked_job(request: PageRequest, pk: int) -> HttpResponse:
    """Import what a check has just looked at."""
    job = get_object_or_404(access.jobs_for(request.user), pk=pk, check_only=True)
    with refusals_as_messages(request):
        job = submissions.submit_draft(request.user, draft_like(job)[0])
    return redirect("job", job.pk)


@require_safe
@operators_only
def use_config(request: PageRequest, pk: int) -> HttpResponse:
    config = _config(request, pk)
    draft, stated = draft_like(config)
    with refusals_as_messages(request):
        draft = replace(draft, path=Draft(config=config).completed().path)
    return _preview(request, draft, stated, context={"like": config})


@require_safe
def config_list(request: PageRequest) -> HttpResponse:
    page = page_of(request, access.configs_for(request.user))
    return render(request, "imports/configs.html", {"page": page})


@sensitive_post_parameters("toml")
@operators_only
def edit_config(request: PageRequest, pk: int) -> HttpResponse:
    config = _config(request, pk)
    title = config.name
    form = ConfigForm(request.user, posted(request))
    form.fill(*draft_like(config))
    form.initial["schedule"] = config.schedule
    if form.save_as(config):
        for notice in form.notices:
            messages.warning(request, notice)
        return _saved(request, config)
    return render(request, "imports/config.html", {"form": form, "config": config, "title": title})


@operators_only
def delete_config(request: PageRequest, pk: int) -> HttpResponse:
    consequence = "Jobs that were started from it keep their settings."
    return confirm_deletion(request, _config(request, pk), "config", consequence)


def _config(request: PageRequest, pk: int) -> ImportConfig:
    return get_object_or_404(access.configs_for(request.user), pk=pk)


def _saved(request: PageRequest, config: ImportConfig) -> HttpResponse:
    messages.success(request, f"Saved the config {config}.")
    return redirect("configs")
