"""The SQL port, where the recordings do not reach, and the MariaDB behind it."""

import os
import socket
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pymysql
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def cursor(simulator):
    simulator.query("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY)")
    with simulator.connect() as connection:
        yield connection.cursor()


def test_an_optimistic_transaction_meets_a_duplicate_at_commit(simulator, cursor):
    cursor.execute("INSERT INTO d.t VALUES (1); BEGIN OPTIMISTIC")
    assert cursor.execute("INSERT INTO d.t VALUES (1), (2)") == 2
    with pytest.raises(pymysql.IntegrityError):
        cursor.execute("COMMIT")
    cursor.execute("SET @@SESSION.tidb_constraint_check_in_place = 1; BEGIN OPTIMISTIC")
    with pytest.raises(pymysql.IntegrityError):
        cursor.execute("INSERT INTO d.t VALUES (1)")
    assert simulator.query("SELECT id FROM d.t") == [(1,)]


def test_a_commit_can_land_without_its_reply(simulator, cursor):
    simulator.faults.once("lost_commit_reply")
    cursor.execute("BEGIN; INSERT INTO d.t VALUES (1)")
    with pytest.raises(pymysql.OperationalError):
        cursor.execute("COMMIT")
    assert simulator.query("SELECT id FROM d.t") == [(1,)]


def test_a_temporary_table_computes_columns_and_defaults(simulator):
    assert simulator.query(
        "CREATE DATABASE d; CREATE TEMPORARY TABLE d.scratch (n BIGINT PRIMARY KEY CLUSTERED, j JSON,"
        " s VARCHAR(9) COLLATE utf8mb4_0900_ai_ci AS (UPPER(j->>'$.a')) STORED, e INT DEFAULT (ABS(-2)));"
        """BEGIN OPTIMISTIC; INSERT INTO d.scratch (n, j) VALUES (1, '{"a": "x;y"}');"""
        "SELECT s, e FROM d.scratch"
    ) == [("X;Y", 2)]


def test_ddl_that_is_not_understood_fails_loudly(cursor):
    with pytest.raises(pymysql.Error, match="register a recorded TableInfo"):
        cursor.execute("CREATE TABLE d.u (a INT, KEY ((a + 1)))")


def test_mariadb_knows_named_time_zones(mariadb):
    noon = "SELECT HOUR(CONVERT_TZ('2024-{}-01 12:00:00', 'UTC', 'America/New_York'))"
    assert [mariadb.query(noon.format(month)) for month in ("01", "07")] == [[(7,)], [(8,)]]


@pytest.mark.timeout(120)
def test_mariadb_does_not_outlive_a_killed_simulator(tmp_path):
    command, environment = [sys.executable, "-m", "tests.simulator"], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT, env=environment) as process:
        try:
            settings = tomllib.loads("".join(process.stdout.readline() for _ in range(7)))["tidb"]
            login = {name: settings[name] for name in ("host", "port", "user", "password")}
            with pymysql.connect(**login) as connection, connection.cursor() as cursor:
                cursor.execute("SELECT @@port")
                [(mariadb_port,)] = cursor.fetchall()
        finally:
            process.kill()
    while any(tmp_path.glob("mariadb-*")):
        time.sleep(0.05)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((settings["host"], mariadb_port))
