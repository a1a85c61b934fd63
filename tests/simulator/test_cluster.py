"""The simulator refuses what PD and TiKV refuse, and notices what they would not survive."""

import json
import ssl

import grpc
import httpx
import pymysql
import pytest

from . import keys, wire
from .client import call, context, ingest, load, to_leader, write
from .faults import REGION_FAULTS
from .recordings import GOLDEN
from .test_recorded_tables import pairs_of

CASE = json.loads((GOLDEN / "rows" / "real_sysbench.json").read_text())
PAIRS = pairs_of(CASE)
RECORDS = [pair for pair in PAIRS if pair[0][9:11] == b"_r"]
KEY = RECORDS[0][0]


@pytest.fixture
def sim(simulator):
    simulator.register("d", "t", CASE["table_info"])
    return simulator


@pytest.fixture
def region(sim):
    return sim.cluster.region_at(KEY)


@pytest.fixture
def created(sim):
    sim.query(f"CREATE DATABASE d; USE d; {CASE['ddl']}")
    return sim


def harm(sim):
    """Take the violations, so that they do not fail the test."""
    found, sim.violations[:] = " ".join(sim.violations), []
    for store in sim.stores.values():
        store.data.clear()
    return found


def ask_pd(sim, method, request, reply, member=0, **fields):
    message = {"header": {"cluster_id": sim.cluster.id}} | fields
    return call(sim.pd.addresses[member], f"/pdpb.PD/{method}", request, message, reply)


def split(sim, region, *cuts):
    return to_leader(sim, region, "/tikvpb.Tikv/SplitRegion", "SplitRequest", "SplitReply", keys=cuts)


def test_only_the_pd_leader_serves(sim):
    sim.faults.once("pd_leader_move")
    with pytest.raises(grpc.RpcError, match="not leader"):
        ask_pd(sim, "GetAllStores", "StoresRequest", "StoresReply")
    assert ask_pd(sim, "GetMembers", "HeaderOnly", "MembersReply").leader.client_urls == [sim.pd.urls[1]]
    tiflash = ask_pd(sim, "GetAllStores", "StoresRequest", "StoresReply", member=1).stores[-1]
    assert tiflash.peer_address not in ("", tiflash.address)


def test_pd_lags_behind_a_split(sim, region):
    sim.faults.once("lagging_pd")
    left, right = split(sim, region, KEY).regions
    views = [ask_pd(sim, "ScanRegions", "ScanRequest", "ScanReply").regions for _ in range(4)]
    assert [[(each.region.id, bool(each.leader.id)) for each in view] for view in views] == [
        [(region.id, True)],
        [(right.id, True)],
        [(left.id, False), (right.id, True)],
        [(left.id, True), (right.id, True)],
    ]


def test_scatter_moves_peers_later(sim, region):
    ask_pd(sim, "ScatterRegion", "ScatterRequest", "ScatterReply", region_ids=[region.id])
    assert sim.cluster.region_at(KEY) == region
    while ask_pd(sim, "GetOperator", "ById", "OperatorReply", id=region.id).status:
        pass
    assert sim.cluster.region_at(KEY).epoch.conf_ver > region.epoch.conf_ver


def test_bad_splits_are_refused(sim, region):
    assert "no split key" in split(sim, region).region_error.message
    split(sim, region, KEY)
    assert split(sim, region, KEY + b"x").region_error.epoch_not_match
    region = sim.cluster.region_at(KEY)
    assert "no valid key found for split" in split(sim, region, KEY).region_error.message
    assert split(sim, region, b"a").region_error.key_not_in_region
    assert split(sim, region, KEY + bytes(8 << 20)).region_error.raft_entry_too_large
    split(sim, region, keys.encode_key(KEY))
    assert "already encoded" in harm(sim)


@pytest.mark.parametrize(
    ("pairs", "changes", "words"),
    [
        (PAIRS[::-1], {}, "strict ascending order"),
        (PAIRS[:1] * 2, {}, "strict ascending order"),
        (PAIRS, {"ts": 0}, "BadFormat"),
        (PAIRS, {"uuid": b"short"}, "BadFormat"),
        (PAIRS, {"region_id": 999}, "RequestTooOld"),
        (PAIRS, {"epoch": {"conf_ver": 0, "version": 1}}, "RequestTooOld"),
        (PAIRS, {"epoch": {"conf_ver": 1, "version": 2}}, "RequestTooNew"),
    ],
)
def test_bad_writes_are_refused(sim, region, pairs, changes, words):
    with pytest.raises(grpc.RpcError, match=words):
        write(sim, region, pairs, **changes)


def test_a_stream_must_start_with_its_meta(sim):
    with pytest.raises(grpc.RpcError, match="InvalidChunk"):
        call(
            sim.stores[1].address,
            "/import_sstpb.ImportSST/Write",
            "WriteRequest",
            {"batch": {"commit_ts": 1}},
        )


def test_ingest_refuses_in_tikvs_order(sim, region):
    metas, leader = (
        write(sim, region, PAIRS, range={"start": b"", "end": b""}),
        sim.stores[region.leader.store_id],
    )
    leader.suspended = leader.disk_full = True
    sim.faults.once("busy")
    sim.faults.once("file_conflict")
    assert ingest(sim, region, metas).server_is_busy.backoff_ms
    leader.suspended = False
    assert "too many sst files" in ingest(sim, region, metas).message
    assert ingest(sim, region, metas).message == "ingest file conflict"
    assert ingest(sim, region, metas).disk_full
    leader.disk_full, metas[0].epoch.conf_ver = False, 9
    assert ingest(sim, region, metas).epoch_not_match
    assert ingest(sim, region, metas).stale_command


@pytest.mark.parametrize("fault", REGION_FAULTS)
def test_a_region_can_change_between_write_and_ingest(sim, fault):
    sim.cluster.split_at(PAIRS[0][0])
    region = sim.cluster.region_at(KEY)
    metas = write(sim, region, PAIRS)
    sim.faults.once(fault)
    error = ingest(sim, region, metas)
    assert error.epoch_not_match or error.not_leader or error.region_not_found
    assert sim.pairs("d", "t") == []
    load(sim, PAIRS)
    sim.cluster.shuffle_peers(sim.cluster.region_at(KEY))
    assert sim.pairs("d", "t") == PAIRS


def test_an_ingest_whose_reply_is_lost_is_stale_when_repeated(sim, region):
    metas = write(sim, region, PAIRS)
    sim.faults.once("lost_reply")
    with pytest.raises(grpc.RpcError):
        ingest(sim, region, metas)
    assert ingest(sim, region, metas).stale_command
    assert sim.pairs("d", "t") == PAIRS


def skip_the_learner(sim, region):
    ingest(sim, region, write(sim, region, PAIRS, peers=region.peers[:-1]))


def send_one_peer_less(sim, region):
    same = {"uuid": bytes(16), "ts": sim.clock.timestamp()}
    write(sim, region, PAIRS[:-1], peers=region.peers[1:], **same)
    ingest(sim, region, write(sim, region, PAIRS, peers=region.peers[:1], **same))


def understate_the_range(sim, region):
    ingest(
        sim, region, write(sim, region, PAIRS, range=dict.fromkeys(("start", "end"), keys.encode_key(KEY)))
    )


def post_to_pd(sim, path, **body):
    httpx.post(f"{sim.pd.urls[0]}/pd/api/v1/{path}", json=body).raise_for_status()


def label(sim, start, **ttl):
    rule = {
        "labels": [{"key": "schedule", "value": "deny", **ttl}],
        "data": [{"start_key": start.hex(), "end_key": ""}],
    }
    post_to_pd(sim, "config/region-label/rule", id="rule", rule_type="key-range", **rule)


HARM = {
    "would panic": skip_the_learner,
    "holds other pairs": send_one_peer_less,
    "outside its file's range": understate_the_range,
    "only one of": lambda sim, region: ingest(sim, region, write(sim, region, [(KEY, bytes(256))])[1:]),
    "used twice": lambda sim, region: [write(sim, region, PAIRS, uuid=bytes(16)) for _ in range(2)],
    "not reached": lambda sim, _: load(sim, PAIRS, ts=sim.clock.timestamp() + (60_000 << 18)),
    "two values": lambda sim, _: [load(sim, [(KEY, value)], ts=5) for value in (b"a", b"b")],
    "no table": lambda sim, _: load(sim, [(keys.encode_key(KEY), b"0")]),
    "or index": lambda sim, _: load(sim, [(keys.index_prefix(CASE["table_info"]["id"], 9), b"0")]),
    "scan:": lambda sim, _: ask_pd(sim, "ScanRegions", "ScanRequest", "ScanReply", start_key=KEY),
    "label rule:": lambda sim, _: label(sim, KEY, ttl="5m"),
    "no ttl": lambda sim, _: label(sim, keys.encode_key(KEY)),
    "for good": lambda sim, _: post_to_pd(sim, "config", **{"schedule.merge-schedule-limit": 0}),
}


@pytest.mark.parametrize("words", HARM)
def test_what_would_harm_a_real_cluster_fails_the_test(sim, region, words):
    HARM[words](sim, region)
    with pytest.raises(AssertionError, match="harmed"):
        sim.check()
    assert words in harm(sim)


def test_holds_expire_on_the_simulated_clock(sim):
    label(sim, keys.encode_key(KEY), ttl="5m0s")
    call(sim.stores[1].address, "/import_sstpb.ImportSST/SwitchMode", "SwitchModeRequest", {"mode": 1})
    for service, ts in ((b"old", 1), (b"fresh", sim.clock.timestamp())):
        hold = {"service_id": service, "ttl": 60, "safe_point": ts}
        ask_pd(sim, "UpdateServiceGCSafePoint", "SafePointRequest", "SafePointReply", **hold)
    assert sim.leftovers() == {"import mode": [1], "labels": ["rule"], "safe points": [b"fresh"]}
    sim.clock.advance(301)
    assert sim.leftovers() == {"import mode": [1]}
    sim.clock.advance(300)
    assert sim.leftovers() == {}


def test_partitioned_stores_need_ranges_to_switch_mode(make_simulator):
    address = make_simulator(engine="raft-kv2").stores[1].address
    with pytest.raises(grpc.RpcError, match="range"):
        call(address, "/import_sstpb.ImportSST/SwitchMode", "SwitchModeRequest", {"mode": 1})


def test_the_higher_timestamp_wins_and_the_other_is_a_duplicate_until_collected(sim, region):
    def duplicates():
        path = "/import_sstpb.ImportSST/DuplicateDetect"
        return to_leader(sim, region, path, "DuplicatesRequest", "DuplicatesReply")

    ts = sim.clock.timestamp(2)
    load(sim, [(KEY, b"new")], ts)
    load(sim, [(KEY, b"old")], ts - 1)
    assert sim.pairs("d", "t") == [(KEY, b"new")]
    assert [pair.value for pair in duplicates().pairs] == [b"new", b"old"]
    sim.clock.advance(700)
    sim.pd.run_gc()
    assert duplicates() is None
    load(sim, [(KEY, None)])
    assert duplicates().key_error and sim.pairs("d", "t") == []


def test_the_coprocessor_sums_a_range(sim, region):
    load(sim, PAIRS)
    request = {"context": context(region), "tp": 105, "ranges": [{"start": b"t", "end": b"u"}]}
    leader, follower = (
        call(
            sim.stores[number].address,
            "/tikvpb.Tikv/Coprocessor",
            "CoprocessorRequest",
            request,
            "CoprocessorReply",
        )
        for number in (1, 2)
    )
    assert [*vars(wire.decode("Checksum", leader.data)).values()] == [*map(int, CASE["checksum"].values())]
    assert follower.region_error.store_not_match


def test_tls_needs_a_client_certificate(make_simulator):
    sim = make_simulator(tls=True)
    ca, cert, key = (path.read_bytes() for path in sim.certificates)
    trust, url = ssl.create_default_context(cafile=sim.certificates.ca), f"{sim.pd.urls[0]}/pd/api/v1/version"

    def members(*credentials):
        with grpc.secure_channel(sim.pd.addresses[0], grpc.ssl_channel_credentials(*credentials)) as channel:
            return wire.decode("MembersReply", channel.unary_unary("/pdpb.PD/GetMembers")(b"")).members

    with pytest.raises(httpx.TransportError):
        httpx.get(url, verify=trust)
    with pytest.raises(grpc.RpcError):
        members(ca)
    trust.load_cert_chain(sim.certificates.cert, sim.certificates.key)
    assert httpx.get(url, verify=trust).json()["version"] == "v8.5.3"
    assert len(members(ca, key, cert)) == 3


def test_an_allocator_left_low_fails_the_test(created):
    load(created, PAIRS)
    assert created.query("ADMIN CHECKSUM TABLE d.t") == [("d", "t", *map(int, CASE["checksum"].values()))]
    with pytest.raises(AssertionError, match="the next _TIDB_ROWID is 1,"):
        created.check()
    [(greatest,)] = created.query("SELECT MAX(id) FROM d.t")
    created.query(f"ALTER TABLE d.t AUTO_INCREMENT = {greatest + 1}")
    assert created.call_names()[-3:] == ["ingest", "checksum", "rebase"]


def test_a_row_without_its_index_entry_is_not_found_by_the_index(created):
    load(created, PAIRS[1:])
    assert created.query("SELECT COUNT(*) FROM d.t USE INDEX()") == [(len(RECORDS),)]
    assert created.query("SELECT COUNT(k) FROM d.t FORCE INDEX (k_1) WHERE k") == [(len(RECORDS) - 1,)]
    with pytest.raises(pymysql.Error, match="8223"):
        created.query("ADMIN CHECK TABLE d.t")
    load(created, PAIRS[:1])
    assert created.query("ADMIN CHECK TABLE d.t") == []


def test_queries_follow_deletes_and_a_new_table_gets_new_ids(created):
    load(created, PAIRS)
    assert created.query("SELECT COUNT(*) FROM d.t") == [(len(RECORDS),)]
    load(created, [(KEY, None)])
    assert created.query("SELECT COUNT(*) FROM d.t") == [(len(RECORDS) - 1,)]
    created.query("TRUNCATE TABLE d.t")
    assert created.pairs("d", "t") == []
    assert created.table("d", "t").info["id"] != CASE["table_info"]["id"]
