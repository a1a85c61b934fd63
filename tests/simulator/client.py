"""The least importer that the simulator's own tests need. It retries nothing."""

import uuid

import grpc

from . import keys, wire


def call(address, path, request, message, reply="Empty"):
    """`message` may be a list, for a method that takes a stream."""
    with grpc.insecure_channel(address) as channel:
        messages = [
            wire.encode(request, each) for each in (message if isinstance(message, list) else [message])
        ]
        answers = [
            wire.decode(reply, answer) for answer in channel.stream_stream(path)(iter(messages), timeout=30)
        ]
        return answers[0] if answers else None


def context(region):
    return {"region_id": region.id, "epoch": region.epoch, "peer": region.leader}


def write(simulator, region, pairs, *, ts=None, peers=None, **meta):
    """Returns the last peer's metas. A value of None deletes."""
    bounds = {"start": keys.encode_key(pairs[0][0]), "end": keys.encode_key(pairs[-1][0])}
    meta = {"uuid": uuid.uuid4().bytes, "region_id": region.id, "epoch": region.epoch, "range": bounds} | meta
    batch = {
        "commit_ts": simulator.clock.timestamp() if ts is None else ts,
        "pairs": [{"key": key, "value": value, "op": int(value is None)} for key, value in pairs],
    }
    for peer in peers or region.peers:
        store = simulator.stores[peer.store_id]
        address, messages = store.peer_address or store.address, [{"meta": meta}, {"batch": batch}]
        reply = call(address, "/import_sstpb.ImportSST/Write", "WriteRequest", messages, "WriteReply")
    return reply.metas


def to_leader(simulator, region, path, request, reply, **fields):
    address = simulator.stores[region.leader.store_id].address
    return call(address, path, request, {"context": context(region)} | fields, reply)


def ingest(simulator, region, metas):
    """Returns the region error, if any."""
    path = "/import_sstpb.ImportSST/MultiIngest"
    return to_leader(simulator, region, path, "IngestRequest", "IngestReply", ssts=metas).error


def load(simulator, pairs, ts=None):
    for region in list(simulator.cluster.regions.values()):
        if inside := sorted(pair for pair in pairs if region.holds(pair[0])):
            assert ingest(simulator, region, write(simulator, region, inside, ts=ts)) is None
