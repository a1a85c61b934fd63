import json
from collections.abc import Callable
from functools import partial

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from lightning_web.api.base import BaseViewSet
from lightning_web.api.job_serializers import (
    EventQuery,
    EventSerializer,
    JobDetailSerializer,
    JobSerializer,
    LimitsSerializer,
    SubmissionSerializer,
    TableChoiceSerializer,
    TableSerializer,
    WaitQuery,
)
from lightning_web.jobs.models import ImportJob, JobState, TableImport
from lightning_web.jobs.permissions import access
from lightning_web.jobs.reports.timeline import table_statuses
from lightning_web.jobs.services import reviews, steering, submissions
from lightning_web.jobs.services.drafts import Draft

IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location="header",
    description="A request that is repeated with the same key returns the first one's job, with status 200.",
)
_DETAIL = JobDetailSerializer()  # Shared, as building its fields takes longer than filling them.


class JobFilter(django_filters.FilterSet):  # type: ignore[misc]
    state = django_filters.MultipleChoiceFilter(choices=JobState.choices, distinct=False)
    name = django_filters.CharFilter(lookup_expr="icontains")
    connection = django_filters.CharFilter("connection__name")
    created_by = django_filters.CharFilter("created_by__username")
    since = django_filters.IsoDateTimeFilter("created_at", "gte")

    class Meta:
        model = ImportJob
        fields = ("mode", "check_only")


class JobView(BaseViewSet):
    """What concerns one job finds it through this."""

    queryset = ImportJob.objects.none()

    def get_queryset(self) -> QuerySet[ImportJob]:
        return access.jobs_for(self.user)

    def table_named(self, name: str) -> TableImport:
        if name and (table := reviews.tables_named(self.get_object(), name).first()):
            return table
        raise NotFound("The job has no such table.")

    def job_reply(self, job: ImportJob, status: int = 200) -> Response:
        data = _DETAIL.to_representation(job)
        data["url"] = self.request.build_absolute_uri(data["url"])
        return Response(data, status, headers={"Location": data["url"]} if status == 201 else {})


class JobViewSet(mixins.ListModelMixin, JobView):
    """Imports, newest first."""

    @property
    def filterset_class(self) -> type[JobFilter] | None:
        return JobFilter if self.action == "list" else None

    def get_serializer_class(self) -> type[BaseSerializer[ImportJob]]:
        return JobSerializer if self.action == "list" else JobDetailSerializer

    @extend_schema(parameters=[WaitQuery])
    def retrieve(self, request: Request, pk: str) -> Response:
        """How a job stands."""
        job = self.get_object()
        if "wait" in request.query_params:
            submissions.wait_for_end(job, self.query(WaitQuery)["wait"])
        return self.job_reply(job)

    @extend_schema(
        request=SubmissionSerializer,
        responses={201: JobDetailSerializer, 200: JobDetailSerializer},
        parameters=[IDEMPOTENCY_KEY, WaitQuery],
    )
    def create(self, request: Request) -> Response:
        """Queue an import, or with `check_only` a check. Read its `url` until `is_active` is false."""
        wait_s, fields = self.query(WaitQuery)["wait"], self.body(SubmissionSerializer)
        check_only = fields.pop("check_only")
        submit = partial(submissions.submit_draft, self.user, Draft(**fields), check_only=check_only)
        if key := request.headers.get(IDEMPOTENCY_KEY.name):
            job, is_new = submissions.submit_once(
                self.user, key, json.dumps(request.data, sort_keys=True), submit
            )
        else:
            job, is_new = submit(), True
        submissions.wait_for_end(job, wait_s)
        return self.job_reply(job, 201 if is_new else 200)

    @extend_schema(responses=TableSerializer(many=True))
    @action(detail=True)
    def tables(self, request: Request, pk: str) -> Response:
        """Each table's progress, phases and receipt."""
        job = self.get_object()
        statuses = table_statuses(job, self.paginate_queryset(job.tables.all()) or [])
        return self.get_paginated_response(TableSerializer(statuses, many=True).data)

    @extend_schema(responses=EventSerializer(many=True), parameters=[EventQuery])
    @action(detail=True)
    def events(self, request: Request, pk: str) -> Response:
        """The job's report, oldest line first."""
        return self.paged(EventSerializer, self.get_object().events.filter(**self.query(EventQuery)))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: str) -> Response:
        """Stop a queued or running job, so that it can be resumed."""
        return self._apply(steering.pause_job)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: str) -> Response:
        """Go on with a paused or failed job."""
        return self._apply(steering.resume_job)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """End a job for good. Rows that it has imported stay."""
        return self._apply(steering.cancel_job)

    @extend_schema(request=LimitsSerializer)
    @action(detail=True, methods=["post"])
    def limits(self, request: Request, pk: str) -> Response:
        """Change the limits of a job that has not ended. What is left out stays."""
        return self._apply(lambda job, by: steering.change_limits(job, by=by, **self.body(LimitsSerializer)))

    @extend_schema(request=TableChoiceSerializer)
    @action(detail=True, methods=["post"], url_path="redo-table")
    def redo_table(self, request: Request, pk: str) -> Response:
        """Empty a table of an unfinished job, and import it again from its files as they are now."""
        return self._apply(lambda job, by: steering.redo_table(job, self._chosen_table(), by=by))

    @extend_schema(request=TableChoiceSerializer)
    @action(detail=True, methods=["post"], url_path="empty-table")
    def empty_table(self, request: Request, pk: str) -> Response:
        """Empty a table that a stopped job has left unfinished."""
        return self._apply(lambda job, by: steering.empty_table(job, self._chosen_table(), by=by))

    def _chosen_table(self) -> TableImport:
        return self.table_named(self.body(TableChoiceSerializer)["table"])

    def _apply(self, service: Callable[..., ImportJob]) -> Response:
        return self.job_reply(service(self.get_object(), by=self.user))
