"""PD's gRPC, HTTP and etcd interfaces, on whichever member leads."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import grpc
from google.protobuf.message import Message
from pydantic import TypeAdapter, ValidationError

from importer.errors import TargetError
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.network import CallError, Network, Server, quote, strip_scheme
from importer.physical.cluster.patience import NeverReachedError, Patience, TransientError

PATIENCE_S = 60.0  # For a call that the import needs. An election takes a few seconds.
ADVISORY_PATIENCE_S = 3.0  # For one that it can do without.
LOGICAL_BITS = 18
FIX = "Check tidb.pd-addr, and that PD runs and can be reached from this host."

T = TypeVar("T")
Reply = TypeVar("Reply", bound=Message)
_ErrorType = wire.PdEnvelope.Error


class Pd:
    """Thread-safe. Bound to the cluster that answers first.

    A method makes one attempt and raises TransientError, so that its caller decides how long to go on.
    """

    def __init__(self, network: Network, seeds: Sequence[str], patience_s: float = PATIENCE_S) -> None:
        self._network = network
        self.seeds = tuple(seeds)
        self._leader: Server | None = None
        self.addresses: tuple[str, ...] = ()  # As the members advertise them.
        self.cluster_id = 0
        Patience(patience_s).retry(self._find_leader)

    def is_replaced(self, patience_s: float) -> bool:
        """Whether another cluster now answers at this one's addresses."""
        return Patience(patience_s).retry(lambda: self._ask_members()[0]) != self.cluster_id

    def timestamp(self, count: int = 1) -> int:
        """The last of `count` consecutive ones."""
        # Tso is a stream, but one request and a half-close make a unary call on the wire.
        stamp = self.call("Tso", wire.TsoRequest(count=count), wire.TsoResponse).timestamp
        if not stamp.physical:
            raise TransientError("It gave no timestamp.", at="PD", fix=FIX)
        return stamp.physical << LOGICAL_BITS | stamp.logical

    def route(self, key: bytes) -> wire.Route:
        """The region that holds an encoded key, with its leader. After a split it may be out of date."""
        request = wire.ScanRegionsRequest(start_key=key, limit=1)
        for route in self.call("ScanRegions", request, wire.ScanRegionsResponse).regions:
            if holds(route.region, key) and route.leader in route.region.peers:
                return route
        problem = f"It knows no region with a leader for the key {key.hex()}."
        raise TransientError(problem, at="PD", fix="Check that the TiKV stores are up, then resume the job.")

    def call(self, method: str, request: Message, reply_type: type[Reply]) -> Reply:
        """A region that PD does not know gives an empty reply."""
        envelope = wire.PdEnvelope(header=wire.PdEnvelope.Header(cluster_id=self.cluster_id))
        message = envelope.SerializeToString() + request.SerializeToString()
        return reply_type.FromString(self._on_leader(lambda pd: self._exchange(pd, method, message)))

    def call_etcd(self, method: str, request: Message) -> bytes:
        message = request.SerializeToString()
        return self._on_leader(lambda pd: self._network.call(pd, f"/etcdserverpb.{method}", message))

    def request(self, method: str, path: str, body: object = None) -> bytes:
        return self._on_leader(lambda pd: self._network.request(pd, method, f"/pd/api/v1{path}", body))

    def get(self, path: str, shape: type[T]) -> T:
        try:
            return TypeAdapter(shape).validate_json(self.request("GET", path))
        except ValidationError:
            raise TargetError(f"Its reply to GET {path} has an unknown form.", at="PD") from None

    def _exchange(self, server: Server, method: str, message: bytes) -> bytes:
        try:
            reply = self._network.call(server, f"/pdpb.PD/{method}", message)
        except CallError as error:
            if "mismatch cluster id" in error.details:
                raise self._replaced(server) from None
            if error.code == grpc.StatusCode.UNIMPLEMENTED:
                raise TargetError(error.problem, at=error.at, fix=FIX) from None
            raise
        failure = wire.PdEnvelope.FromString(reply).header.error
        if failure.type not in (_ErrorType.OK, _ErrorType.REGION_NOT_FOUND):
            raise TransientError(f"{method} failed: {quote(failure.message)}", at=str(server), fix=FIX)
        return reply

    def _on_leader(self, attempt: Callable[[Server], T]) -> T:
        leader = self._leader or self._find_leader()
        try:
            return attempt(leader)
        except TransientError:
            self._leader = None
            raise

    def _find_leader(self) -> Server:
        cluster_id, members, informant = self._ask_members()
        if self.cluster_id not in (0, cluster_id):
            raise self._replaced(informant)
        self.cluster_id = cluster_id
        self.addresses = tuple(strip_scheme(url) for member in members.members for url in member.client_urls)
        # A lone member is used at the address that worked: behind NAT it advertises one that does not.
        if len(members.members) == 1:
            self._leader = informant
        else:
            self._leader = self._ask(list(map(strip_scheme, members.leader.client_urls)))[2]
        return self._leader

    def _ask_members(self) -> tuple[int, wire.GetMembersResponse, Server]:
        known = [self._leader.address] if self._leader else []  # First, as a dead seed costs a timeout.
        return self._ask(list(dict.fromkeys([*known, *self.seeds, *self.addresses])))

    def _ask(self, addresses: Sequence[str]) -> tuple[int, wire.GetMembersResponse, Server]:
        """The cluster id and the members, from the first of these addresses that knows a leader."""
        failures: list[TransientError] = []
        for address in addresses:
            server = Server("PD", address, FIX)
            try:
                reply = self._exchange(server, "GetMembers", b"")
            except TransientError as error:
                failures.append(error)
                continue
            members = wire.GetMembersResponse.FromString(reply)
            if members.leader.client_urls:
                return wire.PdEnvelope.FromString(reply).header.cluster_id, members, server
            failures.insert(0, TransientError("It has no leader.", at=str(server), fix=FIX))
        raise min(failures, key=lambda failure: isinstance(failure, NeverReachedError))

    def _replaced(self, server: Server) -> TargetError:
        problem = f"It no longer belongs to cluster {self.cluster_id}, in which the import began."
        return TargetError(problem, at=str(server), fix="Check tidb.pd-addr, or start a new job.")


def holds(region: wire.Region, key: bytes) -> bool:
    return region.start_key <= key and (not region.end_key or key < region.end_key)
