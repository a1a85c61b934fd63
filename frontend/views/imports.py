"""New imports, and the saved configs that they can start from."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from frontend.forms.imports import ImportForm
from frontend.http import PageRequest, page_of, posted
from frontend.views.deleting import confirm_deletion
from lightning_web.jobs import access
from lightning_web.jobs.models import ImportConfig, ImportJob

MAX_CONFIGS_OFFERED = 8


def new_import(request: PageRequest, like: ImportJob | ImportConfig | None = None) -> HttpResponse:
    form = ImportForm(request.user, posted(request), like)
    if "save" in request.POST:
        if config := form.save_as(ImportConfig()):
            return _saved(request, config)
    elif job := form.submit():
        return redirect("job", job.pk)
    configs = access.configs_for(request.user)[:MAX_CONFIGS_OFFERED]
    return render(request, "imports/new.html", {"form": form, "like": like, "configs": configs})


def clone_job(request: PageRequest, pk: int) -> HttpResponse:
    return new_import(request, get_object_or_404(access.jobs_for(request.user), pk=pk))


def use_config(request: PageRequest, pk: int) -> HttpResponse:
    return new_import(request, _config(request, pk))


@require_safe
def config_list(request: PageRequest) -> HttpResponse:
    page = page_of(request, access.configs_for(request.user))
    return render(request, "imports/configs.html", {"page": page})


def edit_config(request: PageRequest, pk: int) -> HttpResponse:
    config = _config(request, pk)
    title = config.name
    form = ImportForm(request.user, posted(request), config)
    if form.save_as(config):
        return _saved(request, config)
    return render(request, "imports/config.html", {"form": form, "config": config, "title": title})


def delete_config(request: PageRequest, pk: int) -> HttpResponse:
    consequence = "Jobs that were started from it keep their settings."
    return confirm_deletion(request, _config(request, pk), "config", consequence)


def _config(request: PageRequest, pk: int) -> ImportConfig:
    return get_object_or_404(access.configs_for(request.user), pk=pk)


def _saved(request: PageRequest, config: ImportConfig) -> HttpResponse:
    messages.success(request, f"Saved the config {config}.")
    return redirect("configs")
