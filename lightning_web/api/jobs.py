from collections.abc import Callable
from typing import Any, cast

from django.contrib.auth.models import User
from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from lightning_web.api.job_serializers import (
    EventSerializer,
    JobDetailSerializer,
    JobSerializer,
    SubmissionSerializer,
    TableSerializer,
)
from lightning_web.jobs import access, services
from lightning_web.jobs.models import Event, ImportJob
from lightning_web.jobs.timeline import table_statuses


class JobViewSet(viewsets.ReadOnlyModelViewSet[Any]):
    """Imports, newest first."""

    queryset = ImportJob.objects.none()
    filterset_fields: tuple[str, ...] = ("state", "mode")
    lookup_value_regex = "[0-9]{1,18}"

    @property
    def user(self) -> User:
        return cast("User", self.request.user)

    def get_queryset(self) -> QuerySet[ImportJob]:
        return access.jobs_for(self.user)

    def get_serializer_class(self) -> type[BaseSerializer[ImportJob]]:
        return JobSerializer if self.action == "list" else JobDetailSerializer

    @extend_schema(request=SubmissionSerializer, responses={201: JobDetailSerializer})
    def create(self, request: Request) -> Response:
        """Queue an import. Read its `url` until `is_active` is false."""
        submission = SubmissionSerializer(data=request.data, context=self.get_serializer_context())
        submission.is_valid(raise_exception=True)
        job = self.get_serializer(services.submit_job(self.user, **submission.validated_data)).data
        return Response(job, 201, headers={"Location": job["url"]})

    @extend_schema(responses=TableSerializer(many=True))
    @action(detail=True, filterset_fields=())
    def tables(self, request: Request, pk: str) -> Response:
        """Each table's progress, phases and receipt."""
        job = self.get_object()
        statuses = table_statuses(job, self.paginate_queryset(job.tables.all()) or [])
        return self.get_paginated_response(TableSerializer(statuses, many=True).data)

    @extend_schema(
        responses=EventSerializer(many=True), parameters=[OpenApiParameter("level", enum=Event.Level.values)]
    )
    @action(detail=True, filterset_fields=())
    def events(self, request: Request, pk: str) -> Response:
        """The job's report, oldest line first."""
        events = self.get_object().events.all()
        if level := request.query_params.get("level"):
            if level not in Event.Level.values:
                raise ValidationError({"level": f"Choose from: {', '.join(Event.Level.values)}."})
            events = events.filter(level=level)
        return self.get_paginated_response(EventSerializer(self.paginate_queryset(events), many=True).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: str) -> Response:
        """Stop a queued or running job, so that it can be resumed."""
        return self._apply(services.pause_job)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: str) -> Response:
        """Go on with a paused or failed job."""
        return self._apply(services.resume_job)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """End a job for good. Rows that it has imported stay."""
        return self._apply(services.cancel_job)

    def _apply(self, service: Callable[..., ImportJob]) -> Response:
        return Response(self.get_serializer(service(self.get_object(), by=self.user)).data)
