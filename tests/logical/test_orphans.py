from importer.logical.orphans import find_orphans
from importer.target.session import connect
from tests.target.helpers import settings_for


def test_rows_without_a_parent_are_counted_for_each_key(job, database):
    with connect(settings_for(job.server)) as session:
        session.execute(f"CREATE TABLE {database}.p (a INT, b CHAR(1), PRIMARY KEY (a, b))")
        session.execute(f"INSERT INTO {database}.p VALUES (1, 'x')")
        job.create(
            f"(a INT, b CHAR(1), c INT, CONSTRAINT to_p FOREIGN KEY (a, b) REFERENCES {database}.p (a, b))"
        )
        session.execute(
            f"ALTER TABLE {database}.t ADD CONSTRAINT to_gone FOREIGN KEY (c) REFERENCES {database}.gone (c)"
        )
        job.load([("1", "x", None), ("2", None, None)])
        assert find_orphans(session, job.table.name, lambda: None) == []
        job.load([("1", "y", "5"), ("1", "y", None)], chunk="orphans")
        assert sorted(find_orphans(session, job.table.name, lambda: None)) == [
            f"Foreign key to_gone of {database}.t: 1 row has no parent in {database}.gone, "
            "which does not exist, such as (c) = ('5').",
            f"Foreign key to_p of {database}.t: 2 rows have no parent in {database}.p, "
            "such as (a, b) = ('1', 'y').",
        ]
