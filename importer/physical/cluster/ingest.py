"""Moves a range of sorted pairs into the cluster, one region at a time.

    locate    ask PD for the region of the first key left
    write     stream the region's pairs to every peer, as a new file; nothing is visible yet
    ingest    tell the leader, whose Raft log makes each peer adopt its copy; now the pairs are durable

TiKV checks neither that every peer has the file (one without it crashes), nor that the copies are equal,
nor that the keys lie in the region. All three are ensured here. Nearly every failure leads back to
`locate`, which is always safe: the same pairs at the same timestamp can be ingested any number of times.
"""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from importer.errors import TargetError
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.keys import encode_key, first_raw_key_from
from importer.physical.cluster.network import CallError, Network, Server, quote
from importer.physical.cluster.patience import NeverReachedError, Patience, TransientError
from importer.physical.cluster.pd import Pd, holds
from importer.physical.cluster.source import Check, PairSource
from importer.physical.cluster.stores import MULTI_INGEST, Stores, import_server, request_context
from importer.physical.cluster.throttle import Throttle
from importer.physical.cluster.write import DISK_FIX, WriteStream, batch_message
from importer.target.waits import sleep

PATIENCE_S = 600.0  # Per region. It outlasts the restart of a store.
INGEST_TIMEOUT_S = 120.0
RESENDS = 3  # Of an ingest whose outcome is unknown, before the region is written again.
FIX = "Check the health of the TiKV stores, then resume the job."


@dataclass(frozen=True)
class Ingestion:
    network: Network
    pd: Pd
    stores: Stores
    throttle: Throttle
    store_bytes_per_s: Callable[[], int]  # It may change at any time. 0: no limit.
    compress: bool
    in_import_mode: bool
    stores_are_proven: bool  # They have answered another process, so a silent one is only restarting.
    source: PairSource
    commit_ts: int
    check: Check

    def run(self, start: bytes, end: bytes) -> None:
        patience = Patience(PATIENCE_S, self.check)
        while start < end and (bounds := self.source.bounds(start, end)):
            try:
                start = self._move_region(*bounds, patience)
            except TransientError as error:
                self.stores.forget()
                patience.wait(error)
            else:
                patience.note_progress()

    def _move_region(self, first: bytes, last: bytes, patience: Patience) -> bytes:
        """Move the pairs that share a region with `first`. Returns where to go on."""
        self.check()
        route = self.pd.route(encode_key(first))
        if not holds(route.region, encode_key(last)):
            bounds = self.source.bounds(first, first_raw_key_from(route.region.end_key))
            if not bounds or bounds[0] != first or not holds(route.region, encode_key(bounds[1])):
                raise RuntimeError(f"The source's bounds do not fit region {route.region.id}.")
            last = bounds[1]
        servers = {peer.id: import_server(self.stores.get(peer.store_id)) for peer in route.region.peers}
        for server in servers.values():
            if not self.network.has_reached(server):  # A write would take minutes to give up.
                self._ping(server)
        files = self._write(route, servers, first, last)
        self._ingest(route, servers, files, patience)
        return last + b"\0"

    def _ping(self, server: Server) -> None:
        try:
            self.stores.ping(server)
        except NeverReachedError as error:
            if self.stores_are_proven:
                raise TransientError(error.problem, at=error.at, fix=error.fix) from None
            raise

    def _write(
        self, route: wire.Route, servers: dict[int, Server], first: bytes, last: bytes
    ) -> Sequence[wire.SstMeta]:
        """Returns the leader's files once every peer has its own."""
        opening = _opening_message(route, first, last)
        sent_bytes = 0
        with ExitStack() as cleanup:
            streams = {}
            for peer_id, server in servers.items():
                channel = cleanup.enter_context(self.network.own_channel(server))
                streams[peer_id] = stream = WriteStream(
                    self.network, server, channel, self.compress, self.check
                )
                cleanup.callback(stream.cancel)
                stream.send(opening)
            for piece in self.source.read(first, last + b"\0"):
                message = batch_message(self.commit_ts, piece)
                sent_bytes += piece.nbytes
                self._pace(route.region, len(message))
                for stream in streams.values():
                    stream.send(message)
            if not sent_bytes:
                raise RuntimeError("The source gave no pairs between its own bounds.")
            for stream in streams.values():
                stream.finish()
            files = {peer_id: stream.files() for peer_id, stream in streams.items()}
        families = {peer_id: sorted(file.cf_name for file in own) for peer_id, own in files.items()}
        for peer_id, own in families.items():
            if not own or own != families[route.leader.id]:
                problem = f"Its files for region {route.region.id} are missing or unlike the leader's."
                raise TransientError(problem, at=str(servers[peer_id]), fix=FIX)
        return files[route.leader.id]

    def _pace(self, region: wire.Region, size_bytes: int) -> None:
        if bytes_per_s := self.store_bytes_per_s():
            store_ids = (peer.store_id for peer in region.peers)
            until = time.monotonic() + self.throttle.reserve(store_ids, size_bytes, bytes_per_s)
            while (left_s := until - time.monotonic()) > 0 and self.store_bytes_per_s() == bytes_per_s:
                sleep(min(left_s, 1), self.check)
        self.check()

    def _ingest(
        self, route: wire.Route, servers: dict[int, Server], files: Sequence[wire.SstMeta], patience: Patience
    ) -> None:
        leader = servers[route.leader.id]
        request = wire.MultiIngestRequest(context=request_context(route), ssts=files)
        resends_left = RESENDS
        while True:
            if not self.in_import_mode:
                self._await_followers(route, servers, patience)
            self.check(fresh=True)
            try:
                refusal = self._send(leader, request)
            except CallError as error:
                if "IncompatibleApiVersion" in error.details:
                    raise TargetError(error.problem, at=error.at, fix="Use logical mode.") from None
                if "Suspended" not in error.details:  # How TiKV 7.5.0 says that it is busy.
                    resends_left -= 1
                if resends_left < 0:
                    raise
                patience.wait(error)
                continue
            if refusal is None:
                return
            patience.wait(_worth_repeating(refusal, leader, route.region))

    def _await_followers(self, route: wire.Route, servers: dict[int, Server], patience: Patience) -> None:
        """Only the leader checks for a write stall, so ask each follower with an empty ingest."""
        for peer_id, server in servers.items():
            while peer_id != route.leader.id:
                refusal = self._send(server, wire.MultiIngestRequest())
                if refusal is None or not refusal.HasField("server_is_busy"):
                    break
                patience.wait(_worth_repeating(refusal, server, route.region))

    def _send(self, server: Server, request: wire.MultiIngestRequest) -> wire.RegionError | None:
        raw = self.network.call(server, MULTI_INGEST, request.SerializeToString(), INGEST_TIMEOUT_S)
        reply = wire.IngestResponse.FromString(raw)
        return reply.error if reply.HasField("error") else None


def _opening_message(route: wire.Route, first: bytes, last: bytes) -> bytes:
    meta = wire.SstMeta(
        uuid=uuid.uuid4().bytes,
        range=wire.SstMeta.Range(start=encode_key(first), end=encode_key(last)),
        region_id=route.region.id,
        region_epoch=route.region.region_epoch,
    )
    return wire.WriteRequest(meta=meta, context=request_context()).SerializeToString()


def _worth_repeating(refusal: wire.RegionError, server: Server, region: wire.Region) -> TransientError:
    """The error to wait on if the same files can still be ingested. Any other refusal is raised."""
    reason = quote(refusal.message or refusal.server_is_busy.reason or "no reason given")
    problem = f"It did not ingest into region {region.id}: {reason}"
    if refusal.HasField("disk_full"):
        raise TargetError(f"A disk is nearly full. {problem}", at=str(server), fix=DISK_FIX)
    if refusal.HasField("key_not_in_region"):
        raise RuntimeError(f"{server}: {problem}")
    error = TransientError(problem, at=str(server), fix=FIX)
    if refusal.HasField("server_is_busy") or "ingest file conflict" in refusal.message:
        return error
    raise error
