from typing import Any

from django.core.cache import cache
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.reverse import reverse

from lightning_web.api.fields import (
    NameOrId,
    SettingsField,
    StrictSerializer,
    Text,
    UploadId,
    parameters_field,
)
from lightning_web.api.paging import Paging
from lightning_web.jobs.models import Event, ImportJob
from lightning_web.jobs.permissions import access
from lightning_web.jobs.reports.timeline import table_statuses
from lightning_web.jobs.services.submissions import MAX_WAIT_S

TABLES_FRESH_S = 1


class DraftSerializer(StrictSerializer):
    connection = NameOrId(access.connections_for)
    storage = NameOrId(access.storages_for)
    upload = UploadId()
    path = Text(
        help_text="Within the storage or the upload. With neither, an administrator's folder on the server."
    )
    settings = SettingsField(required=False)
    config = NameOrId(access.configs_for)
    parameters = parameters_field()


class SubmissionSerializer(DraftSerializer):
    name = Text(max_length=200)
    webhook = NameOrId(access.webhooks_for)
    check_only = serializers.BooleanField(
        default=False, help_text="Read and check everything; write nothing."
    )


class LimitsSerializer(StrictSerializer):
    store_write_bwlimit = serializers.CharField(required=False, help_text="Such as 50MiB. 0 sets no limit.")
    region_concurrency = serializers.IntegerField(required=False, min_value=0)
    threshold = serializers.IntegerField(required=False, min_value=0, help_text="Conflicts to tolerate.")
    max_error = serializers.IntegerField(required=False, min_value=0, help_text="Bad rows to tolerate.")


class TableChoiceSerializer(StrictSerializer):
    table = serializers.CharField(help_text="As database.table.")


class WaitQuery(serializers.Serializer[Any]):
    wait = serializers.IntegerField(
        min_value=0, default=0, help_text=f"Seconds to wait for the job to stop, of which {MAX_WAIT_S} count."
    )


class EventQuery(serializers.Serializer[Any]):
    level = serializers.ChoiceField(Event.Level.choices, required=False)
    after = serializers.IntegerField(source="id__gt", required=False, help_text="The last id that you have.")


class CheckSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    passed = serializers.BooleanField()
    fatal = serializers.BooleanField()
    finding = serializers.CharField()
    remedy = serializers.CharField()


class FailureSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(
        help_text="Such as BadValueError. Crash means a fault in Lightning Web itself."
    )
    message = serializers.CharField()
    place = serializers.CharField()
    problem = serializers.CharField()
    fix = serializers.CharField()


class PhaseSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    state = serializers.CharField(help_text="waiting, running, stopped or done")
    steps = serializers.IntegerField()
    steps_done = serializers.IntegerField()
    started_at = serializers.DateTimeField(allow_null=True)
    duration_s = serializers.FloatField(allow_null=True)


class AdjustmentSerializer(serializers.Serializer[Any]):
    column = serializers.CharField()
    reason = serializers.CharField()
    count = serializers.IntegerField()
    examples = serializers.ListField(child=serializers.CharField())


class TableSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(source="table.name")
    database = serializers.CharField(source="table.database")
    table = serializers.CharField(source="table.table")
    state = serializers.CharField(help_text="waiting, stopped, done, or the phase that is running")
    mode = serializers.CharField(source="table.mode", help_text="logical, physical or check, once it is done")
    percent = serializers.IntegerField(source="table.percent")
    source_bytes = serializers.IntegerField(source="table.source_bytes")
    rows_read = serializers.IntegerField(source="table.rows_read")
    rows_imported = serializers.IntegerField(source="table.rows_imported")
    rows_rejected = serializers.IntegerField(source="table.rows_rejected")
    rows_lost = serializers.IntegerField(source="table.rows_lost")
    conflicts = serializers.IntegerField(source="table.conflicts")
    checksum = serializers.CharField(source="table.checksum")
    next_id = serializers.IntegerField(source="table.next_id", allow_null=True)
    adjustments = AdjustmentSerializer(source="table.adjustments", many=True)
    is_half_ingested = serializers.BooleanField(source="table.is_half_ingested")
    phases = PhaseSerializer(many=True)


class JobSerializer(serializers.ModelSerializer[ImportJob]):
    url = serializers.SerializerMethodField()
    connection = serializers.CharField(allow_null=True)
    storage = serializers.CharField(allow_null=True)
    created_by = serializers.CharField(allow_null=True)
    error = FailureSerializer(source="failure", allow_null=True)

    class Meta:
        model = ImportJob
        fields = (
            *("id", "url", "name", "state", "summary", "error", "actions", "is_active"),
            *("connection", "storage", "upload", "path", "source", "target", "mode", "check_only"),
            *("percent", "table_count", "tables_done", "source_bytes", "done_bytes"),
            *("rows_read", "rows_imported", "rows_rejected", "rows_lost", "rate_bytes_per_s", "time_left_s"),
            *("heartbeat_age_s", "is_stalled", "import_mode"),
            *("created_by", "created_at", "started_at", "finished_at", "elapsed_s"),
        )

    def get_url(self, job: ImportJob) -> str:
        """Its own address."""
        return reverse("api:job-detail", [job.pk], request=self.context.get("request"))


class JobDetailSerializer(JobSerializer):
    checks = CheckSerializer(many=True)
    settings = serializers.JSONField(source="masked_settings")
    tables = serializers.SerializerMethodField(
        help_text="The first 100. /jobs/{id}/tables/ pages through all."
    )

    class Meta:
        model = ImportJob
        fields = (*JobSerializer.Meta.fields, "checks", "tables", "settings")

    @extend_schema_field(TableSerializer(many=True))
    def get_tables(self, job: ImportJob) -> object:
        def describe() -> list[object]:
            return list(
                TableSerializer(table_statuses(job, job.tables.all()[: Paging.page_size]), many=True).data
            )

        # Readers of a job that has not moved share one answer, as this is most of a status read's cost.
        moment = job.key, job.state, job.revision, job.table_count, job.tables_done, job.done_bytes
        return cache.get_or_set(":".join(map(str, ("tables", *moment))), describe, TABLES_FRESH_S)


class EventSerializer(serializers.ModelSerializer[Event]):
    class Meta:
        model = Event
        fields = ("id", "created_at", "level", "message")
