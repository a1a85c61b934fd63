"""PD's gRPC service, and the etcd that shares its port."""

import contextlib
import itertools

from . import keys
from .cluster import TOMBSTONE, Expiring
from .network import StatusError, rpc

UNKNOWN, REGION_NOT_FOUND, ENTRY_NOT_FOUND = 1, 6, 9
SUCCESS, RUNNING = 0, 4
GC_LIFE_TIME_S = 600
FOREVER = 2**63 - 1
NO_LEASE = ("NOT_FOUND", "etcdserver: requested lease not found")


class Pd:
    """What all members share. A test may set `leader` (an index; None in an election) and `version`."""

    def __init__(self, cluster, keyspace):
        self.cluster = cluster
        self.addresses, self.urls, self.leader = [], [], 0
        self.version = "8.5.3"
        self.keyspaces = {"DEFAULT": 0} | ({keyspace: 1} if keyspace else {})
        self.empty_regions = []  # What /regions/check/empty-region lists.
        self.labels, self.paused, self.overrides, self.safe_points = (
            Expiring(cluster.clock) for _ in range(4)
        )
        self.gc_safe_point = (int(cluster.clock.now()) - GC_LIFE_TIME_S) * 1000 << 18
        self.scatters = {}  # region id -> polls left until its peers move
        self.etcd = Etcd(cluster)

    def move_leader(self):
        self.leader = ((self.leader or 0) + 1) % len(self.addresses)

    def run_gc(self):
        """One round of TiDB's garbage collector, which service safepoints hold back."""
        with self.cluster.lock:
            wanted = int(self.cluster.clock.now() - GC_LIFE_TIME_S) * 1000 << 18
            self.gc_safe_point = max(self.gc_safe_point, min([wanted, *self.safe_points.live().values()]))
            self.cluster.collect_garbage(self.gc_safe_point)

    def advance_scatter(self, region_id):
        """Peers move some time after the request, whether or not the client waits for them."""
        self.scatters[region_id] -= 1
        if self.scatters[region_id] == 0 and (region := self.cluster.regions.get(region_id)):
            self.cluster.shuffle_peers(region)


class PdMember:
    def __init__(self, pd, number):
        self.pd, self.cluster, self.number = pd, pd.cluster, number

    def header(self, error=None, message=""):
        return {
            "header": {"cluster_id": self.cluster.id, "error": error and {"type": error, "message": message}}
        }

    @contextlib.contextmanager
    def leading(self, request, follower_status="UNAVAILABLE"):
        with self.cluster.lock:
            if self.pd.leader == self.number and self.cluster.faults.strikes("pd_leader_move"):
                self.pd.move_leader()
            if self.pd.leader != self.number:
                raise StatusError(follower_status, "not leader")
            if (given := request.header.cluster_id if request.header else 0) != self.cluster.id:
                details = f"mismatch cluster id, need {self.cluster.id} but got {given}"
                raise StatusError("FAILED_PRECONDITION", details)
            yield

    @rpc("/pdpb.PD/GetMembers", "HeaderOnly", "MembersReply")
    def members(self, _):
        members = [
            {"name": f"pd-{number:02}", "member_id": number, "client_urls": [url]}
            for number, url in enumerate(self.pd.urls, start=1)
        ]
        leader = None if self.pd.leader is None else members[self.pd.leader]
        return self.header() | {"members": members, "leader": leader, "etcd_leader": leader}

    @rpc("/pdpb.PD/Tso", "Tso", "Tso", "stream_stream")
    def timestamps(self, requests):
        for request in requests:
            with self.leading(request, follower_status="UNKNOWN"):
                if not request.count:
                    problem = "generate timestamp failed, tso count should be positive"
                    raise StatusError("UNKNOWN", f"[PD:tso:ErrGenerateTimestamp]{problem}")
                physical, logical = divmod(self.cluster.clock.timestamp(request.count), 1 << 18)
            yield self.header() | {
                "count": request.count,
                "timestamp": {"physical": physical, "logical": logical},
            }

    @rpc("/pdpb.PD/GetAllStores", "StoresRequest", "StoresReply")
    def stores(self, request):
        with self.leading(request):
            hidden = TOMBSTONE if request.exclude_tombstones else None
            return self.header() | {"stores": [s for s in self.cluster.stores.values() if s.state != hidden]}

    @rpc("/pdpb.PD/GetStore", "ById", "StoresReply")
    def store(self, request):
        with self.leading(request):
            if request.id not in self.cluster.stores:
                return self.header(UNKNOWN, f"invalid store ID {request.id}, not found")
            return self.header() | {"stores": [self.cluster.stores[request.id]]}

    @rpc("/pdpb.PD/ScanRegions", "ScanRequest", "ScanReply")
    def scan(self, request):
        with self.leading(request):
            start, end = (
                self.cluster.decode_bound(key, "scan") for key in (request.start_key, request.end_key)
            )
            found = [
                region
                for region in self.cluster.as_pd_sees_it()
                if (not region.end or start < region.end) and (not end or region.start < end)
            ][: request.limit if request.limit > 0 else None]
            for region in found:
                if region.id in self.pd.scatters:
                    self.pd.advance_scatter(region.id)
            return self.header() | {
                "region_metas": found,
                "leaders": [region.leader or {} for region in found],
                "regions": [{"region": region, "leader": region.leader or {}} for region in found],
            }

    @rpc("/pdpb.PD/GetRegionByID", "ById", "RegionReply")
    def region(self, request):
        with self.leading(request):
            region = next((r for r in self.cluster.as_pd_sees_it() if r.id == request.id), None)
            return self.header() | {"region": region, "leader": region and region.leader}

    @rpc("/pdpb.PD/ScatterRegion", "ScatterRequest", "ScatterReply")
    def scatter(self, request):
        with self.leading(request):
            wanted = request.region_ids or [request.region_id]
            known = [r.id for r in self.cluster.as_pd_sees_it() if r.id in wanted and r.leader]
            if not known and not request.region_ids:
                return self.header(REGION_NOT_FOUND, "region %d not found")  # Real PD leaves the %d in.
            if not known and len(wanted) == 1:
                raise StatusError("UNKNOWN", "region not found")
            accepted = known[1:] if self.cluster.faults.strikes("partial_scatter") else known
            self.pd.scatters |= {region_id: self.cluster.random.randint(1, 2) for region_id in accepted}
            self.cluster.log("scatter", regions=accepted)
            return self.header() | {"finished_percentage": 100 * len(accepted) // len(wanted)}

    @rpc("/pdpb.PD/GetOperator", "ById", "OperatorReply")
    def operator(self, request):
        with self.leading(request):
            if request.id not in self.pd.scatters:
                return self.header(REGION_NOT_FOUND, "Not Found")
            self.pd.advance_scatter(request.id)
            status = RUNNING if self.pd.scatters[request.id] > 0 else SUCCESS
            return self.header() | {"region_id": request.id, "desc": b"scatter-region", "status": status}

    @rpc("/pdpb.PD/UpdateServiceGCSafePoint", "SafePointRequest", "SafePointReply")
    def safe_point(self, request):
        with self.leading(request):
            if request.ttl <= 0:
                self.pd.safe_points.remove(request.service_id)
            elif request.safe_point >= self.pd.gc_safe_point:
                self.pd.safe_points.put(request.service_id, request.safe_point, request.ttl)
            self.cluster.log(
                "safe point", service=request.service_id, ttl_s=request.ttl, ts=request.safe_point
            )
            lowest = {"service_id": b"gc_worker", "ttl": FOREVER, "min_safe_point": self.pd.gc_safe_point}
            return self.header() | lowest

    @rpc("/keyspacepb.Keyspace/LoadKeyspace", "KeyspaceRequest", "KeyspaceReply")
    def keyspace(self, request):
        with self.leading(request):
            if request.name not in self.pd.keyspaces:
                return self.header(ENTRY_NOT_FOUND, "keyspace does not exist")
            return self.header() | {"keyspace": {"id": self.pd.keyspaces[request.name], "name": request.name}}


class Etcd:
    """Any member serves these. A test plants a changefeed or a log backup with `put`."""

    def __init__(self, cluster):
        self.leases = Expiring(cluster.clock)
        self._entries = {}
        self._lease_ids = itertools.count(cluster.id)

    def put(self, key, value, lease=0):
        if lease and lease not in self.leases.live():
            raise StatusError(*NO_LEASE)
        self._entries[key] = {"key": key, "value": value, "lease": lease}

    def entries(self, start=b"", end=b"\0"):
        """An empty `end` asks for one key, and a zero byte for all from `start` on."""
        end, leases = b"" if end == b"\0" else end or start + b"\0", {0, *self.leases.live()}
        ordered = sorted(self._entries.items())
        return [entry for key, entry in ordered if keys.within(key, start, end) and entry["lease"] in leases]

    @rpc("/etcdserverpb.KV/Range", "RangeRequest", "RangeReply")
    def range(self, request):
        found = self.entries(request.key, request.range_end)
        shown = [entry | {"value": b""} if request.keys_only else entry for entry in found]
        return {"header": {}, "kvs": shown[: request.limit or None], "count": len(found)}

    @rpc("/etcdserverpb.KV/Put", "PutRequest", "LeaseReply")
    def put_request(self, request):
        self.put(request.key, request.value, request.lease)
        return {"header": {}}

    @rpc("/etcdserverpb.Lease/LeaseGrant", "GrantRequest", "LeaseReply")
    def grant(self, request):
        lease = request.id or next(self._lease_ids)
        self.leases.put(lease, request.ttl, request.ttl)
        return {"header": {}, "id": lease, "ttl": request.ttl}

    @rpc("/etcdserverpb.Lease/LeaseKeepAlive", "Id", "LeaseReply", "stream_stream")
    def keep_alive(self, requests):
        for request in requests:
            if ttl_s := self.leases.live().get(request.id, 0):
                self.leases.put(request.id, ttl_s, ttl_s)
            yield {"header": {}, "id": request.id, "ttl": ttl_s}

    @rpc("/etcdserverpb.Lease/LeaseRevoke", "Id", "LeaseReply")
    def revoke(self, request):
        if request.id not in self.leases.live():
            raise StatusError(*NO_LEASE)
        self.leases.remove(request.id)
        return {"header": {}}
