"""Each recorded request is sent to the simulator, in order, and must get the recorded answer."""

import json

import grpc
import httpx
import pymysql
import pytest

from dev.mariadb import SqlServer

from . import wire
from .cluster import Epoch, Peer, Region
from .pd import PdMember
from .recordings import GOLDEN, replies
from .test_recorded_tables import differences

RECORDED_CLUSTER_ID = 7726114609742154480
# Replies that hold addresses, ids, times or the stand-in store's figures are compared by shape.
VARYING_PD_FIELDS = {"members", "leader", "etcd_leader", "timestamp", "stores", "ttl", "min_safe_point"}
VARYING_SQL = ("SHOW CONFIG", "CLUSTER_INFO", "TIDB_TABLE_ID", "TIDB_PARTITION_ID")
# From here on the recordings are about what the simulator leaves out: DDL history, LOAD DATA, key functions.
FIRST_UNSIMULATED = "ADMIN SHOW DDL JOBS"


@pytest.fixture
def small(make_simulator):
    return make_simulator(stores=1, replicas=1, tiflash=False, pd_members=1)


def test_pd_and_etcd_answer_grpc_as_recorded(small):
    small.cluster.id, peer = RECORDED_CLUSTER_ID, Peer(25, 1, 0)
    bounds = bytes.fromhex("748000000000000cfb"), bytes.fromhex("748000fffffffffff8")
    small.cluster.regions = {24: Region(24, *bounds, Epoch(1, 1097), (peer,), peer)}
    services = (PdMember(small.pd, 0), small.pd.etcd)
    methods = [getattr(service, name) for service in services for name in dir(type(service))]
    reply_types = {method.rpc[0]: method.rpc[2] for method in methods if hasattr(method, "rpc")}
    with grpc.insecure_channel(small.pd_address) as channel:
        for entry in replies("pd_grpc"):
            request, reply_type = bytes.fromhex(entry["request"]), reply_types[entry["method"]]
            expected = wire.decode(reply_type, bytes.fromhex(entry.get("reply", "")))
            if entry["method"].endswith("LeaseGrant"):
                request += wire.encode("GrantRequest", {"id": expected.id})
            try:
                found = wire.decode(reply_type, next(channel.stream_stream(entry["method"])(iter([request]))))
            except grpc.RpcError as error:
                assert (error.code().name, error.details()) == (entry["status"], entry["details"]), entry
                continue
            assert entry["status"] == "OK", entry
            for name, value in vars(expected).items():
                if name in VARYING_PD_FIELDS:
                    assert bool(getattr(found, name)) == bool(value), (entry, name)
                elif name not in ("desc", "status"):  # The recorded operator is not a scatter.
                    assert getattr(found, name) == value, (entry, name)


def test_pd_answers_http_as_recorded(small):
    waits_s = {"renewal, 2 s later": 2, "4 s after the first post": 2, "expired": 2}
    with httpx.Client(base_url=f"http://{small.pd_address}") as http:
        for entry in replies("pd_http"):
            small.clock.advance(waits_s.get(entry.get("note"), 0))
            response = http.request(entry["method"], entry["path"], json=entry.get("request"))
            assert response.status_code == entry["status"], entry
            assert _steady(response.json()) == _steady(entry["body"]), entry


def _steady(body):
    if isinstance(body, dict):
        varying = ("start_at", "address", "status_address", "leader_count", "region_count")
        varying += ("leader_score", "leader_size", "region_score", "region_size")
        return {key: key in varying or _steady(value) for key, value in body.items()}
    return [*map(_steady, body)] if isinstance(body, list) else body


def answer(cursor, sql):
    try:
        cursor.execute(sql)
    except pymysql.Error as error:
        return {"error": list(error.args)}
    if not cursor.description:
        return {}
    return {"columns": [each[0] for each in cursor.description], "rows": [*map(list, cursor.fetchall())]}


def replay_sql(cursor):
    cursor.connection.decoders = {}
    cursor.execute("CREATE DATABASE f_r")
    cursor.execute("USE f_r")
    for entry in replies("tidb_sql"):
        if entry["sql"].startswith(FIRST_UNSIMULATED):
            return
        yield entry, answer(cursor, entry["sql"])


def test_tidb_answers_sql_as_recorded(small):
    with small.connect() as connection, connection.cursor() as cursor:
        for entry, found in replay_sql(cursor):
            assert found.get("error") == entry.get("error"), entry
            if "standin" in entry or any(word in entry["sql"] for word in VARYING_SQL):
                assert (found["columns"], len(found["rows"])) == (entry["columns"], len(entry["rows"])), entry
            else:
                assert found.get("rows") == entry.get("rows"), entry


def test_the_status_port_answers_as_recorded(small):
    entries = replies("tidb_status")
    creations = [entry["note"] for entry in entries if entry.get("note", "").startswith("CREATE")]
    small.query(";".join(["CREATE DATABASE f_r2; CREATE DATABASE f_r; USE f_r", *creations]))
    with httpx.Client(base_url=f"http://{small.host}:{small.status_port}") as http:
        for entry in entries:
            path, expected = entry["path"], entry["body"]
            if entry.get("note") == "the table exists":
                small.query("CREATE TABLE f_r2.`a/b` (v INT)")
            if path.endswith("=3718"):
                path = f"/schema?table_id={small.table('f_r2', 'a/b').info['id']}"
            response = http.get(path)
            assert response.status_code == entry["status"], path
            if isinstance(expected, str):
                assert response.text == expected
            elif path == "/settings":
                assert response.json() == expected | {"port": small.port, "path": small.pd_address}
            else:
                found, expected = (
                    body[0] if body and isinstance(body, list) else body
                    for body in (response.json(), expected)
                )
                assert differences(found, expected) == [], path


def test_privileges_are_needed_as_recorded(small):
    small.query(
        "CREATE DATABASE f_r; CREATE TABLE f_r.inc (id BIGINT PRIMARY KEY AUTO_INCREMENT, v INT);"
        "CREATE TABLE f_r.rnd (id BIGINT PRIMARY KEY AUTO_RANDOM(5))"
    )
    for number, entry in enumerate(replies("tidb_privileges")):
        if "tidb_encode" in entry["sql"]:
            continue
        small.query(f"CREATE USER u{number}; GRANT SHOW VIEW ON f_r.* TO u{number}")
        for expected in (entry.get("error", [None])[0], None):
            with SqlServer(small.host, small.port, f"u{number}", "").connect() as connection:
                connection.select_db("f_r")
                found = answer(connection.cursor(), entry["sql"])
            assert found.get("error", [None])[0] == expected, (entry, found)
            if expected:
                small.query(f"GRANT {entry['needs']} TO u{number}")


def test_lightnings_own_requests_import_its_table(small):
    recording = json.loads((GOLDEN / "wire" / "physical_import.json").read_text())
    small.register("d", "t", recording["table_info"])
    peer = Peer(25, 1, 0)
    small.cluster.regions = {24: Region(24, b"", b"", Epoch(1, 62), (peer,), peer)}
    small.clock.advance(100 * 365 * 86400)  # Past the recorded timestamps, whatever today is.
    requests = [(each["method"], bytes.fromhex(each["request_hex"])) for each in recording["requests"]]
    with grpc.insecure_channel(small.stores[1].address) as channel:
        for at, (method, request) in enumerate(requests):
            if method.endswith("Write") and wire.decode("WriteRequest", request).meta:
                channel.stream_unary(method)(iter([request, requests[at + 1][1]]))
            elif method.endswith(("MultiIngest", "SwitchMode")) and request:
                assert channel.unary_unary(method)(request) == b""
    assert small.catalog.checksum(small.table("d", "t")) == tuple(map(int, recording["checksum"].values()))


@pytest.mark.parametrize(
    ("collation", "text", "weight"),
    [
        ("utf8mb4_general_ci", "é b ", "004500200042"),
        ("utf8mb4_general_ci", "a\ufffdb", "0041"),
        ("utf8mb4_0900_ai_ci", "a ", "1C470209"),
        ("utf8mb4_bin", " ", ""),
        ("gbk_bin", "中€", "D6D03F"),
    ],
)
def test_weights_follow_the_recordings(small, collation, text, weight):
    value = f"CONVERT(_utf8mb4 x'{text.encode().hex()}' USING {collation.partition('_')[0]})"
    term = f"HEX(WEIGHT_STRING({value} COLLATE {collation}))"
    assert small.query(f"SELECT {term}, {term}") == [(weight, weight)]
