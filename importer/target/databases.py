"""What a table that does not exist yet would inherit from its database."""

from importer.target.column_types import Collation
from importer.target.definition import Definition
from importer.target.session import Session
from importer.target.tokens import split_statements


def database_collation(session: Session, name: str, definition: Definition | None) -> str:
    """That of the database if it exists, or else the one that it would be created with."""
    query = "SELECT DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = %s"
    if found := session.query(query, name):
        return str(found[0][0])
    [(server_collation,)] = session.query("SELECT @@collation_server")
    statements = split_statements(definition.sql, definition.origin) if definition else ()
    options = [token for statement in statements for token in statement.tokens]
    return Collation("", session.server.is_tidb).named(server_collation).under(options).name
