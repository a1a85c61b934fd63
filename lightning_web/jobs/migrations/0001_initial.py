import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import lightning_web.jobs.models.job
import lightning_web.jobs.models.losses


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(help_text="host:pid", max_length=255, unique=True)),
                ("host", models.CharField(max_length=255)),
                ("version", models.CharField(max_length=40)),
                ("threads", models.PositiveIntegerField()),
                ("busy_threads", models.PositiveIntegerField(default=0)),
                (
                    "disk",
                    models.CharField(
                        help_text="Workers that share their scratch folder have the same.", max_length=32
                    ),
                ),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("heartbeat_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "actor",
                    models.CharField(
                        blank=True, db_index=True, help_text="Empty for a command.", max_length=150
                    ),
                ),
                ("action", models.CharField(help_text="Such as submit, change or delete.", max_length=40)),
                (
                    "object_kind",
                    models.CharField(help_text="Such as job, connection or user.", max_length=40),
                ),
                ("object_id", models.BigIntegerField(blank=True, null=True)),
                ("object_name", models.CharField(blank=True, max_length=200)),
                ("detail", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["-id"],
                "indexes": [
                    models.Index(fields=["action", "created_at"], name="audit_by_action"),
                    models.Index(fields=["object_kind", "object_id"], name="audit_by_object"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("host", models.CharField(max_length=255)),
                (
                    "port",
                    models.PositiveIntegerField(
                        default=4000,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                    ),
                ),
                ("user", models.CharField(default="root", max_length=128)),
                ("encrypted_password", models.TextField(blank=True, editable=False)),
                (
                    "status_port",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                    ),
                ),
                ("pd_addr", models.CharField(blank=True, max_length=1000, verbose_name="PD addresses")),
                (
                    "tls",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("", "On if certificates are given"),
                            ("false", "Off"),
                            ("cluster", "On, with the certificates"),
                            ("skip-verify", "On, without verifying the server"),
                            ("preferred", "On if the server offers it"),
                        ],
                        max_length=16,
                        verbose_name="TLS",
                    ),
                ),
                ("ca_path", models.CharField(blank=True, max_length=1000, verbose_name="CA file")),
                ("cert_path", models.CharField(blank=True, max_length=1000, verbose_name="certificate file")),
                ("key_path", models.CharField(blank=True, max_length=1000, verbose_name="key file")),
                (
                    "users",
                    models.ManyToManyField(
                        blank=True, related_name="connections", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="ImportJob",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=200)),
                ("path", models.TextField(blank=True)),
                ("source", models.TextField()),
                ("target", models.CharField(max_length=300)),
                ("mode", models.CharField(help_text="logical or physical", max_length=16)),
                ("check_only", models.BooleanField(default=False)),
                ("masked_settings", models.JSONField(default=dict)),
                ("encrypted_settings", models.TextField(editable=False)),
                ("command_key", models.CharField(blank=True, db_index=True, max_length=64)),
                ("command_task_id", models.BigIntegerField(blank=True, editable=False, null=True)),
                ("idempotency_key", models.CharField(max_length=64, null=True, unique=True)),
                ("request_digest", models.CharField(blank=True, editable=False, max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("succeeded", "Succeeded"),
                            ("succeeded_with_rejects", "Succeeded with rejects"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=24,
                    ),
                ),
                ("error", models.JSONField(blank=True, null=True)),
                ("checks", models.JSONField(blank=True, default=list)),
                (
                    "waiting_for",
                    models.TextField(blank=True, help_text="The table that another job holds, and that job."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("heartbeat_at", models.DateTimeField(blank=True, null=True)),
                ("table_count", models.PositiveIntegerField(default=0)),
                ("tables_done", models.PositiveIntegerField(default=0)),
                ("source_bytes", models.BigIntegerField(default=0)),
                ("done_bytes", models.BigIntegerField(default=0)),
                ("rows_read", models.BigIntegerField(default=0)),
                ("rows_imported", models.BigIntegerField(default=0)),
                ("rows_rejected", models.BigIntegerField(default=0)),
                ("rows_lost", models.BigIntegerField(default=0)),
                ("rate_bytes_per_s", models.FloatField(default=0)),
                (
                    "import_mode",
                    models.CharField(
                        choices=[
                            ("unused", "Not used"),
                            ("on", "TiKV is in import mode"),
                            ("shared", "Another job keeps TiKV in import mode"),
                            ("off", "TiKV is back in normal mode"),
                        ],
                        db_index=True,
                        default="unused",
                        max_length=8,
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        default=lightning_web.jobs.models.job.new_key, editable=False, max_length=32
                    ),
                ),
                ("format_version", models.PositiveSmallIntegerField(default=1, editable=False)),
                (
                    "revision",
                    models.PositiveIntegerField(default=0, help_text="Rises with each start and each plan."),
                ),
                ("settings_revision", models.PositiveIntegerField(default=0)),
                (
                    "locked_databases",
                    models.JSONField(blank=True, help_text="Null until the locks are taken.", null=True),
                ),
                ("plan_disk", models.CharField(blank=True, max_length=32)),
                (
                    "tidy_at",
                    models.DateTimeField(
                        db_index=True, help_text="Null if nothing is left on the target.", null=True
                    ),
                ),
                ("max_running_steps", models.PositiveIntegerField(blank=True, null=True)),
                ("queued_calls", models.PositiveIntegerField(default=0)),
                ("called_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sampled_bytes", models.BigIntegerField(default=0)),
                ("sampled_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("cluster_id", models.CharField(blank=True, max_length=20)),
                ("import_mode_set_at", models.DateTimeField(blank=True, null=True)),
                ("has_scratch", models.BooleanField(db_index=True, default=False)),
                (
                    "connection",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="jobs",
                        to="jobs.connection",
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "level",
                    models.CharField(
                        choices=[("info", "Info"), ("warning", "Warning"), ("error", "Error")], max_length=8
                    ),
                ),
                ("message", models.TextField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="jobs.importjob",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="ProgressSample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("taken_at", models.DateTimeField()),
                ("done_bytes", models.BigIntegerField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="samples",
                        to="jobs.importjob",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Storage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "location",
                    models.TextField(
                        editable=False, help_text="The URI without its credentials and parameters."
                    ),
                ),
                ("encrypted_uri", models.TextField(editable=False)),
                (
                    "users",
                    models.ManyToManyField(blank=True, related_name="storages", to=settings.AUTH_USER_MODEL),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.AddField(
            model_name="importjob",
            name="storage",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="jobs",
                to="jobs.storage",
            ),
        ),
        migrations.CreateModel(
            name="TableImport",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("database", models.TextField()),
                ("table", models.TextField()),
                ("source_bytes", models.BigIntegerField()),
                ("done_bytes", models.BigIntegerField(default=0)),
                ("rows_read", models.BigIntegerField(default=0)),
                ("rows_imported", models.BigIntegerField(default=0)),
                (
                    "conflicts",
                    models.BigIntegerField(
                        default=0, help_text="Rows that lost one, the table's own among them."
                    ),
                ),
                ("has_begun_ingest", models.BooleanField(default=False)),
                (
                    "disk",
                    models.CharField(
                        blank=True, help_text="The disk that has its scratch files.", max_length=32
                    ),
                ),
                (
                    "restart",
                    models.CharField(
                        blank=True,
                        choices=[("afresh", "Planned anew"), ("repeat", "Read again under the same plan")],
                        help_text="At the job's next start.",
                        max_length=8,
                    ),
                ),
                (
                    "repeats",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="How often its scratch files were lost."
                    ),
                ),
                ("settled_at", models.DateTimeField(blank=True, null=True)),
                ("mode", models.CharField(blank=True, help_text="logical, physical or check", max_length=16)),
                ("rows_rejected", models.BigIntegerField(default=0)),
                (
                    "rows_lost",
                    models.BigIntegerField(default=0, help_text="Source rows that lost a conflict."),
                ),
                ("checksum", models.TextField(blank=True)),
                ("next_id", models.JSONField(blank=True, null=True)),
                ("adjustments", models.JSONField(blank=True, default=list)),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tables",
                        to="jobs.importjob",
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="RejectedRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.BigIntegerField(help_text="Ascends in source order.")),
                ("file", models.TextField()),
                ("line", models.BigIntegerField(blank=True, null=True)),
                ("column", models.TextField(blank=True)),
                ("value", models.JSONField(blank=True, null=True)),
                ("reason", models.TextField()),
                ("format", models.CharField(help_text="That of `heading` and `text`.", max_length=8)),
                ("heading", models.BinaryField(help_text="What must stand above it in a file.")),
                ("text", models.BinaryField()),
                (
                    "reimport",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="jobs.importjob",
                    ),
                ),
                (
                    "table",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rejected_rows",
                        to="jobs.tableimport",
                    ),
                ),
            ],
            options={
                "ordering": ["table_id", "number"],
            },
        ),
        migrations.CreateModel(
            name="ConflictRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.BigIntegerField(help_text="Ascends in source order.")),
                ("index_name", models.CharField(blank=True, max_length=64)),
                ("key", lightning_web.jobs.models.losses.ValuesField()),
                ("lost_file", models.TextField(blank=True)),
                (
                    "lost_file_hash",
                    models.IntegerField(help_text="Not every database can index a long text."),
                ),
                ("lost_line", models.BigIntegerField(blank=True, null=True)),
                ("lost_values", lightning_web.jobs.models.losses.ValuesField()),
                ("lost_time_zone", models.CharField(blank=True, max_length=64)),
                ("kept_file", models.TextField(blank=True)),
                ("kept_file_hash", models.IntegerField()),
                ("kept_line", models.BigIntegerField(blank=True, null=True)),
                ("kept_values", lightning_web.jobs.models.losses.ValuesField()),
                ("kept_time_zone", models.CharField(blank=True, max_length=64)),
                ("reviewed", models.BooleanField(db_default=False)),
                (
                    "is_reversed",
                    models.BooleanField(
                        db_default=False, help_text="The lost row has been put in the table."
                    ),
                ),
                (
                    "table",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="conflict_records",
                        to="jobs.tableimport",
                    ),
                ),
            ],
            options={
                "ordering": ["table_id", "number"],
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100)),
                (
                    "scope",
                    models.CharField(
                        choices=[
                            ("read", "Read only"),
                            ("import", "Read and run imports"),
                            ("full", "All that its user may do"),
                        ],
                        default="full",
                        max_length=8,
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("used_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("removed_at", models.DateTimeField(blank=True, db_index=True, null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="uploads",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.AddField(
            model_name="importjob",
            name="upload",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="jobs",
                to="jobs.upload",
            ),
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "location",
                    models.TextField(
                        editable=False, help_text="The scheme and the host; a path may be a secret."
                    ),
                ),
                ("encrypted_url", models.TextField(editable=False)),
                ("encrypted_secret", models.TextField(editable=False)),
                (
                    "users",
                    models.ManyToManyField(blank=True, related_name="webhooks", to=settings.AUTH_USER_MODEL),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.AddField(
            model_name="importjob",
            name="webhook",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="jobs",
                to="jobs.webhook",
            ),
        ),
        migrations.CreateModel(
            name="ImportConfig",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("path", models.CharField(blank=True, max_length=4096)),
                ("settings", models.JSONField(blank=True, default=dict)),
                (
                    "parameters",
                    models.JSONField(
                        blank=True, default=dict, help_text="Defaults for each {name} in the path."
                    ),
                ),
                (
                    "schedule",
                    models.CharField(blank=True, help_text="Five cron fields, or empty.", max_length=100),
                ),
                ("next_run_at", models.DateTimeField(blank=True, db_index=True, editable=False, null=True)),
                (
                    "last_refusal",
                    models.TextField(blank=True, editable=False, help_text="Why the last run made no job."),
                ),
                (
                    "connection",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="jobs.connection",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="configs",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "last_job",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="jobs.importjob",
                    ),
                ),
                (
                    "storage",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, to="jobs.storage"
                    ),
                ),
                (
                    "webhook",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to="jobs.webhook"
                    ),
                ),
            ],
            options={
                "ordering": ["name", "id"],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, help_text="The same in every attempt."
                    ),
                ),
                ("body", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                (
                    "next_attempt_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now, null=True),
                ),
                ("delivered_at", models.DateTimeField(blank=True, null=True)),
                ("outcome", models.CharField(blank=True, help_text="Of the last attempt.", max_length=100)),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="jobs.importjob",
                    ),
                ),
                (
                    "webhook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="jobs.webhook",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("identity_hash", models.CharField(max_length=32)),
                ("kind", models.CharField(max_length=64)),
                ("result_kind", models.CharField(max_length=64)),
                ("arguments", models.TextField()),
                ("phase", models.PositiveSmallIntegerField()),
                ("table_index", models.IntegerField(default=-1)),
                ("engine_index", models.IntegerField(default=-1)),
                ("open_rank", models.IntegerField(help_text="The step's rank until it is done.", null=True)),
                ("is_eager", models.BooleanField(default=False)),
                (
                    "disk",
                    models.CharField(blank=True, help_text="Empty if any worker may run it.", max_length=32),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("ready", "Ready"),
                            ("running", "Running"),
                            ("done", "Done"),
                        ],
                        max_length=8,
                    ),
                ),
                ("token", models.CharField(blank=True, max_length=32)),
                ("worker", models.CharField(blank=True, max_length=300)),
                ("lease_ends_at", models.DateTimeField(blank=True, db_index=True, null=True)),
                ("lost_leases", models.PositiveSmallIntegerField(default=0)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("done_bytes", models.BigIntegerField(default=0)),
                ("rows_read", models.BigIntegerField(default=0)),
                ("rows_imported", models.BigIntegerField(default=0)),
                ("result", models.TextField(blank=True)),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checkpoints",
                        to="jobs.importjob",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["job", "state", "disk", "-open_rank", "id"], name="step_next"),
                    models.Index(fields=["job", "open_rank"], name="step_open_in_job"),
                    models.Index(fields=["job", "table_index", "open_rank"], name="step_open_in_table"),
                    models.Index(
                        fields=["job", "table_index", "engine_index", "open_rank"], name="step_open_in_engine"
                    ),
                    models.Index(fields=["job", "result_kind", "table_index", "id"], name="step_results"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("job", "identity_hash"), name="step_once_per_job")
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="tableimport",
            constraint=models.UniqueConstraint(fields=("job", "position"), name="table_position_per_job"),
        ),
        migrations.AddConstraint(
            model_name="rejectedrow",
            constraint=models.UniqueConstraint(fields=("table", "number"), name="reject_once_per_table"),
        ),
        migrations.AddIndex(
            model_name="conflictrecord",
            index=models.Index(fields=["table", "index_name", "number"], name="conflict_by_index"),
        ),
        migrations.AddIndex(
            model_name="conflictrecord",
            index=models.Index(fields=["table", "reviewed", "number"], name="conflict_by_review"),
        ),
        migrations.AddIndex(
            model_name="conflictrecord",
            index=models.Index(fields=["table", "lost_file_hash"], name="conflict_by_lost_file"),
        ),
        migrations.AddIndex(
            model_name="conflictrecord",
            index=models.Index(fields=["table", "kept_file_hash"], name="conflict_by_kept_file"),
        ),
        migrations.AddConstraint(
            model_name="conflictrecord",
            constraint=models.UniqueConstraint(fields=("table", "number"), name="conflict_once_per_table"),
        ),
        migrations.AddConstraint(
            model_name="importconfig",
            constraint=models.UniqueConstraint(fields=("owner", "name"), name="config_name_per_owner"),
        ),
    ]
