"""Lightning's tables on the target."""

import pytest

from importer.conflicts.losses import Conflict, RowImage
from importer.conflicts.task_info import TaskInfo
from importer.errors import Place
from importer.target.session import connect
from importer.target.table import TableName
from tests.target.helpers import settings_for

CONFLICT = Conflict(
    5, "PRIMARY", {"id": "1"}, RowImage(Place("a.csv", 2), {"id": "1", "v": "it's %s"}), RowImage(None, {})
)
HEAD = "task_id BIGINT, create_time DATETIME(6) NOT NULL DEFAULT NOW(6), table_name VARCHAR(261)"
RECORD = "path VARCHAR(2048), `offset` BIGINT, error TEXT, row_id BIGINT, row_data TEXT"
ERROR = """index_name VARCHAR(128), key_data TEXT, row_data TEXT, raw_key MEDIUMBLOB, raw_value MEDIUMBLOB,
    raw_handle MEDIUMBLOB, raw_row MEDIUMBLOB, kv_type TINYINT"""


@pytest.mark.parametrize(
    "earlier",
    [
        [],
        [f"CREATE TABLE conflict_records ({HEAD}, {RECORD})"],
        [
            f"CREATE TABLE conflict_error_v4 ({HEAD}, {ERROR})",
            "CREATE VIEW conflict_view AS SELECT * FROM conflict_error_v4",
        ],
    ],
    ids=["nothing", "an older Lightning", "a physical import by Lightning"],
)
def test_a_conflict_written_twice_shows_once_under_every_name(sql_target, database, earlier):
    settings = settings_for(sql_target, lightning={"task-info-schema-name": database})
    with connect(settings) as session:
        for statement in (f"CREATE DATABASE {database}", f"USE {database}", *earlier):
            session.execute(statement)

        for _ in range(2):
            TaskInfo(session, "job", 7, TableName("shop", "t")).write_conflicts([CONFLICT])

        for name in ("conflict_records", "conflict_records_v2", "conflict_view"):
            found = session.query(f"SELECT task_id, table_name, path, `offset`, row_data FROM {name}")
            assert found == [(7, "`shop`.`t`", "a.csv", 2, "('1','it''s %s')")]
