from contextlib import ExitStack, suppress

import pytest

from importer.logical.pace import FIRST_LIMIT, Pace
from importer.steps.step import Interrupted
from importer.target.session import SqlError


class Server:
    """Takes a set time over each round of as many transactions as the pace admits."""

    def __init__(self):
        self.now_s = 0.0
        self.pace = Pace(lambda: self.now_s)

    def round(self, seconds, size_bytes=2**20):
        with ExitStack() as stack:
            for _ in range(max(1, self.pace.limit)):
                stack.enter_context(self.pace.turn(size_bytes, stop))
            self.now_s += seconds
        return self.pace.limit


def stop():
    raise Interrupted


def test_a_server_gets_more_transactions_at_once_until_they_queue():
    server = Server()
    assert [server.round(0.2) for _ in range(3)] == [5, 6, 7]
    assert server.round(0.5) == FIRST_LIMIT


def test_a_slow_server_gets_fewer_and_smaller_ones_until_it_recovers():
    server = Server()
    server.round(9)
    assert server.pace.is_struggling
    assert server.round(0.2) == 2


def test_a_large_transaction_may_take_longer():
    assert Server().round(9, size_bytes=50 * 2**20) == FIRST_LIMIT + 1


@pytest.mark.parametrize(("code", "limit"), [(9003, 0), (1062, FIRST_LIMIT)])
def test_only_the_servers_own_trouble_slows_the_pace(code, limit):
    pace = Pace()
    with suppress(SqlError), pace.turn(1, stop):
        raise SqlError(code, "")
    assert pace.limit == limit


def test_a_step_that_waits_for_its_turn_can_be_paused():
    pace = Pace()
    pace.limit = 1
    with pace.turn(1, stop), pytest.raises(Interrupted), pace.turn(1, stop):
        pass
