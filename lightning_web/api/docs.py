"""The page that shows the OpenAPI document. All of its files come from this server."""

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from drf_spectacular.views import SpectacularSwaggerSplitView

# The pages' own policy, but for the icons in Swagger UI's style sheet.
POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

_view = SpectacularSwaggerSplitView.as_view(url_name="api:schema", template_name="api/docs.html")


def docs_page(request: HttpRequest) -> HttpResponseBase:
    """As a plain view, it sends a visitor to the sign-in page."""
    response: HttpResponseBase = _view(request)
    response["Content-Security-Policy"] = POLICY
    return response
