"""The replay of claims, against a model, across ranges and windows."""

import random

import numpy as np
import pytest

from importer.conflicts.grids import write_grid
from importer.conflicts.settle import Claims, settle


def survivors(rows, replaces):
    table = {}
    for origin, groups in sorted(rows.items()):
        rivals = [other for other, held in table.items() if any(map(int.__eq__, groups, held))]
        if replaces or not rivals:
            table = {other: held for other, held in table.items() if other not in rivals} | {origin: groups}
    return set(table)


@pytest.mark.parametrize("window_claims", [1, 64, 10**6])
@pytest.mark.parametrize("replaces", [True, False])
def test_the_losers_are_those_of_one_row_at_a_time(tmp_path, replaces, window_claims):
    chance, groups = random.Random(window_claims), 300
    held = {-number - 1: (number, number, number) for number in range(40)}
    rows = held | {origin: tuple(chance.randrange(groups) for _ in range(3)) for origin in range(400)}
    claims = [[(origin, row[key], key) for origin, row in sorted(rows.items())] for key in range(3)]
    ranges = [
        Claims(file=write_grid(tmp_path / str(key), 3, [np.array(each)]), groups=groups)
        for key, each in enumerate(claims)
    ]

    verdicts = settle(ranges, tmp_path, lambda: None, replaces=replaces, window_claims=window_claims).open()

    assert verdicts[:, 0].tolist() == sorted(rows.keys() - survivors(rows, replaces))
    for loser, winner, key in verdicts.tolist():
        assert rows[loser][key] == rows[winner][key]
        assert (winner > loser) == replaces
