"""What ingest does about each refusal."""

import threading

import grpc
import pytest

from importer.errors import TargetError
from importer.physical.cluster import ingest, write
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.client import open_cluster
from importer.physical.cluster.source import never_stop
from importer.physical.cluster.throttle import Throttle
from tests.cluster.support import MemorySource, record_key, table_range

UNKNOWN, UNAVAILABLE = grpc.StatusCode.UNKNOWN, grpc.StatusCode.UNAVAILABLE
PAIRS = {record_key(5, n): b"row" for n in range(100)}


class StoppedError(Exception):
    pass


def refusal(**error):
    return wire.IngestResponse(error=error)


def connect(scripted, **sections):
    cluster = open_cluster(scripted.settings(**sections))
    cluster.switch_mode(True)
    for store in scripted.stores:
        store.calls.clear()
    return cluster


def run(cluster, source=None, check=never_stop, bytes_per_s=0):
    cluster.ingest(source or MemorySource(PAIRS), *table_range(5), 99, check, lambda: bytes_per_s)


@pytest.mark.parametrize(
    ("reply", "rewrites"),
    [
        (refusal(server_is_busy={"reason": "too many sst files are ingesting"}), False),
        (refusal(message="ingest file conflict"), False),
        ((UNKNOWN, "Suspended { time_to_lease_expire: 5s }"), False),
        ((UNAVAILABLE, "connection reset"), False),
        (refusal(message="The file which would be ingested doest not exist."), True),
        (refusal(message="raft: proposal dropped"), True),
        (wire.IngestResponse.FromString(b"\x0a\x02\x3a\x00"), True),  # stale_command, and no message
        (wire.IngestResponse.FromString(b"\x0a\x00"), True),  # An error that says nothing is still one.
    ],
)
def test_a_refused_ingest_is_repeated_or_written_again(scripted, reply, rewrites):
    leader, follower = scripted.stores
    cluster = connect(scripted)
    leader.script["MultiIngest"].append(reply)
    run(cluster)
    assert leader.calls == ["Write", "MultiIngest", *["Write"] * rewrites, "MultiIngest"]
    assert follower.calls == ["Write"] * (1 + rewrites)


def test_a_leader_that_stays_silent_is_looked_up_again(scripted):
    cluster = connect(scripted)
    scripted.stores[0].script["MultiIngest"] += [(UNAVAILABLE, "down")] * (ingest.RESENDS + 1)
    run(cluster)
    assert scripted.calls.count("ScanRegions") == 2


@pytest.mark.parametrize(
    "reply",
    [
        (UNKNOWN, 'RequestTooNew("request region 2 is ahead of local region")'),
        (UNKNOWN, 'RequestTooOld("region 2 not found")'),
        (UNKNOWN, 'ResourceNotEnough("Memory usage too high")'),
        (UNAVAILABLE, "restarting"),
        wire.WriteResponse(error={"message": "no"}),
        wire.WriteResponse(),
        wire.WriteResponse(metas=[{"cf_name": "default"}, {"cf_name": "write"}]),
    ],
)
def test_nothing_is_ingested_until_every_peer_has_the_file(scripted, reply):
    leader, follower = scripted.stores
    cluster = connect(scripted)
    follower.script["Write"].append(reply)
    run(cluster)
    assert follower.calls == ["Write", "Write"]
    assert leader.calls.count("MultiIngest") == 1
    assert leader.files[-1] == follower.files[-1]


@pytest.mark.parametrize(
    ("method", "reply", "error", "words"),
    [
        ("Write", (UNKNOWN, "DiskSpaceNotEnough"), TargetError, "TiKV store 1 at .*nearly full.*resume"),
        ("Write", (UNKNOWN, "InvalidChunk"), TargetError, "store's log"),
        ("Write", (UNKNOWN, "Keys must be added in strict ascending order"), RuntimeError, "ascending"),
        ("MultiIngest", refusal(disk_full={}), TargetError, "nearly full.*resume"),
        ("MultiIngest", refusal(key_not_in_region={}), RuntimeError, "region 2"),
        ("MultiIngest", (UNKNOWN, "IncompatibleApiVersion"), TargetError, "logical mode"),
    ],
)
def test_what_waiting_cannot_cure_stops_at_once(scripted, method, reply, error, words):
    cluster = connect(scripted)
    scripted.stores[0].script[method].append(reply)
    with pytest.raises(error, match=words):
        run(cluster)
    assert scripted.stores[0].calls.count(method) == 1


def test_retries_end_when_nothing_moves(scripted, monkeypatch):
    monkeypatch.setattr(ingest, "PATIENCE_S", 0.05)
    cluster = connect(scripted)
    scripted.stores[0].script["MultiIngest"] += [refusal(message="busy", server_is_busy={})] * 50
    with pytest.raises(TargetError, match=r"TiKV store 1 at .*busy.*did not help"):
        run(cluster)


def test_a_stalled_peer_is_given_up_on(scripted, monkeypatch):
    monkeypatch.setattr(write, "STALL_S", 0)
    monkeypatch.setattr(ingest, "PATIENCE_S", 0)
    cluster = connect(scripted)
    released = threading.Event()
    scripted.stores[1].answer = lambda *_: released.wait() and wire.WriteResponse()
    with pytest.raises(TargetError, match="no progress"):
        run(cluster)
    released.set()


def test_a_source_that_fails_cancels_every_stream(scripted, monkeypatch):
    class Failing(MemorySource):
        def read(self, start, end):
            yield next(super().read(start, end))
            raise StoppedError

    streams = []
    monkeypatch.setattr(
        ingest, "WriteStream", lambda *args: streams.append(write.WriteStream(*args)) or streams[-1]
    )
    with pytest.raises(StoppedError):
        run(connect(scripted), Failing(PAIRS))
    assert [stream._call.cancelled() for stream in streams] == [True, True]
    assert "MultiIngest" not in scripted.stores[0].calls


def test_a_step_that_lost_its_lease_ingests_nothing(scripted):
    def check(*, fresh=False):
        if fresh:
            raise StoppedError

    with pytest.raises(StoppedError):
        run(connect(scripted), check=check)
    assert scripted.stores[0].calls == ["Write"]


def test_outside_import_mode_a_busy_follower_delays_the_ingest(scripted):
    leader, follower = scripted.stores
    cluster = connect(scripted, cron={"switch-mode": "0s"})
    follower.script["MultiIngest"] += [refusal(server_is_busy={}), refusal(message="store not match")]
    run(cluster)
    assert (leader.calls, follower.calls) == (
        ["Write", "MultiIngest"],
        ["Write", "MultiIngest", "MultiIngest"],
    )


def test_the_write_limit_paces_every_message(scripted, monkeypatch):
    waits, reserve = [], Throttle.reserve

    def note_instead_of_waiting(*arguments):
        waits.append(reserve(*arguments))
        return 0

    monkeypatch.setattr(Throttle, "reserve", note_instead_of_waiting)
    source = MemorySource(PAIRS)
    run(connect(scripted), source, bytes_per_s=1)
    assert len(waits) == len(scripted.stores[0].files[0])
    assert waits[-1] == pytest.approx(len(source.wire_form(source.keys)), rel=0.1)


def test_compressed_pairs_arrive_whole(scripted):
    run(connect(scripted, tikv_importer={"compress-kv-pairs": "gzip"}))
    [messages] = scripted.stores[1].files
    assert {pair.key: pair.value for message in messages for pair in message.batch.pairs} == PAIRS
