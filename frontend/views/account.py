"""Signing in, and a user's own password and API tokens."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from frontend.forms.registry import TokenForm
from frontend.http import PageRequest, page_of, posted
from frontend.views.deleting import confirm_deletion
from lightning_web.guards import client_address
from lightning_web.jobs.permissions import access, audit, sign_ins
from lightning_web.jobs.services import accounts


class SignIn(LoginView):
    """Audits every attempt, and cuts off whoever guesses."""

    template_name = "account/sign_in.html"
    extra_context = {"has_users": User.objects.exists}

    def post(self, request: HttpRequest, *args: str, **kwargs: object) -> HttpResponse:
        username, address = request.POST.get("username", ""), client_address(request)
        if sign_ins.is_locked_out(username, address):
            unchecked = AuthenticationForm(request, initial={"username": username})
            context = self.get_context_data(form=unchecked, is_locked_out=True)
            headers = {"Retry-After": int(sign_ins.WINDOW.total_seconds())}
            return self.render_to_response(context, status=429, headers=headers)
        form = self.get_form()
        if not form.is_valid():
            sign_ins.note_failure(username, address)
            return self.form_invalid(form)
        sign_ins.note_success(form.get_user(), address)
        return self.form_valid(form)


@sensitive_post_parameters()
def change_password(request: PageRequest) -> HttpResponse:
    form = PasswordChangeForm(request.user, posted(request))
    form.fields["new_password1"].help_text = "At least 8 characters, and not a common password."
    form.fields["new_password2"].help_text = ""
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        audit.record(request.user, "change", request.user, "password")
        messages.success(request, "Your password is changed, and your other sessions are signed out.")
        return redirect("jobs")
    return render(request, "account/password.html", {"form": form})


@never_cache
def token_list(request: PageRequest) -> HttpResponse:
    """A new token is in the reply to the POST and nowhere else, not even in the session."""
    form, secret = TokenForm(posted(request)), None
    if form.is_valid():
        _, secret = accounts.issue_token(request.user, by=request.user, **form.cleaned_data)
        form = TokenForm()
    page = page_of(request, access.tokens_for(request.user))
    return render(request, "account/tokens.html", {"form": form, "page": page, "secret": secret})


def delete_token(request: PageRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(access.tokens_for(request.user), pk=pk)
    return confirm_deletion(
        request,
        token,
        "token",
        "Programs that use it are refused from then on.",
        delete=accounts.revoke_token,
    )
