"""The first page of New import: upload files, or find them in a storage."""

from pathlib import PurePosixPath
from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from frontend.forms.imports import SourceForm
from frontend.http import PageRequest, operators_only, refusals_as_messages
from frontend.views.deleting import confirm_deletion
from importer.errors import ImporterError
from lightning_web.guards import declared_bytes
from lightning_web.jobs.models import ImportJob, Storage, Upload
from lightning_web.jobs.permissions import access
from lightning_web.jobs.services import previews, uploads

MAX_OFFERED = 8  # Of saved configs, and of earlier uploads.
CHUNK_BYTES = 2**20


@require_safe
@operators_only
def choose_source(request: PageRequest) -> HttpResponse:
    user = request.user
    storages = list(access.storages_for(user))
    context: dict[str, object] = {
        "has_connection": access.connections_for(user).exists(),
        "storages": storages,
        "configs": access.configs_for(user)[:MAX_OFFERED],
        "uploads": [
            (upload, uploads.list_files(upload))
            for upload in access.uploads_for(user).filter(owner=user)[:MAX_OFFERED]
        ],
    }
    if storages:
        asked = SourceForm(user, request.GET)
        draft = asked.draft() if asked.is_valid() else None
        storage = (draft and draft.storage) or _usual_storage(request, storages)
        context |= _folder(request, storage, draft.path if draft else "")
    return render(request, "imports/source.html", context)


def _usual_storage(request: PageRequest, storages: list[Storage]) -> Storage:
    last = ImportJob.objects.filter(created_by=request.user, storage__in=storages).first()
    return (last and last.storage) or storages[0]


def _folder(request: PageRequest, storage: Storage, path: str) -> dict[str, object]:
    parts = PurePosixPath(path.strip("/")).parts
    context: dict[str, object] = {
        "storage": storage,
        "prefix": "".join(f"{part}/" for part in parts),
        "crumbs": [(part, "/".join(parts[:depth])) for depth, part in enumerate(parts, 1)],
    }
    try:
        folder = previews.browse_storage(request.user, storage, path, after=request.GET.get("after", ""))
    except ImporterError as error:
        return context | {"refusal": error}
    return context | {"folder": folder}


@require_POST
@operators_only
def new_upload(request: PageRequest) -> HttpResponse:
    """A plain form brings the files with it. upload.js brings none, and sends them one by one."""
    is_scripted = "scripted" in request.POST
    if not request.FILES and not is_scripted:
        messages.error(request, "Choose the files to upload.")
        return redirect("new-import")
    try:
        upload = store_posted_files(request)
    except ImporterError as error:
        if is_scripted:
            return _refusal(error)
        messages.error(request, str(error))
        return redirect("new-import")
    next_url = f"{reverse('draft-import')}?{urlencode({'upload': upload.pk})}"
    if is_scripted:
        return JsonResponse({"put": reverse("fill-upload", args=[upload.pk]), "next": next_url})
    return redirect(next_url)


def store_posted_files(request: PageRequest) -> Upload:
    upload = uploads.create_upload(request.user)
    for file in request.FILES.getlist("files"):
        uploads.store_file(upload, file.name or "", file.size or 0, file.chunks(), by=request.user)
    return upload


@require_http_methods(["PUT"])
@operators_only
def fill_upload(request: PageRequest, pk: int) -> HttpResponse:
    """The body is one file, and goes to disk as it arrives."""
    upload, size = _upload(request, pk), declared_bytes(request) or 0
    chunks = iter(lambda: request.read(CHUNK_BYTES), b"")
    try:
        uploads.store_file(upload, request.GET.get("name", ""), size, chunks, by=request.user)
    except ImporterError as error:
        return _refusal(error)
    return JsonResponse({})


@operators_only
def delete_upload(request: PageRequest, pk: int) -> HttpResponse:
    upload = _upload(request, pk)
    names = ", ".join(file.name for file in uploads.list_files(upload)[:MAX_OFFERED])
    consequence = f"Its files are removed from the server, so its jobs cannot be resumed or cloned. {names}"
    with refusals_as_messages(request):
        return confirm_deletion(
            request, upload, "upload", consequence, list_url="new-import", delete=uploads.delete_upload
        )
    return redirect("new-import")


def _upload(request: PageRequest, pk: int) -> Upload:
    return get_object_or_404(access.uploads_for(request.user), pk=pk)


def _refusal(error: ImporterError) -> JsonResponse:
    return JsonResponse({"refusal": str(error)}, status=400)
