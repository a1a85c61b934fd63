"""One store's gRPC services. They refuse what TiKV refuses, and record what it would wrongly accept."""

import functools
import itertools
from dataclasses import dataclass, field

from . import keys, wire
from .cluster import IMPORT_MODE_TIMEOUT_S, Epoch
from .network import StatusError, rpc

IMPORT, DELETE, CHECKSUM_REQUEST = 1, 1, 105
SHORT_VALUE_BYTES = 255
RAFT_ENTRY_BYTES = 8 << 20
DUPLICATES_PER_MESSAGE = 4096
RESET = ("UNAVAILABLE", "Connection reset by peer")
OUT_OF_ORDER = 'RocksDb("Invalid argument: Keys must be added in strict ascending order.")'
DISTURB_WRITE_CHANCE = 0.2  # Each peer's stream is a chance, and most attempts should get as far as ingest.


class RegionError(Exception):
    def __init__(self, message, **detail):
        self.fields = {"message": message, **detail}


@dataclass
class Sst:
    """What one Write stream left on a store. Two are equal if they hold the same pairs."""

    entries: list = field(default_factory=list)  # (key, commit_ts, value or None)
    families: tuple = ()

    def keys(self):
        return [key for key, _, _ in self.entries]


@functools.lru_cache(maxsize=8)  # Every replica is sent the same bytes.
def _parse(message):
    return wire.decode("WriteRequest", message)


def _epoch(message):
    return Epoch(message.epoch.conf_ver, message.epoch.version) if message.epoch else Epoch(0, 0)


class StoreService:
    def __init__(self, cluster, catalog, store):
        self.cluster, self.catalog, self.store = cluster, catalog, store

    def arrive(self, call):
        for action in self.cluster.faults.hooks[call]:
            action()
        with self.cluster.lock:
            if self.store.down:
                raise StatusError("UNAVAILABLE", "failed to connect to all addresses")
            if call in ("write", "ingest", "split") and self.cluster.faults.strikes("restart"):
                self.cluster.restart(self.store)
                raise StatusError(*RESET)

    def led_region(self, context):
        """The region that a request names, if this store leads it at that version."""
        if not context or not context.peer or context.peer.store_id != self.store.id:
            raise RegionError(f"to store id is not mine, {self.store.id}", store_not_match={})
        region = self.cluster.regions.get(context.region_id)
        if not region or not (peer := region.peer_on(self.store.id)):
            raise RegionError(
                f"region {context.region_id} not found", region_not_found={"id": context.region_id}
            )
        if peer != region.leader:
            hint = {"region_id": region.id, "leader": region.leader}
            raise RegionError(f"peer is not leader for region {region.id}", not_leader=hint)
        if peer.id != context.peer.id:
            raise RegionError(f"mismatch peer id {peer.id} != {context.peer.id}", mismatch_peer_id={})
        if _epoch(context).version != region.epoch.version:
            raise self.epoch_error(region)
        return region

    def epoch_error(self, region):
        message = f"EpochNotMatch current epoch of region {region.id} is {region.epoch}"
        return RegionError(message, epoch_not_match={"current_regions": [region]})


class Tikv(StoreService):
    @rpc("/tikvpb.Tikv/SplitRegion", "SplitRequest", "SplitReply")
    def split(self, request):
        self.arrive("split")
        with self.cluster.lock:
            self.cluster.disturb(request.context and request.context.region_id, request.keys)
            try:
                region = self.led_region(request.context)
                cuts = self.usable_cuts(region, request)
            except RegionError as error:
                return {"region_error": error.fields}
            self.cluster.log("split", region=region.id, keys=cuts)
            return {"regions": self.cluster.split(region, cuts)}

    def usable_cuts(self, region, request):
        if request.is_raw_kv or any(map(keys.is_encoded, request.keys)):
            self.cluster.violation("a split key is already encoded, or is marked as RawKV")
        if not request.keys:
            raise RegionError(f"[region {region.id}] no split key is specified.")
        if not all(map(region.holds, request.keys)):
            raise RegionError(f"a key is not in region {region.id}", key_not_in_region={})
        if not (cuts := sorted(set(request.keys) - {region.start})):
            raise RegionError("no valid key found for split.")
        if sum(len(keys.encode_key(cut)) for cut in cuts) > RAFT_ENTRY_BYTES:
            raise RegionError(f"raft entry is too large, region {region.id}", raft_entry_too_large={})
        return cuts

    @rpc("/tikvpb.Tikv/Coprocessor", "CoprocessorRequest", "CoprocessorReply")
    def checksum(self, request):
        self.arrive("checksum")
        with self.cluster.lock:
            try:
                region = self.led_region(request.context)
            except RegionError as error:
                return {"region_error": error.fields}
            if request.tp != CHECKSUM_REQUEST:
                return {"other_error": f"unsupported tp {request.tp}"}
            crc = count = size = 0
            for each in request.ranges:
                if not region.holds(each.start) or (region.end and not b"" < each.end <= region.end):
                    return {"other_error": "Request range exceeds bound"}
                part = self.cluster.checksum(each.start, each.end, request.start_ts)
                crc, count, size = crc ^ part[0], count + part[1], size + part[2]
            self.cluster.log("checksum", region=region.id)
            return {
                "data": wire.encode("Checksum", {"checksum": crc, "total_kvs": count, "total_bytes": size})
            }


class ImportSst(StoreService):
    @rpc("/import_sstpb.ImportSST/SwitchMode", "SwitchModeRequest", "Empty")
    def switch_mode(self, request):
        self.arrive("switch mode")
        if self.store.is_tiflash:
            raise StatusError("UNIMPLEMENTED", "")
        with self.cluster.lock:
            decode = functools.partial(self.cluster.decode_bound, what="SwitchMode")
            ranges = [(decode(each.start), decode(each.end)) for each in request.ranges]
            if self.cluster.engine == "raft-kv":
                ranges = [None]
            elif not ranges:
                raise StatusError(
                    "UNKNOWN", 'Engine("partitioned-raft-kv only support switch mode with range set")'
                )
            for each in ranges:
                self.store.import_ranges.put(
                    each, True, IMPORT_MODE_TIMEOUT_S if request.mode == IMPORT else -1
                )
            self.cluster.log("switch mode", store=self.store.id, mode="import" if request.mode else "normal")
            return {}

    @rpc("/import_sstpb.ImportSST/Write", None, "WriteReply", "stream_unary")
    def write(self, messages):
        self.arrive("write")
        meta = _parse(next(messages, b"")).meta
        with self.cluster.lock:
            self.admit(meta)
        sst = self.receive(messages)
        with self.cluster.lock:
            self.store.files |= {(meta.uuid, family): sst for family in sst.families}
            self.cluster.log("write", store=self.store.id, region=meta.region_id, pairs=len(sst.entries))
            if self.cluster.faults.strikes("lost_write_reply"):
                raise StatusError(*RESET)
        return {"metas": [vars(meta) | {"cf_name": family} for family in sst.families]}

    def admit(self, meta):
        if not meta:
            raise StatusError("UNKNOWN", "InvalidChunk")
        if self.cluster.random.random() < DISTURB_WRITE_CHANCE:
            self.cluster.disturb(meta.region_id)
        region, sent = self.cluster.regions.get(meta.region_id), _epoch(meta)
        if not region or not region.peer_on(self.store.id):
            problem = f'RequestTooOld("region {meta.region_id} is not found, please rescan region later")'
        elif sent.version < region.epoch.version or sent.conf_ver < region.epoch.conf_ver:
            problem = f'RequestTooOld("request region {region.id} is staler than local region")'
        elif sent != region.epoch or self.cluster.faults.strikes("lagging_follower"):
            problem = f'RequestTooNew("request region {region.id} is ahead of local region")'
        elif self.store.disk_full:
            problem = "DiskSpaceNotEnough"
        elif self.cluster.faults.strikes("low_memory"):
            problem = 'ResourceNotEnough("Memory usage too high")'
        elif len(meta.uuid) != 16:
            problem = f'BadFormat("invalid length: expected 16 bytes, found {len(meta.uuid)}")'
        else:
            if meta.uuid in self.store.uuids:
                self.cluster.violation(f"uuid {meta.uuid.hex()} was used twice on store {self.store.id}")
            self.store.uuids.add(meta.uuid)
            return
        raise StatusError("UNKNOWN", problem)

    def receive(self, messages):
        entries = []
        for message in messages:
            if not (batch := _parse(message).batch):
                raise StatusError("UNKNOWN", "InvalidChunk")
            if not batch.commit_ts:
                raise StatusError("UNKNOWN", 'BadFormat("invalid commit-ts 0")')
            entries += [(p.key, batch.commit_ts, None if p.op == DELETE else p.value) for p in batch.pairs]
        if any((a[0], -a[1]) >= (b[0], -b[1]) for a, b in itertools.pairwise(entries)):
            raise StatusError("UNKNOWN", OUT_OF_ORDER)
        has_long = any(len(value or b"") > SHORT_VALUE_BYTES for _, _, value in entries)
        return Sst(entries, ("default",) * has_long + ("write",) * bool(entries))

    @rpc("/import_sstpb.ImportSST/MultiIngest", "IngestRequest", "IngestReply")
    def ingest(self, request):
        self.arrive("ingest" if request.ssts else "probe")
        with self.cluster.lock:
            try:
                self.check_readiness(request)
                self.apply(self.check_files(request), request.ssts)
            except RegionError as error:
                return {"error": error.fields}
            if request.ssts and self.cluster.faults.strikes("lost_reply"):
                raise StatusError(*RESET)
            return {}

    def check_readiness(self, request):
        if self.store.suspended:
            reason = "importing is suspended"
            raise RegionError(reason, server_is_busy={"reason": reason, "backoff_ms": 50})
        if self.cluster.faults.strikes("busy"):
            reason = (
                "too many sst files are ingesting" if self.store.mode == "normal" else "raftstore is busy"
            )
            raise RegionError(reason, server_is_busy={"reason": reason})
        if request.ssts and self.cluster.faults.strikes("file_conflict"):
            raise RegionError("ingest file conflict")
        if request.ssts and (sst := self.store.files.get((request.ssts[0].uuid, "write"))):
            self.cluster.disturb(request.ssts[0].region_id, sst.keys(), planned=True)

    def check_files(self, request):
        region = self.led_region(request.context)
        if any((meta.uuid, meta.cf_name) not in self.store.files for meta in request.ssts):
            raise RegionError("sst file does not exist", stale_command={})
        if self.store.disk_full:
            raise RegionError("disk full", disk_full={"store_id": [self.store.id], "reason": "disk full"})
        for meta in request.ssts:
            ends = (meta.range.start, meta.range.end) if meta.range else (b"", b"")
            if meta.region_id != region.id:
                error = RegionError(
                    f"region {meta.region_id} not found", region_not_found={"id": meta.region_id}
                )
            elif _epoch(meta) != region.epoch:
                error = self.epoch_error(region)
            elif not all(keys.within(end, region.start_key, region.end_key) for end in ends):
                error = RegionError(f"a key is not in region {region.id}", key_not_in_region={})
            else:
                continue
            del self.store.files[meta.uuid, meta.cf_name]
            raise error
        return region

    def apply(self, region, metas):
        for uuid, meta in {meta.uuid: meta for meta in metas}.items():
            sst = self.store.files[uuid, meta.cf_name]
            if set(sst.families) != {each.cf_name for each in metas if each.uuid == uuid}:
                self.cluster.violation(f"region {region.id} ingested only one of `write` and `default`")
            self.inspect(region, meta, sst)
            for peer in region.peers:
                store = self.cluster.stores[peer.store_id]
                copies = [store.files.pop((uuid, family), None) for family in sst.families]
                if copies[0] != sst:
                    problem = "holds other pairs" if copies[0] else "lacks the file, and would panic"
                    self.cluster.violation(f"store {store.id} {problem} at an ingest into region {region.id}")
                if copies[0]:
                    self.keep(store, copies[0])
            self.cluster.log("ingest", region=region.id, pairs=len(sst.entries), first_key=sst.entries[0][0])

    def inspect(self, region, meta, sst):
        for key in (sst.entries[0][0], sst.entries[-1][0]):
            if not (
                region.holds(key)
                and meta.range
                and meta.range.start <= keys.encode_key(key) <= meta.range.end
            ):
                self.cluster.violation(f"key {key.hex()} is outside its file's range or region {region.id}")
        if max(ts for _, ts, _ in sst.entries) > self.cluster.clock.timestamp():
            self.cluster.violation("a commit_ts is one that PD has not reached")
        self.catalog.note_ingest(sst.keys())

    def keep(self, store, sst):
        for key, ts, value in sst.entries:
            versions = store.data.setdefault(key, {})
            if versions.get(ts, value) != value:
                self.cluster.violation(f"key {key.hex()} got two values at one commit_ts")
            versions[ts] = value

    @rpc("/import_sstpb.ImportSST/DuplicateDetect", "DuplicatesRequest", "DuplicatesReply", "unary_stream")
    def duplicates(self, request):
        self.arrive("duplicates")
        with self.cluster.lock:
            try:
                region = self.led_region(request.context)
            except RegionError as error:
                return [{"region_error": error.fields}]
            found = []
            for key, versions in self.cluster.versions(request.start_key, request.end_key):
                if not region.holds(key) or max(versions) <= request.min_commit_ts:
                    continue
                if versions[max(versions)] is None:
                    return [{"key_error": {"message": f"the newest version of {key.hex()} is not a Put"}}]
                found += _duplicate_versions(key, versions, request)
        starts = range(0, len(found), DUPLICATES_PER_MESSAGE)
        return [{"pairs": found[start : start + DUPLICATES_PER_MESSAGE]} for start in starts]


def _duplicate_versions(key, versions, request):
    puts = []
    for ts in itertools.takewhile(lambda ts: versions[ts] is not None, sorted(versions, reverse=True)):
        puts.append({"key": key, "commit_ts": ts, "value": b"" if request.key_only else versions[ts]})
        if ts <= request.min_commit_ts:
            break
    return puts[request.key_only :] if len(puts) > 1 else []
