"""What goes wrong, and when. Every choice comes from one seeded generator."""

from collections import Counter, defaultdict

# These change a region between Write and ingest. At random they also strike before a split or a write.
REGION_FAULTS = ("split", "merge", "leader_move", "peer_move")
KINDS = (
    *REGION_FAULTS,
    "busy",  # An ingest is answered with server_is_busy.
    "file_conflict",  # An ingest is told that its file is in use.
    "restart",  # A store drops the call, forgets import mode and gives up its leaderships.
    "lost_reply",  # An ingest is applied, but the call fails.
    "lost_write_reply",  # A file is written, but the call fails.
    "low_memory",  # A write is refused with ResourceNotEnough.
    "lagging_follower",  # A write is refused with RequestTooNew.
    "lagging_pd",  # After a change, PD shows old epochs, a gap or no leader for a few calls.
    "pd_leader_move",
    "partial_scatter",
    "lost_commit_reply",  # A SQL transaction commits, and its connection closes.
)


class Faults:
    """faults.once("split"), faults.rates["busy"] = 0.2, or faults.storm(). `injected` counts what struck."""

    def __init__(self, random):
        self.random = random
        self.rates = dict.fromkeys(KINDS, 0.0)
        self.budget = 40  # Random faults stop after this many, so that an import can always finish.
        self.injected = Counter()
        self.hooks = defaultdict(list)
        self._planned = Counter()

    def once(self, kind, times=1):
        """Strike at the next chance."""
        assert kind in KINDS, f"{kind!r} is not one of {KINDS}"
        self._planned[kind] += times

    def storm(self, rate=0.08, budget=40):
        """Strike with every kind of fault, at random."""
        self.rates, self.budget = dict.fromkeys(KINDS, rate), budget

    def before(self, call, action):
        """Run `action()` as each "write", "ingest" or "split" arrives, or `action(text)` for "sql".

        It may block. For "sql" it may raise tokens.SqlError, or ConnectionError to hang up.
        """
        self.hooks[call].append(action)

    def strikes(self, kind, planned=True):
        if planned and self._planned[kind]:
            self._planned[kind] -= 1
        elif self.budget and self.rates[kind] and self.random.random() < self.rates[kind]:
            self.budget -= 1
        else:
            return False
        self.injected[kind] += 1
        return True
