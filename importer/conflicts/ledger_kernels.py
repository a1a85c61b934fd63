"""From sorted keys to the rows that share them, and from those to who loses.

A claim is one row's part in a shared key: (origin, group, key number), where a group is one value of one key.
A verdict is (the loser's origin, the winner's origin, key number).
The rows that a table had before the import have negative origins.
"""

from importer.kernels.jit import Bytes, WordGrid, Words, kernel
from importer.kernels.raw import load8, load64
from importer.kernels.spans import span_start
from importer.physical.engine.pair_kernels import compare_keys

NOBODY = 2**63 - 1


@kernel
def find_claims(
    data: Bytes, starts: Words, keys: Words, before: int, unclaimed: int, groups: int, out: WordGrid
) -> tuple[int, int, int]:
    """`before` is the key before these, and `unclaimed` its origin, or NOBODY if it has its claim already.

    Numbers the groups on from `groups`. Returns the number of claims, and the next `groups` and `unclaimed`.
    """
    claims = 0
    for pair, key in enumerate(keys):
        origin = load64(data, starts[pair])
        if compare_keys(data, before, key, 0):
            before, unclaimed = key, origin
            continue
        groups += unclaimed != NOBODY
        for claimant in (unclaimed, origin):
            if claimant != NOBODY:
                out[claims, 0], out[claims, 1] = claimant, groups - 1
                out[claims, 2] = load8(data, span_start(key))
                claims += 1
        unclaimed = NOBODY
    return claims, groups, unclaimed


@kernel
def replay(claims: WordGrid, holders: Words, replaces: bool, out: WordGrid) -> int:
    """Each row loses to the earliest holder of any of its groups. Returns the number of verdicts.

    Under `ignore` the rows come in source order, and only survivors hold their groups. Under `replace` they
    come in reverse, and every source row does, since even one that is replaced in turn has done its harm.
    """
    verdicts = first = 0
    for end in range(1, len(claims) + 1):
        origin = claims[first, 0]
        if end < len(claims) and claims[end, 0] == origin:
            continue
        winner, key = NOBODY, 0
        for claim in range(first, end):
            holder = holders[claims[claim, 1]]
            if holder < winner or (holder == winner and claims[claim, 2] < key):
                winner, key = holder, claims[claim, 2]
        loses = winner != NOBODY and (replaces or origin >= 0)
        if loses:
            out[verdicts, 0], out[verdicts, 1], out[verdicts, 2] = origin, winner, key
            verdicts += 1
        if origin >= 0 if replaces else not loses:
            for claim in range(first, end):
                holders[claims[claim, 1]] = origin
        first = end
    return verdicts
