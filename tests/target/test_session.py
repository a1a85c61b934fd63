import base64
import socket
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from importer.errors import SettingsError, TargetError
from importer.target import connection
from importer.target.session import SqlError, connect
from importer.target.zones import identify_system_zone
from tests.target.helpers import confined_user, settings_for


def test_percent_signs_in_names_and_literals_are_not_placeholders(session):
    sql = "SELECT `100%s`, '%s', 7 % 4 FROM (SELECT %s AS `100%s`) AS given"
    assert session.query(sql, "it's %s") == [("it's %s", "%s", 3)]


def test_a_refused_statement_carries_the_servers_code(session):
    with pytest.raises(SqlError) as refusal:
        session.execute("SELEKT")
    assert refusal.value.code == 1064


def test_a_warning_that_is_not_utf8_can_be_read(mariadb):
    with connect(settings_for(mariadb)) as session:
        session.execute("SET character_set_results = latin1")
        session.execute("DO CAST('café' AS SIGNED)")
        assert session.warnings() == [(1292, "Truncated incorrect INTEGER value: 'caf\ufffd'")]
        assert session.query("SELECT 'text'") == [("text",)]


def test_the_server_is_recognised(mariadb):
    with connect(settings_for(mariadb)) as session:
        assert (session.server.is_mariadb, session.server.is_tidb) == (True, False)
        assert session.server.version >= (10, 6)


def test_a_files_own_zone_and_mode_outrank_the_settings(sql_target):
    dump = {"time_zone": "+03:00", "sql_mode": "ANSI_QUOTES"}
    with connect(settings_for(sql_target), **dump) as session:
        assert (session.time_zone, session.sql_mode) == ("+03:00", "ANSI_QUOTES")
    stated = {"sql-mode": "STRICT_ALL_TABLES", "session-vars": {"time_zone": "-05:00"}}
    with connect(settings_for(sql_target, stated), **dump) as session:
        assert (session.time_zone, session.sql_mode) == ("+03:00", "ANSI_QUOTES")
    with connect(settings_for(sql_target, stated)) as session:
        assert (session.time_zone, session.sql_mode) == ("-05:00", "STRICT_ALL_TABLES")


def test_the_jobs_clock_is_the_sessions(settings):
    now = datetime(2024, 2, 29, 12, 0, 0, 250000, UTC)
    with connect(settings, time_zone="+00:00", now=now) as session:
        assert session.query("SELECT NOW(6)") == [(now.replace(tzinfo=None),)]


def test_an_unnamed_zone_is_identified_by_its_offsets(mariadb):
    with connect(settings_for(mariadb), time_zone="America/New_York") as session:
        zone = ZoneInfo(identify_system_zone(session.query))
    offsets = [zone.utcoffset(datetime(2024, month, 1)) for month in (1, 7)]
    assert offsets == [timedelta(hours=-5), timedelta(hours=-4)]
    with connect(settings_for(mariadb), time_zone="-03:30") as session:
        assert identify_system_zone(session.query) == "-03:30"


@pytest.mark.parametrize("name", ["no_such_variable", "a = 1, b", "unique_checks"])
def test_a_bad_session_variable_is_named(sql_target, name):
    with pytest.raises(SettingsError, match=name):
        connect(settings_for(sql_target, {"session-vars": {name: "0"}}))


def test_a_password_may_be_in_base64_and_a_wrong_one_is_not_shown(sql_target, database):
    with confined_user(sql_target, database, "pässword") as login:
        for password in ("pässword", base64.b64encode("pässword".encode()).decode()):
            connect(settings_for(sql_target, login | {"password": password})).close()
        with pytest.raises(TargetError, match=r"tidb\.password") as refusal:
            connect(settings_for(sql_target, login | {"password": "hunter22"}))
    assert "hunter22" not in str(refusal.value)


@pytest.mark.parametrize("listening", [False, True])
def test_a_closed_or_silent_port_is_named(mariadb, monkeypatch, listening):
    monkeypatch.setattr(connection, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        number = port.getsockname()[1]
        with pytest.raises(TargetError, match=rf"127\.0\.0\.1:{number}.*tidb\.port"):
            connect(settings_for(mariadb, {"port": number}))


def test_only_preferred_tls_falls_back_to_plain_text(mariadb):
    if mariadb.query("SELECT @@have_ssl") == [("YES",)]:
        pytest.skip("This MariaDB offers TLS by default.")
    connect(settings_for(mariadb, {"tls": "preferred"})).close()
    with pytest.raises(TargetError, match=r"tidb\.tls"):
        connect(settings_for(mariadb, {"tls": "skip-verify"}))


def test_a_long_statement_ends_when_the_check_raises(session):
    def stop():
        raise InterruptedError

    assert session.query_while(stop, "SELECT 1") == [(1,)]
    with pytest.raises(InterruptedError):
        session.query_while(stop, "SELECT SLEEP(1000)")
