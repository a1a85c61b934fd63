"""Makes the application's database ready for use, quickly when there is nothing to do."""

import pkgutil

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from lightning_web.home import exclusively

BACKUP_MARK = "user_version"  # A number in SQLite's header that is ours to set. It is 1 in a backup.


def is_backup() -> bool:
    if connection.vendor != "sqlite":
        return False
    with connection.cursor() as cursor:
        return bool(cursor.execute(f"PRAGMA {BACKUP_MARK}").fetchone()[0])


def ensure_migrated() -> None:
    with exclusively(settings.HOME / "migrate.lock"):
        recorder = MigrationRecorder(connection)
        if connection.vendor == "sqlite" and not connection.introspection.table_names():
            _create_tables(recorder)
        if not _shipped_migrations() <= recorder.applied_migrations().keys():
            call_command("migrate", verbosity=0, interactive=False)


def _create_tables(recorder: MigrationRecorder) -> None:
    """An empty database gets its tables straight from the models, ten times faster than by their history."""
    with connection.schema_editor() as editor:
        editor.create_model(recorder.Migration)
        for model in apps.get_models():
            editor.create_model(model)
        recorder.migration_qs.bulk_create(
            recorder.Migration(app=app, name=name) for app, name in sorted(_shipped_migrations())
        )


def _shipped_migrations() -> set[tuple[str, str]]:
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([f"{app.path}/migrations"])
    }
