"""Our messages against those recorded from Lightning, TiDB and PD 8.5.3."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from importer.errors import TargetError
from importer.physical.cluster import health
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.ingest import _opening_message
from importer.physical.cluster.keys import encode_key
from importer.physical.cluster.patience import TransientError
from importer.physical.cluster.pd import Pd
from importer.physical.cluster.stores import request_context
from importer.physical.cluster.write import batch_message
from tests.cluster.support import record_key, recording

ROOT = Path(__file__).parents[2]
PROTO = "importer/physical/cluster/wire.proto"
PEER = wire.Peer(id=25, store_id=1)
EPOCH = wire.RegionEpoch(conf_ver=1, version=62)
ROUTE = wire.Route(region=wire.Region(id=24, region_epoch=EPOCH, peers=[PEER]), leader=PEER)


def sent_by_lightning(method):
    requests = recording("wire/physical_import.json")["requests"]
    return [bytes.fromhex(entry["request_hex"]) for entry in requests if entry["method"].endswith(method)]


class RecordedPd:
    """Stands in for the network, and answers only requests that are byte for byte the recorded ones."""

    def call(self, server, method, request):
        for entry in recording("replies/pd_grpc.json"):
            if entry["method"] == method and entry["request"] == request.hex():
                return bytes.fromhex(entry["reply"])
        raise AssertionError(f"{method} was never recorded with {request.hex()}")

    def request(self, server, method, path, body):
        entry = next(entry for entry in recording("replies/pd_http.json") if entry["path"] == path)
        return json.dumps(entry["body"]).encode()


@pytest.fixture
def pd():
    return Pd(RecordedPd(), ["127.0.0.1:2379"])


def test_generated_files_match_the_proto(tmp_path):
    outputs = [f"--descriptor_set_out={tmp_path}/set", f"--pyi_out={tmp_path}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, PROTO], cwd=ROOT, check=True)
    [compiled] = FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    messages = list(compiled.message_type)
    for message in messages:
        messages += message.nested_type
        for field in message.field:
            field.ClearField("json_name")  # Generated code leaves these out.
    assert compiled == FileDescriptorProto.FromString(wire.DESCRIPTOR.serialized_pb)
    stub = PROTO.replace(".proto", "_pb2.pyi")
    assert slots(tmp_path / stub) == slots(ROOT / stub)


def slots(stub):
    return [line for line in stub.read_text().splitlines() if "class " in line or "_FIELD_NUMBER" in line]


def test_the_lowest_allowed_protobuf_can_load_the_generated_code():
    generated = (ROOT / PROTO.replace(".proto", "_pb2.py")).read_text()
    version = generated.partition("Protobuf Python Version: ")[2].split()[0]
    assert f'"protobuf>={version}"' in (ROOT / "pyproject.toml").read_text()


def test_a_write_opens_as_lightnings_does():
    theirs = wire.WriteRequest.FromString(sent_by_lightning("/Write")[0])
    ours = wire.WriteRequest.FromString(_opening_message(ROUTE, record_key(112, 1), record_key(112, 3)))
    assert len(ours.meta.uuid) == 16
    ours.meta.uuid = theirs.meta.uuid
    assert ours.SerializeToString() == sent_by_lightning("/Write")[0]


@pytest.mark.parametrize("position", [1, 3])
def test_a_batch_has_lightnings_bytes(position):
    theirs = sent_by_lightning("/Write")[position]
    request = wire.WriteRequest.FromString(theirs)
    assert len(request.batch.pairs) == 3
    pairs = wire.WriteBatch(pairs=request.batch.pairs).SerializeToString()
    context = wire.WriteRequest(context=request_context()).SerializeToString()
    assert batch_message(request.batch.commit_ts, memoryview(pairs)) + context == theirs


def test_an_ingest_has_lightnings_bytes():
    theirs = sent_by_lightning("/MultiIngest")[1]
    files = wire.MultiIngestRequest.FromString(theirs).ssts
    assert [(file.cf_name, file.range.end) for file in files] == [("write", encode_key(record_key(112, 3)))]
    assert wire.MultiIngestRequest(context=request_context(ROUTE), ssts=files).SerializeToString() == theirs


def test_mode_switches_and_splits_are_read():
    modes = [wire.SwitchModeRequest.FromString(raw).mode for raw in sent_by_lightning("/SwitchMode")]
    assert modes == [wire.SwitchModeRequest.IMPORT, wire.SwitchModeRequest.NORMAL]
    split = wire.SplitRegionRequest.FromString(sent_by_lightning("/SplitRegion")[0])
    assert (split.context.peer, split.split_keys) == (PEER, [record_key(112, 0)[:9]])


def test_fields_that_we_do_not_know_go_back_to_the_store_unchanged():
    meta = wire.SstMeta(uuid=b"u").SerializeToString() + b"\x58\x02"  # api_version V2
    assert meta in wire.MultiIngestRequest(ssts=[wire.SstMeta.FromString(meta)]).SerializeToString()


def test_pd_tells_its_cluster_and_its_time(pd):
    assert (pd.cluster_id, pd.addresses) == (7726114609742154480, ("127.0.0.1:2379",))
    assert (pd.timestamp() >> 18) // 1000 == pytest.approx(1798876691, abs=600)


def test_pd_tells_stores_and_regions(pd):
    request = wire.GetAllStoresRequest(exclude_tombstone_stores=True)
    [store] = pd.call("GetAllStores", request, wire.GetAllStoresResponse).stores
    assert (store.address, store.status_address, store.version) == (
        "127.0.0.1:20160",
        "127.0.0.1:20180",
        "8.5.3",
    )
    start, end = (encode_key(record_key(table_id, 0)[:9]) for table_id in (0xCFB, 0xCFC))
    scan = wire.ScanRegionsRequest(start_key=start, end_key=end, limit=1)
    [route] = pd.call("ScanRegions", scan, wire.ScanRegionsResponse).regions
    assert (route.region.id, route.region.start_key, route.leader) == (24, start, PEER)
    assert pd.call("GetRegionByID", wire.RegionIdRequest(region_id=24), wire.GetRegionResponse).leader == PEER


def test_an_unknown_region_is_an_empty_reply_but_other_header_errors_are_raised(pd):
    unknown = wire.RegionIdRequest(region_id=2**40)
    assert not pd.call("GetOperator", unknown, wire.GetOperatorResponse).desc
    assert not pd.call("GetRegionByID", unknown, wire.GetRegionResponse).leader.id
    with pytest.raises(TransientError, match="invalid store ID 999"):
        pd.call("GetStore", wire.RegionIdRequest(region_id=999), wire.GetAllStoresResponse)


def test_operators_scatters_and_safe_points_are_read(pd):
    operator = pd.call("GetOperator", wire.RegionIdRequest(region_id=24), wire.GetOperatorResponse)
    assert (operator.desc, operator.status) == (b"labeler-split-region", operator.RUNNING)
    request = wire.SafePointRequest(service_id=b"f_sp", ttl=3, safe_point=1)
    assert pd.call("UpdateServiceGCSafePoint", request, wire.SafePointResponse).min_safe_point > 2**58
    half = next(entry for entry in recording("replies/pd_grpc.json") if "one of two" in entry.get("note", ""))
    scatter = wire.ScatterRegionRequest.FromString(bytes.fromhex(half["request"]))
    assert (scatter.regions_id, scatter.skip_store_limit) == ([24, 2**40], True)
    assert wire.ScatterRegionResponse.FromString(bytes.fromhex(half["reply"])).finished_percentage == 50


def test_etcd_takes_our_requests(pd):
    assert pd.call_etcd("Lease/LeaseGrant", wire.LeaseGrantRequest(ttl=5))
    lease = wire.LeaseIdRequest.FromString(bytes.fromhex("08adf39988d6dae89822"))
    assert wire.LeaseKeepAliveResponse.FromString(pd.call_etcd("Lease/LeaseKeepAlive", lease)).ttl == 5
    assert pd.call_etcd("Lease/LeaseRevoke", lease)
    assert [(entry.key, entry.value) for entry in health._entries(pd, b"/f_test/")] == [(b"/f_test/a", b"v")]


def test_pds_http_replies_are_read(pd):
    assert (health.pd_version(pd), health.replica_count(pd)) == ("v8.5.3", 1)
    assert health.store_statuses(pd) == {1: health.StoreStatus(available=900 * 2**30, region_count=1126)}
    assert not health.empty_regions_by_store(pd)
    with pytest.raises(TargetError, match="unknown form"):
        pd.get("/version", list[str])
