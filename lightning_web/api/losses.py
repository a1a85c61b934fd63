"""A job's conflicts and rejected rows."""

from typing import Any

from django.http import Http404, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from lightning_web.api.base import ID, download
from lightning_web.api.fields import Id, StrictSerializer, Text, UploadId
from lightning_web.api.job_serializers import JobDetailSerializer, WaitQuery
from lightning_web.api.jobs import JobView
from lightning_web.jobs.models import ConflictRecord, RejectedRow
from lightning_web.jobs.reports import exports
from lightning_web.jobs.services import repairs, reviews, submissions
from lightning_web.jobs.services.reviews import ConflictFilter

MAX_IDS = 1000
CSV = {(200, "text/csv"): OpenApiTypes.BINARY}


class TableQuery(serializers.Serializer[Any]):
    table = Text(help_text="As database.table.")


class ConflictQuery(TableQuery):
    index = Text()
    file = Text(help_text="Of either row.")
    key = Text(help_text="A part of the key's values.")
    reviewed = serializers.BooleanField(required=False)


class RejectFileQuery(serializers.Serializer[Any]):
    table = serializers.CharField(help_text="As database.table.")
    part = serializers.IntegerField(
        min_value=0, default=0, help_text="There is one for each format and header."
    )


class ReviewSerializer(StrictSerializer):
    reviewed = serializers.BooleanField(default=True)
    ids = serializers.ListField(child=Id(), required=False, max_length=MAX_IDS)
    matching = ConflictQuery(
        required=False, help_text="With neither this nor ids, all of the job's conflicts."
    )


class RepairSerializer(StrictSerializer):
    id = Id()
    text = serializers.CharField(trim_whitespace=False, help_text="The reject's text, corrected.")


class ReimportSerializer(StrictSerializer):
    table = serializers.CharField(help_text="As database.table.")
    repairs = serializers.ListField(
        child=RepairSerializer(), required=False, min_length=1, max_length=MAX_IDS
    )
    upload = UploadId()


class ConflictSerializer(serializers.ModelSerializer[ConflictRecord]):
    table = serializers.CharField()
    differing = serializers.SerializerMethodField()

    class Meta:
        model = ConflictRecord
        fields = (
            *("id", "table", "index_name", "key", "differing", "reviewed", "is_reversed"),
            *("kept_file", "kept_line", "kept_values", "lost_file", "lost_line", "lost_values"),
        )

    def get_differing(self, conflict: ConflictRecord) -> list[str]:
        return reviews.differing_columns(conflict)


class RejectSerializer(serializers.ModelSerializer[RejectedRow]):
    table = serializers.CharField()
    text = serializers.SerializerMethodField()

    class Meta:
        model = RejectedRow
        fields = ("id", "table", "file", "line", "column", "value", "reason", "format", "text", "reimport")

    def get_text(self, reject: RejectedRow) -> str:
        return repairs.source_text(reject)


class LossViewSet(JobView):
    @extend_schema(responses=ConflictSerializer(many=True), parameters=[ConflictQuery])
    @action(detail=True)
    def conflicts(self, request: Request, pk: str) -> Response:
        """Each with its kept row and its lost row. A row without a file was in the table."""
        wanted = ConflictFilter(**self.query(ConflictQuery))
        return self.paged(ConflictSerializer, reviews.find_conflicts(self.get_object(), wanted))

    @extend_schema(responses=CSV, parameters=[ConflictQuery])
    @action(detail=True, url_path="conflicts/export")
    def export_conflicts(self, request: Request, pk: str) -> StreamingHttpResponse:
        """The same, for a spreadsheet."""
        conflicts = reviews.find_conflicts(self.get_object(), ConflictFilter(**self.query(ConflictQuery)))
        return download(reviews.export_conflicts(conflicts), f"job-{pk}-conflicts.csv", "text/csv")

    @extend_schema(
        request=ReviewSerializer, responses=inline_serializer("Marked", {"count": serializers.IntegerField()})
    )
    @action(detail=True, methods=["post"], url_path="conflicts/review")
    def review(self, request: Request, pk: str) -> Response:
        """Mark conflicts as reviewed, or as not reviewed."""
        job, fields = self.get_object(), self.body(ReviewSerializer)
        wanted = ConflictFilter(ids=fields.get("ids"), **fields.get("matching", {}))
        return Response(
            {"count": reviews.mark_conflicts(job, wanted, by=self.user, reviewed=fields["reviewed"])}
        )

    @extend_schema(request=None, responses=ConflictSerializer)
    @action(detail=True, methods=["post"], url_path=f"conflicts/(?P<conflict>{ID})/keep-other")
    def keep_other(self, request: Request, pk: str, conflict: str) -> Response:
        """Put the other row in the table, if the row that is there has not changed since the import."""
        found = get_object_or_404(reviews.find_conflicts(self.get_object()), pk=conflict)
        return Response(ConflictSerializer(reviews.keep_other_row(found, by=self.user)).data)

    @extend_schema(responses=RejectSerializer(many=True), parameters=[TableQuery])
    @action(detail=True)
    def rejects(self, request: Request, pk: str) -> Response:
        """The rows that did not fit, each with its reason and its text."""
        return self.paged(RejectSerializer, repairs.find_rejects(self.get_object(), **self.query(TableQuery)))

    @extend_schema(responses=CSV, parameters=[TableQuery])
    @action(detail=True, url_path="rejects/export")
    def export_rejects(self, request: Request, pk: str) -> StreamingHttpResponse:
        """Their places and reasons, for a spreadsheet."""
        rejects = repairs.find_rejects(self.get_object(), **self.query(TableQuery))
        return download(repairs.export_rejects(rejects), f"job-{pk}-rejects.csv", "text/csv")

    @extend_schema(
        responses={(200, "application/octet-stream"): OpenApiTypes.BINARY}, parameters=[RejectFileQuery]
    )
    @action(detail=True, url_path="rejects/file")
    def reject_file(self, request: Request, pk: str) -> StreamingHttpResponse:
        """One table's rejected rows in their source's format, to repair and import again."""
        query = self.query(RejectFileQuery)
        files = exports.reject_files(self.table_named(query["table"]))
        if query["part"] >= len(files):
            raise Http404
        file = files[query["part"]]
        response = download(file.content(), file.name, "application/octet-stream")
        response["Lightning-Parts"] = len(files)
        return response

    @extend_schema(request=ReimportSerializer, responses={201: JobDetailSerializer}, parameters=[WaitQuery])
    @action(detail=True, methods=["post"], url_path="rejects/reimport")
    def reimport(self, request: Request, pk: str) -> Response:
        """Queue a job for repaired rows, for an upload of repaired files, or for the rejects as they are."""
        self.get_object()
        wait_s, fields = self.query(WaitQuery)["wait"], self.body(ReimportSerializer)
        texts = {repair["id"]: repair["text"] for repair in fields.get("repairs", ())}
        table = self.table_named(fields["table"])
        job = repairs.reimport_rejects(table, by=self.user, repairs=texts, upload=fields.get("upload"))
        submissions.wait_for_end(job, wait_s)
        return self.job_reply(job, 201)
