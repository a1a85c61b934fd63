"""Whole imports under seeded storms of faults. dev/fault_seeds.py runs many more."""

import pytest

from tests.imports.physical_support import ROWS, calm_pairs, import_in_a_storm, write_table


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def expected(source):
    return calm_pairs(source)


@pytest.mark.parametrize("seed", range(6))
def test_every_replica_ends_with_the_same_pairs_as_without_faults(make_simulator, source, expected, seed):
    simulator = make_simulator(seed)
    import_in_a_storm(simulator, source, seed, expected)
    assert len(expected) == 3 * ROWS
    assert simulator.faults.injected
