from contextlib import contextmanager

from importer.config import Settings


def settings_for(server, tidb=None, **sections):
    return Settings.model_validate({"tidb": server.settings() | (tidb or {}), **sections})


@contextmanager
def confined_user(server, database, password="secret"):
    """The `[tidb]` keys of a user with rights to one existing database and nothing else."""
    server.query(
        f"CREATE DATABASE IF NOT EXISTS {database}; CREATE USER {database} IDENTIFIED BY %s;"
        f"GRANT ALL ON {database}.* TO {database}",
        [password],
    )
    try:
        yield {"user": database, "password": password}
    finally:
        server.query(f"DROP USER {database}")
