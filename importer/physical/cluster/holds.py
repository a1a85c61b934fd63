"""What an import asks PD to hold back: scheduling, garbage collection and log backups.

Each hold expires by itself, so a process that dies leaves nothing behind for long.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

import grpc
from pydantic import BaseModel

from importer.errors import TargetError
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.keys import encode_key
from importer.physical.cluster.network import CallError
from importer.physical.cluster.patience import Patience, TransientError
from importer.physical.cluster.pd import ADVISORY_PATIENCE_S, PATIENCE_S, Pd

TTL_S = 300
RENEW_EVERY_S = 60.0  # Several renewals in a row may fail before a hold lapses.
TASK_PREFIX = "/tidb/brie/import/lightning/"  # Log backup refuses to start while a key lives here.
MOVING_SCHEDULERS = {
    "evict-slow-store-scheduler",  # A store that is busy importing looks slow.
    *(
        f"{kind}-{what}-scheduler"
        for kind in ("balance", "shuffle")
        for what in ("leader", "region", "hot-region")
    ),
}
GLOBAL_OVERRIDES = {
    "schedule.merge-schedule-limit": 0,
    "schedule.enable-location-replacement": "false",
    "schedule.max-pending-peer-count": 2**31 - 1,
}

logger = logging.getLogger(__name__)


class _Pause(BaseModel):
    name: str
    paused_at: datetime
    resume_at: datetime

    @property
    def length_s(self) -> float:
        return (self.resume_at - self.paused_at).total_seconds()


class _Rule(BaseModel):
    id: str


class Holds:
    """Thread-safe. A failure is a warning: correctness rests on none of these."""

    def __init__(self, pd: Pd) -> None:
        self._pd = pd
        self._due: dict[tuple[str | bytes, ...], float] = {}
        self._lock = threading.Lock()

    def pause_range(self, rule_id: str, start: bytes, end: bytes) -> None:
        rule = {
            "id": rule_id,
            "labels": [{"key": "schedule", "value": "deny", "ttl": f"{TTL_S}s"}],
            "rule_type": "key-range",
            "data": [{"start_key": encode_key(start).hex(), "end_key": encode_key(end).hex()}],
        }
        if self._is_due("range", rule_id, start, end):
            _advise("pause scheduling", lambda: self._pd.request("POST", "/config/region-label/rule", rule))

    def resume_range(self, rule_id: str) -> None:
        self._forget("range", rule_id)
        patch = {"deletes": [rule_id]}
        _advise("resume scheduling", lambda: self._pd.request("PATCH", "/config/region-label/rules", patch))

    def resume_ranges(self, id_prefix: str) -> None:
        """Whichever process paused them."""

        def resume() -> None:
            for rule in self._pd.get("/config/region-label/rules", list[_Rule]):
                if rule.id.startswith(id_prefix):
                    self.resume_range(rule.id)

        _advise("resume scheduling", resume)

    def pause_all(self) -> None:
        if self._is_due("all", ""):
            _advise("pause scheduling", lambda: self._set_global_pause(TTL_S))

    def resume_all(self) -> None:
        """This ends the pause of other jobs too, until they next renew it."""
        self._forget("all", "")
        _advise("resume scheduling", lambda: self._set_global_pause(0))

    def announce(self, import_id: str) -> None:
        if self._is_due("task", import_id):
            _advise("register the import", lambda: self._lease_task_key(import_id))

    def withdraw(self, import_id: str) -> None:
        self._forget("task", import_id)
        _advise("unregister the import", lambda: self._revoke_task_key(import_id))

    def doubt_all(self) -> None:
        """Another process may have released them, so each is renewed when it is next asked for."""
        with self._lock:
            self._due = {}

    def _set_global_pause(self, ttl_s: int) -> None:
        # A pause of another length is an operator's, and is left as it is.
        pauses = self._pd.get("/schedulers?status=paused&timestamp=true", list[_Pause | str])
        foreign = {pause.name for pause in pauses if isinstance(pause, _Pause) and pause.length_s != TTL_S}
        for name in sorted(MOVING_SCHEDULERS.intersection(self._pd.get("/schedulers", list[str])) - foreign):
            self._pd.request("POST", f"/schedulers/{name}", {"delay": ttl_s})
        # Without a TTL it is for good.
        self._pd.request("POST", f"/config?ttlSecond={ttl_s}", GLOBAL_OVERRIDES)

    def _lease_task_key(self, import_id: str) -> None:
        lease = _lease_of(import_id)
        renewed = self._pd.call_etcd("Lease/LeaseKeepAlive", wire.LeaseIdRequest(id=lease))
        if wire.LeaseKeepAliveResponse.FromString(renewed).ttl <= 0:
            self._pd.call_etcd("Lease/LeaseGrant", wire.LeaseGrantRequest(id=lease, ttl=TTL_S))
        self._pd.call_etcd("KV/Put", wire.EtcdPutRequest(key=(TASK_PREFIX + import_id).encode(), lease=lease))

    def _revoke_task_key(self, import_id: str) -> None:
        try:
            self._pd.call_etcd("Lease/LeaseRevoke", wire.LeaseIdRequest(id=_lease_of(import_id)))
        except CallError as error:
            if error.code != grpc.StatusCode.NOT_FOUND:
                raise

    def _is_due(self, *hold: str | bytes) -> bool:
        now = time.monotonic()
        with self._lock:
            if self._due.get(hold, now) > now:
                return False
            self._due = {other: due for other, due in self._due.items() if due > now}
            self._due[hold] = now + RENEW_EVERY_S
            return True

    def _forget(self, kind: str, name: str) -> None:
        with self._lock:
            self._due = {hold: due for hold, due in self._due.items() if hold[:2] != (kind, name)}


@contextmanager
def hold_gc(pd: Pd, service_id: str) -> Iterator[int]:
    """Keep every version that is visible from now on. Yields the timestamp that is held."""

    def update(safe_point: int, ttl_s: int) -> int:
        request = wire.SafePointRequest(service_id=service_id.encode(), ttl=ttl_s, safe_point=safe_point)
        return pd.call("UpdateServiceGCSafePoint", request, wire.SafePointResponse).min_safe_point

    def acquire() -> int:
        now = pd.timestamp()
        if update(now, TTL_S) > now:  # PD drops a point that is too old without an error.
            raise TransientError("Garbage collection has passed the present timestamp.", at="PD")
        return now

    def renew() -> None:
        while not released.wait(RENEW_EVERY_S):
            _advise("hold garbage collection", lambda: update(held, TTL_S))

    held = Patience(PATIENCE_S).retry(acquire)
    released = threading.Event()
    renewer = threading.Thread(target=renew, name="hold-gc", daemon=True)
    renewer.start()
    try:
        yield held
    finally:
        released.set()
        renewer.join()
        _advise("release garbage collection", lambda: update(held, 0))


def _lease_of(import_id: str) -> int:
    """Derived, so that any of a job's processes can renew or revoke it."""
    return int.from_bytes(hashlib.sha256(import_id.encode()).digest()[:7])


def _advise(purpose: str, attempt: Callable[[], object]) -> None:
    try:
        Patience(ADVISORY_PATIENCE_S).retry(attempt)
    except TargetError as error:
        logger.warning("Could not %s. %s", purpose, error.headline)
