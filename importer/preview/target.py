"""What previews ask the target. They only read."""

from importer.config import Settings
from importer.config.source import SYSTEM_DATABASES
from importer.target.session import connect

MAX_DATABASES = 1000


def server_version(settings: Settings) -> str:
    with connect(settings) as session:
        return session.server.version_text


def list_databases(settings: Settings) -> list[str]:
    hidden = {name.lower() for name in (*SYSTEM_DATABASES, settings.lightning.meta_schema_name)}
    with connect(settings) as session:
        names = [name for (name,) in session.query("SHOW DATABASES") if name.lower() not in hidden]
    return sorted(names)[:MAX_DATABASES]
