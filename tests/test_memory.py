import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from importer.kernels import memory
from importer.kernels.memory import SpareBlocks


def test_a_block_serves_the_next_array_of_about_its_size():
    spares = SpareBlocks()
    address = spares.lend(1000).ctypes.data
    assert spares.lend(900).ctypes.data == address
    assert len(spares.lend(1020)) == 1020


@pytest.mark.parametrize(
    "view",
    [
        lambda array: array[8:],
        lambda array: array.view(np.int64).reshape(5, -1)[1],
        lambda array: array.data[3:],
    ],
)
def test_a_block_is_not_spare_while_any_view_of_it_lives(view):
    spares = SpareBlocks()
    held = view(spares.lend(1000))
    assert spares.size == 0
    del held
    assert spares.size >= 1000


def test_spares_are_bounded_and_give_way_to_a_larger_array(monkeypatch):
    monkeypatch.setattr(memory, "MAX_SPARE_BYTES", 5000)
    spares = SpareBlocks()
    lent = [spares.lend(1000) for _ in range(10)]
    lent.clear()
    assert 4000 <= spares.size <= 5000
    lent.append(spares.lend(6000))
    assert spares.size == 0


def test_threads_never_share_a_block():
    spares = SpareBlocks()

    def count_spoilt(seed):
        rng, held, spoilt = random.Random(seed), [], 0
        for _ in range(2000):
            array, value = spares.lend(rng.randrange(1000, 9000)), rng.randrange(256)
            array[:] = value
            held.append((array[1:], value))
            if len(held) > 3:
                array, value = held.pop(rng.randrange(4))
                spoilt += (array != value).any()
        return spoilt

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_spoilt, range(4))) == [0] * 4
