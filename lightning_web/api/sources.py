"""Uploads, and previews of a source."""

from dataclasses import asdict
from functools import partial
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from importer.errors import SettingsError
from importer.preview.presets import PRESETS
from importer.preview.records import FilePreview, ModeAdvice, SourcePreview
from lightning_web.api.base import BaseViewSet, reply, schema_of
from lightning_web.api.fields import Text
from lightning_web.api.job_serializers import DraftSerializer
from lightning_web.guards import declared_bytes
from lightning_web.jobs.documents import nest
from lightning_web.jobs.models import Upload
from lightning_web.jobs.permissions import access
from lightning_web.jobs.services import previews, uploads
from lightning_web.jobs.services.drafts import Draft

READ_BYTES = 2**20


class FileSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    size = serializers.IntegerField()


class UploadSerializer(serializers.ModelSerializer[Upload]):
    owner = serializers.CharField(allow_null=True)
    files = serializers.SerializerMethodField()

    class Meta:
        model = Upload
        fields = ("id", "owner", "created_at", "used_at", "files")

    @extend_schema_field(FileSerializer(many=True))
    def get_files(self, upload: Upload) -> object:
        return [asdict(file) for file in uploads.list_files(upload)]


class UploadView(BaseViewSet):
    queryset = Upload.objects.none()

    def get_queryset(self) -> QuerySet[Upload]:
        return access.uploads_for(self.user)


class UploadViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, UploadView):
    """Folders of files that you have sent, for a job to name as its source."""

    serializer_class = UploadSerializer

    @extend_schema(request=None, responses={201: UploadSerializer})
    def create(self, request: Request) -> Response:
        """Make an empty one."""
        return Response(UploadSerializer(uploads.create_upload(self.user)).data, 201)

    def perform_destroy(self, instance: Upload) -> None:
        uploads.delete_upload(instance, by=self.user)


class FileViewSet(UploadView):
    """A file's name may hold folders. It ends the address, as `curl -T` expects."""

    @extend_schema(request={"application/octet-stream": OpenApiTypes.BINARY}, responses={201: FileSerializer})
    def update(self, request: Request, pk: str, name: str) -> Response:
        """Add or replace a file. The request's body is its content."""
        upload, size = self.get_object(), declared_bytes(request._request)
        if size is None:
            raise SettingsError("The request does not say how long the file is.", fix="Send Content-Length.")
        chunks = iter(partial(request._request.read, READ_BYTES), b"")
        return Response(asdict(uploads.store_file(upload, name, size, chunks, by=self.user)), 201)

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, pk: str, name: str) -> Response:
        """Remove a file."""
        uploads.delete_file(self.get_object(), name, by=self.user)
        return Response(status=204)


class FileDraftSerializer(DraftSerializer):
    file = Text(help_text="A path from the source's preview. Without it, the first data file.")


class PresetSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    title = serializers.CharField()
    settings = serializers.DictField()


class PreviewViewSet(BaseViewSet):
    pagination_class = None
    filter_backends = ()

    @extend_schema(request=DraftSerializer, responses=schema_of(SourcePreview))
    @action(detail=False, methods=["post"], url_path="source")
    def placement(self, request: Request) -> Response:
        """Which file goes to which table, and which are left out or cannot be placed."""
        return reply(previews.preview_source(self.user, Draft(**self.body(DraftSerializer))))

    @extend_schema(request=FileDraftSerializer, responses=schema_of(FilePreview))
    @action(detail=False, methods=["post"])
    def file(self, request: Request) -> Response:
        """Proposed settings, the first rows, how fields map to columns, and a proposed table."""
        fields = self.body(FileDraftSerializer)
        path = fields.pop("file", "")
        return reply(previews.preview_file(self.user, Draft(**fields), path))

    @extend_schema(request=DraftSerializer, responses=schema_of(ModeAdvice))
    @action(detail=False, methods=["post"])
    def mode(self, request: Request) -> Response:
        """The mode that suits the source and the target, with its reasons and side effects."""
        return reply(previews.recommend_mode(self.user, Draft(**self.body(DraftSerializer))))

    @extend_schema(responses=PresetSerializer(many=True))
    @action(detail=False)
    def presets(self, request: Request) -> Response:
        """The settings for what common programs write."""
        return Response([asdict(preset) | {"settings": nest(preset.settings)} for preset in PRESETS])
