"""What both commands do first."""

import django
from django.core.exceptions import ImproperlyConfigured
from django.db import Error

from importer.errors import SettingsError


def set_up_django() -> None:
    """Open the state folder, bring the database up to date, and pause the jobs of a restored backup."""
    try:
        django.setup()
        from lightning_web.jobs.database import ensure_migrated, is_backup

        ensure_migrated()
        if is_backup():  # Asked first, as the import would slow every start.
            from lightning_web.jobs.services.backups import hold_if_backup

            hold_if_backup()
    except (OSError, Error, ImproperlyConfigured) as error:
        raise SettingsError(
            f"The application's own records cannot be opened: {error}.",
            fix="Check LIGHTNING_WEB_HOME, and LIGHTNING_WEB_DATABASE_URL if it is set.",
        ) from None
