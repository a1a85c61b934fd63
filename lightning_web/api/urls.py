from django.urls import path, re_path
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.routers import DefaultRouter

from lightning_web.api import administration, jobs, losses, registry, sources
from lightning_web.api.base import ID
from lightning_web.api.docs import docs_page
from lightning_web.api.errors import not_found

app_name = "api"

router = DefaultRouter()
router.include_format_suffixes = False
router.register("jobs", jobs.JobViewSet, "job")
router.register("jobs", losses.LossViewSet, "loss")
router.register("preview", sources.PreviewViewSet, "preview")
router.register("uploads", sources.UploadViewSet, "upload")
router.register("connections", registry.ConnectionViewSet, "connection")
router.register("storages", registry.StorageViewSet, "storage")
router.register("configs", registry.ConfigViewSet, "config")
router.register("webhooks", administration.WebhookViewSet, "webhook")
router.register("users", administration.UserViewSet, "user")
router.register("tokens", administration.TokenViewSet, "token")
router.register("workers", administration.WorkerViewSet, "worker")
router.register("audit", administration.AuditViewSet, "audit")

urlpatterns = [
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path("docs/", docs_page, name="docs"),
    re_path(
        rf"^uploads/(?P<pk>{ID})/files/(?P<name>.+)$",
        sources.FileViewSet.as_view({"put": "update", "delete": "destroy"}),
        name="upload-file",
    ),
    *router.urls,
    re_path("", not_found),
]
