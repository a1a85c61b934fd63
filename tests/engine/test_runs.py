import random
from collections import defaultdict
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from importer.conflicts.settle import gather_claims
from importer.errors import ScratchError
from importer.kernels.buffers import Arena
from importer.physical.cluster import wire_pb2
from importer.physical.codec.pairs import Pairs
from importer.physical.engine.buffer import KeyClash, Sorter
from importer.physical.engine.merge import LEAST_FAN_IN, MAX_FAN_IN, MergedRuns, plan_merges
from importer.physical.engine.ranges import KeyRange, RegionSize, cut_ranges, stack_layers
from importer.physical.engine.runs import RunReader
from importer.physical.engine.writer import RunWriter

REGION = RegionSize(size=2**16, keys=10**6)
EVERYTHING = b"", b"\xff" * 4


def make_keys(chance, count):
    """Distinct keys with long shared stretches, of which none is the start of another."""
    stems = [chance.randbytes(chance.choice([0, 1, 7, 8, 30])) for _ in range(5)]
    bodies = {chance.choice(stems) + chance.randbytes(chance.randrange(1, 5)) for _ in range(count)}
    return [b"t" + body.hex().encode() + b"." for body in sorted(bodies)]


def spill(path, batches, region=REGION, budget_bytes=2**15, **options):
    """Each batch is a list of (origin, key, value)."""
    with closing(RunWriter(path, region, Sorter(budget_bytes), **options)) as writer:
        for batch in batches:
            arena = Arena()
            origins, *columns = zip(*batch, strict=True)
            keys, values = (np.array([arena.append(each) for each in column]) for column in columns)
            writer.add("stream", Pairs(arena.data, keys, values, np.array(origins)), 0, unique=True)
        return writer.finish()


def whole(runs):
    return KeyRange(start=EVERYTHING[0], end=EVERYTHING[1], runs=runs)


def read(source, start, end):
    batches = [wire_pb2.WriteBatch.FromString(bytes(piece)) for piece in source.read(start, end)]
    return [(pair.key, pair.value) for batch in batches for pair in batch.pairs]


@pytest.mark.parametrize("seed", range(30))
def test_ranges_give_every_pair_once_and_in_order(seed, tmp_path):
    chance = random.Random(seed)
    keys = make_keys(chance, 3000)
    pairs = [
        (key, chance.randbytes(chance.choice([1, 1, 100, 130, 17000 if seed % 5 == 0 else 5])))
        for key in keys
    ]
    arriving = [(origin, *pair) for origin, pair in enumerate(pairs)]
    if seed % 3 == 0:
        chance.shuffle(arriving)
    elif seed % 3 == 1:
        arriving = arriving[:500:-1] + arriving[:501:2] + arriving[1:501:2]
    batches = [arriving[at : at + 100] for at in range(0, len(arriving), 100)]
    spills = [spill(tmp_path / str(file), batches[file::3], table_bytes=seed % 4) for file in range(3)]

    found = []
    for keys in cut_ranges(
        [run for s in spills for run in s.runs], [key for s in spills for key in s.samples]
    ):
        source = MergedRuns(keys, piece_bytes=chance.choice([1, 5000, 2**20]))
        middle = max(keys.start, min(chance.choice(pairs)[0][:-1], keys.end))  # As if the region had split.
        for start, end in pairwise([keys.start, middle, keys.end]):
            part = read(source, start, end)
            assert source.bounds(start, end) == ((part[0][0], part[-1][0]) if part else None)
            found += part
    assert found == pairs


@pytest.mark.parametrize("searches", [True, False])
@pytest.mark.parametrize("seed", range(20))
def test_a_repeated_key_is_found_with_both_origins(seed, searches, tmp_path):
    chance = random.Random(seed)
    keys = make_keys(chance, 1000)
    if seed % 2:
        chance.shuffle(keys)
    first = chance.randrange(len(keys) - 1)
    second = chance.choice([first + 1, chance.randrange(first + 1, len(keys))])
    keys[second] = keys[first]
    arriving = [(origin, key, b"v" * 600) for origin, key in enumerate(keys)]
    with pytest.raises(KeyClash) as clash:
        runs = spill(tmp_path / "run", [arriving[:second], arriving[second:]]).runs
        assert len(stack_layers(runs)) > 1
        source = MergedRuns(whole(runs), piece_bytes=1)
        source.search(lambda: None) if searches else list(source.windows())
    assert (clash.value.key, clash.value.origins) == (keys[first], [first, second])


def test_ordered_pairs_make_one_run_and_ranges_of_about_a_region(tmp_path):
    arriving = [(n, b"t%08d" % n, b"v" * 100) for n in range(20_000)]
    written = spill(tmp_path / "run", [arriving[at : at + 1000] for at in range(0, 20_000, 1000)])
    assert len(written.runs) == 1
    ranges = list(cut_ranges(written.runs, written.samples))
    sizes = [sum(map(len, MergedRuns(keys).read(keys.start, keys.end))) for keys in ranges]
    assert REGION.size * 0.8 < min(sizes) <= max(sizes) < REGION.size * 1.1


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:50] + b"!" + data[51:]])
def test_a_damaged_scratch_file_is_never_sent(damage, tmp_path):
    path = tmp_path / "run"
    runs = spill(path, [[(n, b"t%08d" % n, b"v") for n in range(100)]]).runs
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ScratchError, match="no longer holds"):
        read(MergedRuns(whole(runs)), *EVERYTHING)


@pytest.mark.parametrize("seed", range(20))
def test_keys_that_may_repeat_come_in_order_and_share_a_group(seed, tmp_path):
    chance = random.Random(seed)
    stem = b"\0" + b"x" * (300_000 if seed % 5 == 0 else chance.randrange(20))  # Past what a code can tell.
    choices = [stem + key for key in make_keys(chance, chance.choice([1, 20, 200]))]
    arriving = [(origin, chance.choice(choices), b"") for origin in range(-10, 40 if seed % 5 == 0 else 400)]
    files = chance.randrange(1, 12)
    runs = [
        run
        for file in range(files)
        for run in spill(tmp_path / str(file), [arriving[file::files]], repeats=True).runs
    ]
    source = MergedRuns(whole(runs), chance.choice([1, 300, 2**20]), repeats=True)
    found = [window.key(pair) for window in source.windows() for pair in range(window.count)]
    assert found == sorted(key for _, key, _ in arriving)

    groups, expected = defaultdict(set), defaultdict(set)
    for origin, group, _ in gather_claims(source.windows(), tmp_path / "claims").file.open().tolist():
        groups[group].add(origin)
    for origin, key, _ in arriving:
        expected[key].add(origin)
    assert sorted(map(sorted, groups.values())) == sorted(sorted(s) for s in expected.values() if len(s) > 1)


def test_no_block_holds_the_pairs_of_two_partitions(tmp_path):
    arriving = [(n, b"t%d%08d" % (n % 7, n), b"v") for n in range(1000)]
    [run] = spill(tmp_path / "run", [arriving], table_bytes=2).runs
    blocks = list(RunReader().find_blocks(run, *EVERYTHING))
    assert {(block.first[:2], block.last[:2]) for block in blocks} == {(b"t%d" % n,) * 2 for n in range(7)}


def test_large_blocks_are_merged_in_smaller_groups(tmp_path):
    [run] = spill(tmp_path / "run", [[(0, b"ta", b"v"), (1, b"tz", b"v")]]).runs
    small, large = (run.model_copy(update={"size": size, "blocks": 1}) for size in (2**10, 2**30))
    assert not plan_merges([small] * MAX_FAN_IN, []) and not plan_merges([large] * LEAST_FAN_IN, [])
    assert [len(keys.runs) for _, keys in plan_merges([large] * 3 * LEAST_FAN_IN, [])] == [LEAST_FAN_IN] * 3
