from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import pytest

from importer.errors import BadValueError, TargetError, VerificationError
from importer.logical.diagnosis import DuplicateRowError
from importer.target import retry
from importer.target.session import Session, SqlError, connect
from tests.logical.conftest import job_on
from tests.logical.support import relay
from tests.target.helpers import confined_user, settings_for

NUMBERS = [(str(number),) for number in range(500)]
EACH_ONCE = [(number,) for number in range(500)]


@pytest.mark.parametrize("batch_rows", [100, 70])
def test_a_rerun_loads_only_what_is_missing(job, batch_rows):
    def crash(loaded):
        if loaded == 200:
            raise InterruptedError

    job.create("(n INT)")
    with pytest.raises(InterruptedError):
        job.load(NUMBERS, on_commit=crash)
    assert job.load(NUMBERS, batch_rows) == job.load(NUMBERS) == job.marked() == 500
    assert job.stored() == EACH_ONCE
    assert (job.commits[0], job.commits[-1]) == (200, 500)


def test_a_source_that_shrank_is_noticed(job):
    job.create("(n INT)")
    job.load(NUMBERS)
    with pytest.raises(VerificationError, match="500 rows"):
        job.load(NUMBERS[:400])


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_twins_load_each_row_once(job, key):
    job.create(f"(n INT {key})")
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: job.load(NUMBERS, 10), range(3))) == [500] * 3
    assert job.stored() == EACH_ONCE


def test_a_twin_with_other_batches_stops_the_load_before_a_row_is_doubled(job):
    job.create("(n INT)")
    with pytest.raises(VerificationError, match="different batches"):
        job.load(NUMBERS, on_commit=lambda _: job.load(NUMBERS, 70))
    assert job.stored() == EACH_ONCE


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
@pytest.mark.parametrize(("word", "verdict"), [(b"COMMIT", "late"), (b"COMMIT", "drop"), (b"(`n`)", "late")])
def test_a_cut_connection_loses_and_doubles_nothing(job, key, word, verdict):
    job.create(f"(n INT {key})")
    seen = count()
    with relay(
        job.server, lambda sql: verdict if word in sql and next(seen) in (1, 4) else "pass"
    ) as address:
        assert job.load(NUMBERS, tidb=address) == 500
    assert next(seen) >= 5
    assert (job.stored(), job.marked(), job.commits) == (EACH_ONCE, 500, [100, 200, 300, 400, 500])


def test_retries_are_bounded(job):
    job.create("(n INT)")
    seen = count(1)
    with (
        relay(job.server, lambda sql: "drop" if sql == b"COMMIT" and next(seen) else "pass") as address,
        pytest.raises(TargetError, match=r"t\.csv, line 1 on .*Lost connection"),
    ):
        job.load(NUMBERS, tidb=address)
    assert (next(seen) - 1, job.stored()) == (retry.MAX_ATTEMPTS, [])


def test_the_first_bad_row_is_named_and_its_batch_is_rolled_back(job):
    job.create("(id INT, tiny TINYINT)")
    records = [(str(number), "999" if number in (137, 180, 205) else "1") for number in range(300)]
    with pytest.raises(
        BadValueError, match=r"^t\.csv, line 138, column 2 \(tiny\): .*Out of range"
    ) as refusal:
        job.load(records, **{"tikv-importer": {"logical-import-batch-rows": 30}})
    assert "at row" not in str(refusal.value)
    assert len(job.stored()) == job.marked() == 100


@pytest.mark.parametrize("first", [3, 110])
def test_a_duplicate_carries_its_key_and_whole_values(job, first):
    job.create("(id INT PRIMARY KEY, a VARCHAR(99), b VARBINARY(4), UNIQUE KEY pair (b, a))")
    long_text = "it's-" * 19
    records = [(str(n), long_text if n in (first, 150) else str(n), b"\xff\\") for n in range(300)]
    with pytest.raises(DuplicateRowError, match=r"^t\.csv, line 151: .* in key pair") as refusal:
        job.load(records)
    assert refusal.value.key == job.table.unique_keys[1]
    assert refusal.value.values == (b"\xff\\", long_text.encode())


def test_a_missing_right_is_blamed_on_no_row(job, database):
    job.create("(n INT)")
    with confined_user(job.server, database) as login:
        job.server.query(f"REVOKE INSERT ON {database}.* FROM {database}")
        with pytest.raises(SqlError, match="INSERT command denied"):
            job.load(NUMBERS, tidb=login)


def test_a_short_count_is_not_committed(job, monkeypatch):
    job.create("(n INT)")
    receive = Session.receive
    monkeypatch.setattr(Session, "receive", lambda session: receive(session) - 1)
    with pytest.raises(VerificationError, match="99 of the 100"):
        job.load(NUMBERS)
    assert (job.stored(), job.marked()) == ([], 0)


class Optimistic:
    """MariaDB made to act as TiDB does: duplicates show only at COMMIT, unless checked in place."""

    def __init__(self, session, at_first_commit):
        self.session, self.at_first_commit = session, at_first_commit
        self.server = replace(session.server, is_tidb=True)
        self.in_place, self.deferred = False, None

    def __getattr__(self, name):
        return getattr(self.session, name)

    def execute(self, sql, *args):
        if isinstance(sql, str) and sql.startswith("SET tidb_constraint_check_in_place"):
            self.in_place = sql.endswith("1")
            return 0
        if sql == "BEGIN OPTIMISTIC":
            sql, self.deferred = "BEGIN", None
        if sql == "COMMIT" and (self.at_first_commit or self.deferred):
            assert not self.in_place
            self.session.execute("ROLLBACK")
            raise self.at_first_commit.pop()() if self.at_first_commit else self.deferred
        return self.lazily(lambda: self.session.execute(sql, *args), 1)

    def send(self, packet):
        self.rows = bytes(packet).count(b"),(") + 1
        self.session.send(packet)

    def receive(self):
        return self.lazily(self.session.receive, self.rows)

    def lazily(self, run, affected):
        try:
            return run()
        except SqlError as error:
            if self.in_place or error.code != 1062:
                raise
            self.deferred = SqlError(1062, error.message.replace("for key '", "for key 't."))
            return affected


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_a_race_that_shows_only_at_commit_doubles_nothing(mariadb_job, mariadb, key):
    def twin_wins():
        mariadb_job.load(NUMBERS[:200])
        return SqlError(9007, "Write conflict")

    mariadb_job.create(f"(n INT {key})")
    events = [twin_wins]
    assert (
        mariadb_job.load(NUMBERS, sessions=lambda: Optimistic(connect(settings_for(mariadb)), events)) == 500
    )
    assert mariadb_job.stored() == EACH_ONCE


def test_a_duplicate_that_shows_only_at_commit_is_traced_to_its_row(mariadb_job, mariadb):
    mariadb_job.create("(n INT PRIMARY KEY)")
    with pytest.raises(DuplicateRowError, match=r"line 501: .*'7'.* in key PRIMARY"):
        mariadb_job.load(
            [*NUMBERS, ("7",)], 200, sessions=lambda: Optimistic(connect(settings_for(mariadb)), [])
        )


@pytest.mark.parametrize("verdict", ["late", "drop"])
def test_a_server_in_trouble_gets_smaller_transactions_and_each_row_once(job, verdict):
    job.create("(n INT)")
    seen, small = count(), {"tikv-importer": {"logical-import-batch-rows": 25}}
    with relay(
        job.server, lambda sql: verdict if sql == b"COMMIT" and next(seen) == 1 else "pass"
    ) as address:
        assert job.load(NUMBERS, tidb=address, **small) == 500
    assert (job.stored(), job.marked()) == (EACH_ONCE, 500)
    assert job.commits == sorted([100, 200, 300, 400, 500, 125 if verdict == "drop" else 225])


def refuse_in_trigger(job, condition, code):
    job.create("(n INT)")
    name, signal = job.table.name, f"SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = {code}"
    trigger = f"CREATE TRIGGER {name.database}.refuse BEFORE INSERT ON {name.sql} FOR EACH ROW"
    job.server.query(f"{trigger} IF {condition} THEN {signal}; END IF")


def test_no_row_is_blamed_for_a_transactions_size(mariadb_job):
    refuse_in_trigger(mariadb_job, "NEW.n = 41", 8004)
    with pytest.raises(SqlError, match=r"The rows from t.csv, line 1 on could not be loaded"):
        mariadb_job.load(NUMBERS)


@pytest.mark.parametrize("code", [1206, 1644], ids=["of no known kind", "a row's fault"])
def test_no_statement_follows_an_error_that_has_ended_its_transaction(mariadb_job, code):
    class RollingBack(Session):
        def execute(self, sql, *args):
            try:
                return super().execute(sql, *args)
            except SqlError:
                super().execute("ROLLBACK")
                raise

    job = mariadb_job
    refuse_in_trigger(job, "NEW.n = 175", code)
    with pytest.raises(SqlError, match=f"line 101 on .*error {code}"):
        job.load(NUMBERS, sessions=lambda: RollingBack(settings_for(job.server)))
    assert (job.stored(), job.marked()) == (EACH_ONCE[:100], 100)
    job.server.query(f"DROP TRIGGER {job.table.name.database}.refuse")
    assert (job.load(NUMBERS), job.stored()) == (500, EACH_ONCE)


def test_the_search_goes_on_in_an_optimistic_transaction(simulator, database):
    job = job_on(simulator, database)
    job.create("(n INT PRIMARY KEY)")
    with pytest.raises(DuplicateRowError, match="line 51"):
        job.load([*NUMBERS[:50], *NUMBERS[20:]])
    assert (job.stored(), job.marked()) == ([], 0)
