from django.contrib import admin
from django.urls import include, path

from lightning_web.health import health

urlpatterns = [
    path("health/", health, name="health"),
    path("api/v1/", include("lightning_web.api.urls")),
    path("admin/", admin.site.urls),
    path("", include("frontend.urls")),
]
