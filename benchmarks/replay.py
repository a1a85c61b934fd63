"""The least time that a server needs for sysbench-csv: its rows as ready-made INSERTs, sent from memory."""

import time
from concurrent.futures import ThreadPoolExecutor

import pymysql

from benchmarks.runners import Cost, login_of

STATEMENT_BYTES = 300 * 2**10
STATEMENTS_PER_COMMIT = 4


def by_replay(_home, target, source, _settings, connections=4):
    def load(statements):
        with pymysql.connect(**login, database="bench") as connection:
            for number, statement in enumerate(statements, 1):
                connection.query(statement)
                if number % STATEMENTS_PER_COMMIT == 0 or number == len(statements):
                    connection.commit()

    login = login_of(target)
    files = [_statements(path) for path in sorted(source.glob("*.csv"))]
    started_s, cpu_before_s = time.monotonic(), time.process_time()
    with pymysql.connect(**login) as connection:
        for statement in ("CREATE DATABASE bench", "USE bench", (source / "bench.t-schema.sql").read_text()):
            connection.query(statement)
    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(load, files))
    return Cost(time.monotonic() - started_s, time.process_time() - cpu_before_s, 0)


def _statements(path):
    with path.open("rb") as file:
        batches = iter(lambda: file.readlines(STATEMENT_BYTES), [])
        return [b"INSERT INTO t VALUES (%s)" % b"),(".join(map(bytes.rstrip, lines)) for lines in batches]
