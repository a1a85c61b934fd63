from django.urls import path, re_path
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.routers import DefaultRouter

from lightning_web.api.errors import not_found
from lightning_web.api.jobs import JobViewSet
from lightning_web.api.registry import ConfigViewSet, ConnectionViewSet, StorageViewSet

app_name = "api"

router = DefaultRouter()
router.include_format_suffixes = False
router.register("jobs", JobViewSet, "job")
router.register("connections", ConnectionViewSet, "connection")
router.register("storages", StorageViewSet, "storage")
router.register("configs", ConfigViewSet, "config")

urlpatterns = [
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    *router.urls,
    re_path("", not_found),
]
