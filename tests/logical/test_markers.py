from concurrent.futures import ThreadPoolExecutor

from importer.logical.markers import Markers, create_markers
from importer.target.session import connect
from tests.target.helpers import confined_user, settings_for


def test_the_last_job_to_finish_removes_the_bookkeeping_database(sql_target, database, monkeypatch):
    monkeypatch.setattr("importer.logical.markers.OWN_DATABASE", database)
    with connect(settings_for(sql_target, lightning={"meta-schema-name": database})) as session:
        first, second = (Markers(key, create_markers(session, key, "unused")) for key in "ab")
        first.drop(session)
        assert second.rows_loaded(session, 0) == 0
        second.drop(session)
        second.drop(session)
    assert (database,) not in sql_target.query("SHOW DATABASES")


def test_a_database_that_the_user_named_is_never_dropped(sql_target, database):
    with connect(settings_for(sql_target, lightning={"meta-schema-name": database})) as session:
        Markers("a", create_markers(session, "a", "unused")).drop(session)
    assert (database,) in sql_target.query("SHOW DATABASES")


def test_jobs_that_start_and_finish_together_keep_their_markers(sql_target, database, monkeypatch):
    monkeypatch.setattr("importer.logical.markers.OWN_DATABASE", database)

    def run(key):
        with connect(settings_for(sql_target, lightning={"meta-schema-name": database})) as session:
            markers = Markers(key, create_markers(session, key, "unused"))
            loaded = markers.rows_loaded(session, 0)
            markers.drop(session)
            return loaded

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, map(str, range(30)))) == [0] * 30


def test_only_a_jobs_first_table_waits_for_the_bookkeeping_lock(sql_target, database):
    settings = settings_for(sql_target, lightning={"meta-schema-name": database})
    with connect(settings) as session, connect(settings) as other:
        create_markers(session, "a", "unused")
        assert other.query("SELECT GET_LOCK('lightning-web markers', 60)") == [(1,)]
        assert create_markers(session, "a", "unused") == database


def test_a_confined_user_keeps_markers_in_the_target_database(sql_target, database):
    with confined_user(sql_target, database) as login, connect(settings_for(sql_target, login)) as session:
        assert create_markers(session, "a", database) == database
        Markers("a", database).drop(session)
    assert sql_target.query(f"SHOW TABLES FROM {database}") == []


def test_a_marker_table_that_may_not_be_dropped_is_remarked_on(sql_target, database):
    with confined_user(sql_target, database) as login:
        sql_target.query(f"REVOKE DROP ON {database}.* FROM {database}")
        with connect(settings_for(sql_target, login)) as session:
            [remark] = Markers("a", create_markers(session, "a", database)).drop(session)
    assert f"{database}._lightning_web_a" in remark


def test_chunks_are_marked_apart_and_summed(job):
    job.create("(n INT)")
    job.load([("1",)] * 3, chunk="a.csv:0")
    job.load([("1",)] * 4, chunk="A.csv:0")
    assert job.marked() == len(job.stored()) == 7
