"""What a job makes of files, tables and settings that have changed while it was stopped."""

import pytest

from importer.errors import SettingsError, TargetError
from lightning_web.jobs.services import steering
from tests.recovery.support import fresh, report, spoil, steps_of

logical = pytest.mark.parametrize("mode", ["logical"])


def stop_on_bad_value(site, workload, row=590):
    """`keyless` is finished by then, and `numbered` is under way."""
    workload.document["lightning"] = {"skip-checks": ["schema"]}
    workload.document["mydumper"]["batch-size"] = 2**30
    text = workload.path("numbered.csv").read_text()
    workload.path("numbered.csv").write_text(text.replace(f"\n{row},word ", f"\n{row},{'long' * 10} "))
    job = site.run(workload.submit())
    assert job.failure.kind == "BadValueError"
    assert job.tables.get(table="keyless").settled_at
    return job, lambda: workload.path("numbered.csv").write_text(text)


def finishes(site, job, workload):
    assert site.resume(job).state == "succeeded", job.summary
    assert (job.rows_imported, job.tables_done, job.done_bytes) == (1810, 4, job.source_bytes)
    workload.check()


@pytest.mark.parametrize(("mode", "row"), [("logical", 0), ("physical", 590)])
def test_a_mended_file_restarts_its_table_alone_if_that_holds_no_rows(site, workload, row):
    job, mend = stop_on_bad_value(site, workload, row)
    finished = steps_of(job, "keyless")
    mend()
    finishes(site, job, workload)
    assert steps_of(job, "keyless") == finished
    assert f"numbered: Its source has changed: {workload.database}.numbered.csv." in report(job)


@logical
def test_a_mended_file_whose_table_holds_rows_is_named_and_can_be_redone(site, workload, admin):
    job, mend = stop_on_bad_value(site, workload)
    finished, table = steps_of(job, "keyless"), job.tables.get(table="numbered")
    mend()
    failure = site.resume(job).failure
    assert (failure.kind, failure.place) == ("SourceError", table.name)
    assert "numbered.csv" in failure.problem
    assert "Redo this table" in failure.fix
    assert site.run(steering.redo_table(job, table, by=admin)).state == "succeeded"
    assert f"ada has emptied {table.name}, removing {table.rows_imported} rows." in report(job)
    assert steps_of(job, "keyless") == finished
    workload.check()


@logical
def test_the_same_command_goes_on_once_the_table_has_been_truncated(site, workload):
    mend = spoil(workload.path("numbered.csv"), 590)
    workload.document["lightning"] = {"skip-checks": ["schema"]}
    first = site.command(workload.document)
    mend()
    workload.server.query(f"TRUNCATE TABLE {workload.database}.numbered")
    second = site.command(workload.document)
    assert (second.pk, second.state) == (first.pk, "succeeded")
    workload.check()


def test_a_dropped_table_is_made_again_from_its_mended_schema_file(site, workload):
    job, _ = stop_on_bad_value(site, workload)
    workload.server.query(f"DROP TABLE {workload.database}.numbered")
    schema = workload.path("numbered-schema.sql")
    schema.write_text(schema.read_text().replace("40", "99"))
    assert site.resume(job).state == "succeeded", job.summary
    assert workload.server.query(f"SELECT COUNT(*) FROM {workload.database}.numbered") == [(600,)]
    assert "numbered: It was dropped, truncated or made anew." in report(job)


@logical
def test_a_column_that_is_altered_to_fit_keeps_the_rows_already_loaded(site, workload):
    workload.document["lightning"] = {"skip-checks": ["schema"]}
    workload.path("keyless-schema.sql").write_text(
        "CREATE TABLE keyless (n TINYINT UNSIGNED, word VARCHAR(40))"
    )
    job = site.run(workload.submit())
    assert job.failure.kind == "BadValueError"
    assert job.tables.get(table="keyless").rows_imported
    workload.server.query(f"ALTER TABLE {workload.database}.keyless MODIFY n INT")
    finishes(site, job, workload)


@logical
def test_a_finished_table_that_was_made_anew_and_filled_is_named(site, workload):
    job, mend = stop_on_bad_value(site, workload, 0)
    mend()
    table = f"{workload.database}.keyless"
    workload.server.query(f"DROP TABLE {table}; CREATE TABLE {table} (n INT, word TEXT) SELECT 1 AS n")
    assert site.resume(job).failure.headline.startswith(f"{table}: It no longer has the rows")


def test_a_job_whose_database_was_dropped_starts_afresh_and_leaves_no_markers(site, workload):
    job, mend = stop_on_bad_value(site, workload)
    mend()
    old_key = job.key
    workload.server.query(f"DROP DATABASE {workload.database}")
    finishes(site, job, workload)
    assert not workload.server.query(
        f"SELECT 1 FROM information_schema.tables WHERE INSTR(table_name, '{old_key}')"
    )


@logical
def test_a_table_that_joins_the_source_is_imported_too(site, workload):
    later = {path: path.read_text() for path in workload.folder.glob("*.small*")}
    for path in later:
        path.unlink()
    job, mend = stop_on_bad_value(site, workload, 0)
    mend()
    for path, text in later.items():
        path.write_text(text)
    finishes(site, job, workload)


@logical
def test_settings_that_shape_rows_are_named_and_limits_may_change(site, workload):
    spoil(workload.path("numbered.csv"), 590)
    workload.document["lightning"] = {"skip-checks": ["schema"]}
    job = site.command(workload.document)
    other = workload.document | {"mydumper": workload.document["mydumper"] | {"csv": {"null": "bad"}}}
    with pytest.raises(SettingsError, match=r"keyless: The settings have changed: mydumper\.csv\.null"):
        site.command(other)
    workload.document["lightning"]["max-error"] = 1
    again = site.command(workload.document)
    assert (again.pk, again.state, again.rows_imported) == (job.pk, "succeeded_with_rejects", 1809)


@logical
def test_a_table_that_had_rows_before_the_job_is_never_emptied(site, workload, admin):
    name, server = f"{workload.database}.numbered", workload.server
    server.query(f"CREATE DATABASE {workload.database}")
    server.query(f"CREATE TABLE {name} (n INT, word VARCHAR(40)) SELECT -1 AS n")
    job, mend = stop_on_bad_value(site, workload)
    mend()
    assert "older than the job" in site.resume(job).failure.fix
    with pytest.raises(TargetError, match="had rows before the job began"):
        steering.redo_table(job, job.tables.get(table="numbered"), by=admin)
    assert server.query(f"SELECT n FROM {name} WHERE n < 0") == [(-1,)]
    assert fresh(job).state == "failed"


@logical
def test_an_altered_column_that_would_let_rejected_rows_in_stops_the_job(site, workload):
    workload.document["lightning"] = {"max-error": 100}
    workload.path("keyless-schema.sql").write_text("CREATE TABLE keyless (n TINYINT UNSIGNED, word TEXT)")
    job = site.run(workload.submit())
    workload.server.query(f"ALTER TABLE {workload.database}.keyless MODIFY n INT")
    assert "keyless: Its definition has changed." in site.resume(job).failure.headline


@logical
def test_a_table_in_another_column_order_than_its_schema_file_resumes(site, workload):
    keyless = f"{workload.database}.keyless"
    workload.server.query(f"CREATE DATABASE IF NOT EXISTS {workload.database}")
    workload.server.query(f"CREATE TABLE {keyless} (word VARCHAR(40), n INT)")
    job, mend = stop_on_bad_value(site, workload, 0)
    mend()
    assert site.resume(job).state == "succeeded", job.summary
    assert workload.server.query(f"SELECT COUNT(*), MAX(n) FROM {keyless}") == [(600, 599)]
