from collections.abc import Callable

from django.contrib import messages
from django.db.models import Model, ProtectedError
from django.http import HttpResponse
from django.shortcuts import redirect, render

from frontend.http import PageRequest
from lightning_web.jobs.services import registry


def confirm_deletion(
    request: PageRequest,
    thing: Model,
    noun: str,
    consequence: str,
    *,
    list_url: str = "",
    delete: Callable[..., None] = registry.delete,
) -> HttpResponse:
    """Ask on GET and delete on POST. The URL of the things' list is usually named after them."""
    list_url, name = list_url or f"{noun}s", str(thing)
    if request.method != "POST":
        context = {"thing": thing, "noun": noun, "consequence": consequence, "list_url": list_url}
        return render(request, "delete.html", context)
    try:
        delete(thing, by=request.user)
    except ProtectedError as error:
        names = ", ".join(sorted(map(str, error.protected_objects)))
        messages.error(request, f"{name} is used by saved configs. Change or delete them first: {names}.")
    else:
        messages.success(request, f"Deleted the {noun} {name}.")
    return redirect(list_url)
