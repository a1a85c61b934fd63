from collections.abc import Callable

from django.http import HttpResponse, HttpResponseRedirect
from django.utils.cache import patch_cache_control, patch_vary_headers
from django.utils.functional import SimpleLazyObject
from django_htmx.http import HttpResponseClientRedirect

from frontend.http import PageRequest
from lightning_web.jobs.permissions import roles

CONTENT_SECURITY_POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

Handler = Callable[[PageRequest], HttpResponse]


def page_headers(get_response: Handler) -> Handler:
    """Keeps foreign code out of the pages, and whole pages and their fragments apart."""

    def middleware(request: PageRequest) -> HttpResponse:
        # For the templates. The user is known only further down the chain, hence lazy.
        request.may_operate = SimpleLazyObject(lambda: roles.has_role(request.user, roles.Role.OPERATOR))
        response = get_response(request)
        if "HX-Request" in request.headers and isinstance(response, HttpResponseRedirect):
            # Or a poll that outlives its session would draw the sign-in page inside the job's.
            response = HttpResponseClientRedirect(response.url)
        response.headers.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        patch_vary_headers(response, ["HX-Request"])
        patch_cache_control(response, private=True, no_cache=True)
        return response

    return middleware
