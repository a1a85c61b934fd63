from django.urls import include, path

from lightning_web.health import health, readiness

urlpatterns = [
    path("health/", health, name="health"),
    path("health/ready/", readiness, name="readiness"),
    path("api/v1/", include("lightning_web.api.urls")),
    path("", include("lightning_web.compat.urls")),
    path("", include("frontend.urls")),
]
