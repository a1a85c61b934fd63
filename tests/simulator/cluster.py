"""The truth about the cluster: its clock, stores, regions and data. One lock guards all of it."""

import itertools
import random
import threading
import time
from collections import namedtuple
from dataclasses import dataclass, field, replace

from . import keys
from .faults import REGION_FAULTS, Faults

IMPORT_MODE_TIMEOUT_S = 600
UP, OFFLINE, TOMBSTONE = range(3)
VOTER, LEARNER = range(2)

Call = namedtuple("Call", "name details")
Epoch = namedtuple("Epoch", "conf_ver version")
Peer = namedtuple("Peer", "id store_id role")


class Clock:
    """Real time, plus whatever the test has skipped."""

    def __init__(self):
        self._skipped_s = 0.0
        self._last_ts = 0

    def now(self):
        return time.time() + self._skipped_s

    def advance(self, seconds):
        self._skipped_s += seconds

    def timestamp(self, count=1):
        self._last_ts = max(self._last_ts, int(self.now() * 1000) << 18) + count
        return self._last_ts


class Expiring:
    """Entries that vanish on the simulated clock."""

    def __init__(self, clock):
        self._clock, self._entries = clock, {}

    def put(self, key, value, ttl_s):
        self._entries[key] = (value, self._clock.now() + ttl_s)

    def remove(self, key):
        self._entries.pop(key, None)

    def live(self):
        return {key: value for key, (value, end) in list(self._entries.items()) if end > self._clock.now()}


@dataclass(frozen=True)
class Region:
    id: int
    start: bytes  # Raw, as is `end`.
    end: bytes
    epoch: Epoch
    peers: tuple
    leader: Peer | None

    @property
    def start_key(self):
        return keys.encode_bound(self.start)

    @property
    def end_key(self):
        return keys.encode_bound(self.end)

    def holds(self, key):
        return keys.within(key, self.start, self.end)

    def peer_on(self, store_id):
        return next((peer for peer in self.peers if peer.store_id == store_id), None)


@dataclass
class Store:
    """A test may set `down`, `disk_full`, `suspended`, `state`, `version` and `available`."""

    id: int
    import_ranges: Expiring  # The key None stands for the whole store.
    is_tiflash: bool = False
    address: str = ""
    peer_address: str = ""
    status_address: str = ""
    state: int = UP
    version: str = "8.5.3"
    available: str = "900GiB"
    down: bool = False
    disk_full: bool = False
    suspended: bool = False
    files: dict = field(default_factory=dict)  # (uuid, column family) -> what was written
    uuids: set = field(default_factory=set)
    data: dict = field(default_factory=dict)  # raw key -> {commit_ts: value, or None for a delete}

    @property
    def mode(self):
        return "import" if self.import_ranges.live() else "normal"

    @property
    def labels(self):
        return [{"key": "engine", "value": "tiflash"}] if self.is_tiflash else []


class Cluster:
    def __init__(self, seed, stores, replicas, tiflash, engine):
        self.lock = threading.RLock()
        self.random = random.Random(seed)
        self.faults = Faults(self.random)
        self.clock = Clock()
        self.id = self.random.getrandbits(62) + 1
        self.replicas, self.engine = replicas, engine
        self.calls, self.violations = [], []
        self.stores = {
            number: Store(number, Expiring(self.clock), is_tiflash=number > stores)
            for number in range(1, stores + tiflash + 1)
        }
        self._ids = itertools.count(100)
        peers = [Peer(next(self._ids), number, VOTER) for number in range(1, replicas + 1)]
        peers += [Peer(next(self._ids), stores + 1, LEARNER)] * tiflash
        self.regions = {2: Region(2, b"", b"", Epoch(1, 1), tuple(peers), peers[0])}
        self._lagging_views = []

    def log(self, name, /, **details):
        self.calls.append(Call(name, details))

    def violation(self, text):
        """Record what would crash or corrupt a real cluster. It fails the test at teardown."""
        self.violations.append(text)

    def decode_bound(self, encoded, what):
        try:
            return keys.decode_bound(encoded)
        except ValueError as error:
            self.violation(f"{what}: {error}")
            return encoded

    def region_at(self, key):
        return next(region for region in self.regions.values() if region.holds(key))

    def as_pd_sees_it(self):
        """The regions in key order, as heartbeats have reported them so far."""
        view = self._lagging_views.pop() if self._lagging_views else self.regions.values()
        return sorted(view, key=lambda region: region.start)

    def _change(self, *changed, gone=None):
        before = list(self.regions.values())
        self.regions.pop(gone, None)
        self.regions |= {region.id: region for region in changed}
        if self.faults.strikes("lagging_pd"):
            gap = [region for region in self.regions.values() if region is not changed[0]]
            self._lagging_views = [[*gap, replace(changed[0], leader=None)], gap, before]

    def split(self, region, cuts):
        """The rightmost part keeps the id."""
        epoch = region.epoch._replace(version=region.epoch.version + len(cuts))
        parts = []
        for start, end in itertools.pairwise([region.start, *cuts]):
            peers = tuple(peer._replace(id=next(self._ids)) for peer in region.peers)
            leader = peers[region.peers.index(region.leader)]
            parts.append(Region(next(self._ids), start, end, epoch, peers, leader))
        parts.append(replace(region, start=cuts[-1], epoch=epoch))
        self._change(*parts)
        return parts

    def split_at(self, key):
        if key and (region := self.region_at(key)).start != key:
            self.split(region, [key])

    def merge(self, region):
        """Fold a region into a neighbour, after moving its peers to the neighbour's stores."""
        near = [
            r for r in self.regions.values() if b"" != r.end == region.start or b"" != r.start == region.end
        ]
        if not near:
            return
        target = self.random.choice(near)
        region = self.place(region, [peer.store_id for peer in target.peers if peer.role == VOTER])
        left, right = sorted([region, target], key=lambda part: part.start)
        epoch = target.epoch._replace(version=max(region.epoch.version, target.epoch.version) + 1)
        self._change(replace(target, start=left.start, end=right.end, epoch=epoch), gone=region.id)

    def move_leader(self, region):
        if others := [peer for peer in region.peers if peer.role == VOTER and peer != region.leader]:
            self._change(replace(region, leader=self.random.choice(others)))

    def shuffle_peers(self, region):
        """Move one voter, if there is a store that has none."""
        voters = [peer.store_id for peer in region.peers if peer.role == VOTER]
        usable = [s.id for s in self.stores.values() if not s.is_tiflash and not s.down and s.state == UP]
        if spare := [number for number in usable if number not in voters]:
            voters[self.random.randrange(len(voters))] = self.random.choice(spare)
            self.place(region, voters)

    def place(self, region, store_ids):
        """Put the voters on these stores. A new peer gets the leader's data, but none of its unused files."""
        voters = [region.peer_on(number) or Peer(next(self._ids), number, VOTER) for number in store_ids]
        added = [peer for peer in voters if peer not in region.peers]
        snapshot = {k: v for k, v in self.stores[region.leader.store_id].data.items() if region.holds(k)}
        for peer in added:
            self.stores[peer.store_id].data |= {key: dict(versions) for key, versions in snapshot.items()}
        for peer in region.peers:
            if peer.role == VOTER and peer not in voters:
                for key in snapshot:
                    self.stores[peer.store_id].data.pop(key, None)
        moved = replace(
            region,
            peers=(*voters, *(peer for peer in region.peers if peer.role == LEARNER)),
            leader=region.leader if region.leader in voters else voters[0],
            epoch=region.epoch._replace(conf_ver=region.epoch.conf_ver + 2 * len(added)),
        )
        self._change(moved)
        return moved

    def restart(self, store):
        store.import_ranges = Expiring(self.clock)
        for region in list(self.regions.values()):
            if region.leader.store_id == store.id:
                self.move_leader(region)

    def disturb(self, region_id, some_keys=(), planned=False):
        """Give the region faults their chance. A split falls on one of `some_keys`."""
        for kind in REGION_FAULTS:
            if not (region := self.regions.get(region_id)) or not self.faults.strikes(kind, planned):
                continue
            if kind == "split":
                cuts = [key for key in [*some_keys] or [region.start + b"\0"] if region.holds(key)]
                self.split_at(self.random.choice(cuts[1:] or [key + b"\0" for key in cuts] or [b""]))
            else:
                {"merge": self.merge, "leader_move": self.move_leader, "peer_move": self.shuffle_peers}[kind](
                    region
                )

    def versions(self, start, end):
        """Each key in a range with its versions, in order. Every replica must match its leader."""
        found = {}
        for region in self.regions.values():
            low, high = max(start, region.start), min(end or region.end, region.end or end)
            if high and low >= high:
                continue
            copies = {
                peer: {k: v for k, v in self.stores[peer.store_id].data.items() if keys.within(k, low, high)}
                for peer in region.peers
            }
            if any(copy != copies[region.leader] for copy in copies.values()):
                self.violation(f"the replicas of region {region.id} differ")
            found |= copies[region.leader]
        return sorted(found.items())

    def read(self, start, end, ts=None):
        """The pairs that a snapshot sees."""
        ts = ts or self.clock.timestamp()
        newest = (
            (key, versions.get(max((version for version in versions if version <= ts), default=None)))
            for key, versions in self.versions(start, end)
        )
        return [(key, value) for key, value in newest if value is not None]

    def checksum(self, start, end, ts=None):
        return keys.checksum(self.read(start, end, ts))

    def collect_garbage(self, safe_point):
        """Drop the versions that no snapshot at or after `safe_point` can see."""
        for store in self.stores.values():
            for key, versions in list(store.data.items()):
                old = sorted(ts for ts in versions if ts <= safe_point)
                for ts in old if old and versions[old[-1]] is None else old[:-1]:
                    del versions[ts]
                if not versions:
                    del store.data[key]
