"""PD's HTTP API, and etcd's JSON gateway."""

import math
import re
import time
from base64 import b64decode, b64encode

from .recordings import recorded_body

API = "/pd/api/v1"
NOT_FOUND = (404, b"404 page not found\n")
BAD_RULE = "[PD:region:ErrRegionRuleContent]invalid region rule content, "
DURATION_UNITS_S = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
DURATION_PART = r"(\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h)"
TTL_SETTINGS = {
    "schedule.enable-location-replacement",
    "schedule.enable-tikv-split-region",
    "schedule.hot-region-schedule-limit",
    "schedule.leader-schedule-limit",
    "schedule.max-merge-region-keys",
    "schedule.max-merge-region-size",
    "schedule.max-pending-peer-count",
    "schedule.max-snapshot-count",
    "schedule.merge-schedule-limit",
    "schedule.region-schedule-limit",
    "schedule.replica-schedule-limit",
    "schedule.scheduler-max-waiting-operator",
}


class HttpError(Exception):
    """A status and a body."""


class PdHttp:
    def __init__(self, pd):
        self.pd, self.cluster = pd, pd.cluster
        self.routes = {
            "GET /version": lambda *_: self.recorded("/version") | {"version": f"v{pd.version}"},
            "GET /stores": self.stores,
            r"GET /store/(\d+)": self.store,
            "GET /config/replicate": self.replication,
            "GET /config/schedule": lambda *_: self.recorded("/config/schedule"),
            "GET /regions/check/empty-region": self.empty_regions,
            "GET /schedulers": self.schedulers,
            "POST /schedulers/(.+)": self.pause,
            "POST /config": self.override,
            "GET /config/region-label/rules": lambda *_: list(pd.labels.live().values()),
            "GET /config/region-label/rule/(.+)": self.rule,
            "POST /config/region-label/rule": self.set_rule,
            "PATCH /config/region-label/rules": self.patch_rules,
            "DELETE /config/region-label/rule/(.+)": self.delete_rule,
        }

    def __call__(self, method, path, query, body):
        with self.cluster.lock:
            if (method, path) == ("POST", "/v3/kv/range"):
                return 200, self.etcd_range(body)
            if self.pd.leader is None:
                return 503, b"[PD:apiutil:ErrRedirectNoLeader]redirect finds no leader"
            for pattern, handler in self.routes.items():
                if path.startswith(API) and (match := re.fullmatch(pattern, f"{method} {path[len(API) :]}")):
                    try:
                        return 200, handler(query, body, *match.groups())
                    except HttpError as error:
                        return error.args
            return NOT_FOUND

    def recorded(self, path):
        return recorded_body("pd_http", API + path)

    def etcd_range(self, body):
        found = self.pd.etcd.entries(b64decode(body["key"]), b64decode(body.get("range_end", "")))
        shown = ["key"] if body.get("keys_only") else ["key", "value"]
        kvs = [{name: b64encode(entry[name]).decode() for name in shown if entry[name]} for entry in found]
        return {"header": {}} | ({"kvs": kvs, "count": str(len(kvs))} if kvs else {})

    def replication(self, *_):
        return self.recorded("/config/replicate") | {"max-replicas": self.cluster.replicas}

    def empty_regions(self, *_):
        return {"count": len(self.pd.empty_regions), "regions": self.pd.empty_regions}

    def stores(self, query, body):
        shown = [self.store(query, body, number) for number in self.cluster.stores]
        shown = [each for each in shown if each["store"]["state_name"] != "Tombstone"]
        return {"count": len(shown), "stores": shown}

    def store(self, _query, _body, number):
        if not (store := self.cluster.stores.get(int(number))):
            raise HttpError(404, f"[PD:core:ErrStoreNotFound]store {number} not found")
        recorded, regions = self.recorded("/store/1"), self.cluster.regions.values()
        names = ("id", "address", "state", "labels", "version", "peer_address", "status_address")
        meta = {name: getattr(store, name) for name in names if getattr(store, name)}
        meta["state_name"] = "Disconnected" if store.down else ("Up", "Offline", "Tombstone")[store.state]
        status = {
            "available": store.available,
            "region_count": sum(bool(region.peer_on(store.id)) for region in regions),
            "leader_count": sum(region.leader.store_id == store.id for region in regions),
        }
        return {"store": recorded["store"] | meta, "status": recorded["status"] | status}

    def schedulers(self, query, _body):
        return (
            list(self.pd.paused.live()) if query.get("status") == "paused" else self.recorded("/schedulers")
        )

    def pause(self, _query, body, name):
        if "delay" not in body:
            raise HttpError(400, "missing pause time")
        if name not in self.recorded("/schedulers"):
            raise HttpError(500, "[PD:scheduler:ErrSchedulerNotFound]scheduler not found")
        self.pd.paused.put(name, True, body["delay"])
        self.cluster.log("pause" if body["delay"] else "resume", scheduler=name)
        return "Pause or resume the scheduler successfully."

    def override(self, query, body):
        if "ttlSecond" not in query:
            self.cluster.violation(f"PD's settings were changed for good: {body}")
            return "The config is updated."
        for name, value in body.items():
            if name not in TTL_SETTINGS:
                raise HttpError(400, f"unsupported ttl config {name}")
            self.pd.overrides.put(name, value, int(query["ttlSecond"]))
        return f"The ttl config is {'updated' if int(query['ttlSecond']) else 'deleted'}."

    def rule(self, _query, _body, rule_id):
        if rule_id not in (rules := self.pd.labels.live()):
            raise HttpError(404, None)
        return rules[rule_id]

    def set_rule(self, _query, rule):
        for part, problem in (
            ("id", "empty rule id"),
            ("labels", "no region labels"),
            ("data", "no key ranges"),
        ):
            if not rule.get(part):
                raise HttpError(400, BAD_RULE + problem)
        ttl_s = max(_duration_s(label["ttl"]) if label.get("ttl") else math.inf for label in rule["labels"])
        if rule.get("rule_type") != "key-range":
            raise HttpError(400, f"{BAD_RULE}invalid rule type: {rule.get('rule_type', '')}")
        bounds = [bound for each in rule["data"] for bound in _bounds(each)]
        if ttl_s == math.inf:
            self.cluster.violation(f"label rule {rule['id']} has no ttl")
        for bound in bounds:  # PD splits at a rule's ends.
            self.cluster.split_at(self.cluster.decode_bound(bound, "label rule"))
        now = {"start_at": time.strftime("%a %b %e %H:%M:%S UTC %Y", time.gmtime(self.cluster.clock.now()))}
        labels = [now | label for label in rule["labels"]]
        self.pd.labels.put(rule["id"], {"index": 0} | rule | {"labels": labels}, ttl_s)
        self.cluster.log("label", id=rule["id"], ranges=rule["data"])
        return "Update region label rule successfully."

    def patch_rules(self, query, body):
        for rule_id in body.get("deletes") or []:
            self.pd.labels.remove(rule_id)
            self.cluster.log("unlabel", id=rule_id)
        for rule in body.get("sets") or []:
            self.set_rule(query, rule)
        return "Update region label rules successfully."

    def delete_rule(self, query, _body, rule_id):
        if rule_id not in self.pd.labels.live():
            raise HttpError(
                404, f"[PD:region:ErrRegionRuleNotFound]region label rule not found for id {rule_id}"
            )
        self.patch_rules(query, {"deletes": [rule_id]})
        return "Delete rule successfully."


def _duration_s(text):
    if not re.fullmatch(f"({DURATION_PART})+", text):
        problem = "missing unit in duration" if text.isdigit() else "invalid duration"
        raise HttpError(400, f'{BAD_RULE}region label with invalid ttl info time: {problem} "{text}"')
    return sum(float(number) * DURATION_UNITS_S[unit] for number, unit in re.findall(DURATION_PART, text))


def _bounds(key_range):
    texts = key_range["start_key"], key_range["end_key"]
    for text in texts:
        if not re.fullmatch("([0-9a-fA-F]{2})*", text):
            raise HttpError(400, f"[PD:hex:ErrHexDecodingString]decode string {text} error")
    start, end = map(bytes.fromhex, texts)
    if end and end <= start:
        raise HttpError(400, BAD_RULE + "endKey should be greater than startKey")
    return start, end
