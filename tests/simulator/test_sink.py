"""The benchmarks' sink drops the pairs, yet its answers are true."""

import json
import subprocess
import sys
from pathlib import Path

import grpc
import pytest

from benchmarks.sink.cluster import Sink
from dev.mariadb import SqlServer

from . import client
from .test_recorded_tables import CASES, pairs_of


@pytest.fixture(scope="module")
def sink():
    with Sink(replicas=3) as sink:
        yield sink


@pytest.mark.parametrize("name", ["real_tpch_lineitem", "type_text", "partition_global_index"])
def test_the_checksum_is_the_recorded_one_even_after_a_repeat(sink, name):
    case, ts = CASES[name], sink.clock.timestamp()
    sink.register(name, "t", case["table_info"])
    sink.query(f"CREATE DATABASE {name}; USE {name}; {case['ddl']}")
    for _ in range(2):
        client.load(sink, pairs_of(case), ts)
    assert sink.query(f"ADMIN CHECKSUM TABLE {name}.t") == [(name, "t", *map(int, case["checksum"].values()))]
    assert sink.query(f"SELECT 1 FROM {name}.t USE INDEX() LIMIT 1") == [(1,)]


def test_keys_out_of_order_are_refused(sink):
    pairs = pairs_of(CASES["real_sysbench"])
    with pytest.raises(grpc.RpcError, match="strict ascending order"):
        client.write(sink, sink.cluster.region_at(pairs[0][0]), [*pairs, pairs[-1]])


def test_the_logical_sink_reports_how_long_the_server_waited():
    command = [sys.executable, "-m", "benchmarks.sink", "--logical"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as process:
        try:
            server = SqlServer(**json.loads(process.stdout.readline()))
            server.query("CREATE DATABASE d; CREATE TABLE d.t (v INT)")
            server.query("INSERT INTO d.t VALUES (SLEEP(1))")
        finally:
            process.terminate()
        assert json.loads(process.stdout.read())["idle_share"] == 0
