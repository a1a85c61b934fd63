from types import SimpleNamespace

import pytest

from importer.physical.cluster import throttle


def test_each_store_has_its_own_rate_and_saves_up_only_a_short_burst(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 1000.0)
    monkeypatch.setattr(throttle, "time", clock)
    limit = throttle.Throttle()
    assert limit.reserve([1, 2], 100, 1000) == 0
    assert limit.reserve([1], 1000, 1000) == pytest.approx(0.9)
    assert limit.reserve([3], 100, 1000) == 0
    assert limit.reserve([2, 1], 1000, 1000) == pytest.approx(1.9)
    clock.monotonic = lambda: 2000.0
    assert limit.reserve([1], 1000, 1000) == pytest.approx(0.8)
