from django.contrib import messages
from django.db.models import Model, ProtectedError
from django.http import HttpResponse
from django.shortcuts import redirect, render

from frontend.http import PageRequest


def confirm_deletion(request: PageRequest, thing: Model, noun: str, consequence: str) -> HttpResponse:
    """Ask on GET and delete on POST. The URL of the things' list is named after them."""
    list_url = f"{noun}s"
    if request.method != "POST":
        context = {"thing": thing, "noun": noun, "consequence": consequence, "list_url": list_url}
        return render(request, "delete.html", context)
    try:
        thing.delete()
    except ProtectedError as error:
        names = ", ".join(sorted(map(str, error.protected_objects)))
        messages.error(request, f"{thing} is used by saved configs. Change or delete them first: {names}.")
    else:
        messages.success(request, f"Deleted the {noun} {thing}.")
    return redirect(list_url)
