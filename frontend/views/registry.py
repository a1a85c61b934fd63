"""The administrators' pages: connections, storages, webhooks and users."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from frontend.forms.registry import ConnectionForm, StorageForm, UserForm, WebhookForm
from frontend.http import PageRequest, administrators_only, page_of, posted
from frontend.views.deleting import confirm_deletion
from importer.errors import ImporterError
from lightning_web.jobs.models import Connection, ImportJob, Storage, Webhook
from lightning_web.jobs.services import registry

MAX_DELIVERIES_SHOWN = 20
_JOBS_REMAIN = (
    "Its jobs remain, but only administrators will see them. Each keeps an encrypted copy of the credentials "
    "that it ran with, so an unfinished one can still go on."
)


@administrators_only
def connection_list(request: PageRequest) -> HttpResponse:
    page = page_of(request, Connection.objects.prefetch_related("users"))
    return render(request, "registry/connections.html", {"page": page})


@sensitive_post_parameters()
@administrators_only
def edit_connection(request: PageRequest, pk: int | None = None) -> HttpResponse:
    connection = Connection() if pk is None else get_object_or_404(Connection, pk=pk)
    context: dict[str, object] = {"title": connection.name or "New connection"}
    context["form"] = form = ConnectionForm(posted(request), connection)
    if "test" in request.POST:
        context |= _test(form)
        if request.htmx:
            return render(request, "registry/_test.html", context)
    elif form.store(request.user):
        messages.success(request, f"Saved the connection {connection}.")
        return redirect("connections" if pk or ImportJob.objects.exists() else "new-import")
    return render(request, "registry/connection.html", context)


def _test(form: ConnectionForm) -> dict[str, object]:
    """Try the connection as the form has it, and save nothing."""
    form.fields["name"].required = False
    if form.is_valid():
        try:
            registry.apply_password(form.instance, form.new_password)
            return {"version": registry.check_connection(form.instance)}
        except ValidationError as error:
            form.add_error(None, error)
        except ImporterError as error:
            return {"refusal": error}
    return {}


@administrators_only
def delete_connection(request: PageRequest, pk: int) -> HttpResponse:
    consequence = f"Its grants go with it; the database is untouched. {_JOBS_REMAIN}"
    return confirm_deletion(request, get_object_or_404(Connection, pk=pk), "connection", consequence)


@administrators_only
def storage_list(request: PageRequest) -> HttpResponse:
    page = page_of(request, Storage.objects.prefetch_related("users"))
    return render(request, "registry/storages.html", {"page": page})


@sensitive_post_parameters()
@administrators_only
def edit_storage(request: PageRequest, pk: int | None = None) -> HttpResponse:
    storage = Storage() if pk is None else get_object_or_404(Storage, pk=pk)
    title = storage.name or "New storage"
    form = StorageForm(posted(request), storage)
    if form.store(request.user):
        messages.success(request, f"Saved the storage {storage}.")
        return redirect("storages")
    return render(request, "registry/storage.html", {"form": form, "title": title})


@administrators_only
def delete_storage(request: PageRequest, pk: int) -> HttpResponse:
    consequence = f"Its grants go with it; the files are untouched. {_JOBS_REMAIN}"
    return confirm_deletion(request, get_object_or_404(Storage, pk=pk), "storage", consequence)


@administrators_only
def webhook_list(request: PageRequest) -> HttpResponse:
    page = page_of(request, Webhook.objects.prefetch_related("users"))
    return render(request, "registry/webhooks.html", {"page": page})


@never_cache
@sensitive_post_parameters()
@administrators_only
def edit_webhook(request: PageRequest, pk: int | None = None) -> HttpResponse:
    """A new secret is in the reply to the POST and nowhere else."""
    webhook = Webhook() if pk is None else get_object_or_404(Webhook, pk=pk)
    title = webhook.name or "New webhook"
    form = WebhookForm(posted(request), webhook)
    if form.store(request.user) and not form.new_secret:
        messages.success(request, f"Saved the webhook {webhook}.")
        return redirect("webhooks")
    deliveries = webhook.deliveries.all()[:MAX_DELIVERIES_SHOWN] if pk else None
    return render(request, "registry/webhook.html", {"form": form, "title": title, "deliveries": deliveries})


@administrators_only
def delete_webhook(request: PageRequest, pk: int) -> HttpResponse:
    consequence = "Jobs and configs that name it go on without it, and what is not yet delivered is dropped."
    return confirm_deletion(request, get_object_or_404(Webhook, pk=pk), "webhook", consequence)


@administrators_only
def user_list(request: PageRequest) -> HttpResponse:
    users = User.objects.annotate(token_count=Count("tokens")).prefetch_related(
        "connections", "storages", "groups"
    )
    return render(request, "registry/users.html", {"page": page_of(request, users.order_by("username"))})


@sensitive_post_parameters()
@administrators_only
def edit_user(request: PageRequest, pk: int | None = None) -> HttpResponse:
    user = User() if pk is None else get_object_or_404(User, pk=pk)
    title = user.username or "New user"
    form = UserForm(posted(request), user, editor=request.user)
    if form.store(request.user):
        if user == request.user:
            update_session_auth_hash(request, user)
        messages.success(request, f"Saved the user {user}.")
        return redirect("users")
    return render(request, "registry/user.html", {"form": form, "title": title})
