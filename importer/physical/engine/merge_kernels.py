"""A merge of sorted layers by a tree of losers, with offset-value codes.

Keys share long prefixes, so each is known by its code against a smaller key, the last one to beat it:

| 15 bits: how early the first group of six bytes lies in which the two differ | 48 bits: that group |

Against one and the same key, the smaller code belongs to the smaller key. Only equal codes need the keys.
"""

from importer.kernels.jit import Bytes, WordGrid, inline, kernel
from importer.kernels.raw import divide, is_below, leading_zeros, shift_right
from importer.kernels.spans import copy_padded, span_length
from importer.physical.engine.pair_kernels import key_word, read_pair

# What `layers` holds for each. The caller sets the first three: its pairs in `data`, and their origins' size.
AT, END, ORIGIN, KEY, NEXT = range(5)
LAYER_WORDS = 5
# What `tree` holds for each node. Node 1 is the root, and the leaves start at the number of layers.
_LOSER_CODE, _LOSER, _WINNER_CODE, _WINNER = range(4)
NODE_WORDS = 4

NOTHING, WIRE, WHOLE = range(3)  # What is copied of each pair.
FULL, DRAINED, DONE, CLASH = range(4)  # Why the merge stopped.

_GROUP_BYTES = 6
_LAST_GROUP = 2**15 - 3  # It stands for all the rest of a key.
_EQUAL, _ENDED = 0, 2**63 - 1


@kernel
def merge_layers(
    data: Bytes, layers: WordGrid, tree: WordGrid, repeats: bool, copies: int, out: Bytes, to: int, stop: int
) -> tuple[int, int, int, int, int]:
    """Take the pairs of all layers in order, into out[to:stop]. `tree` has two nodes for each layer.

    Returns why it stopped, the end of the output, the number of pairs taken, and two layers: those that
    CLASH, or twice the one whose pair did not fit, or that is DRAINED and may be given more.
    """
    width, count = len(layers), 0
    for layer in range(width):
        code = _code_at(data, layers[layer, KEY], 0) if _read_head(data, layers, layer) else _ENDED
        tree[width + layer, _WINNER_CODE], tree[width + layer, _WINNER] = code, layer
    for node in range(width - 1, 0, -1):
        tree[node, _LOSER_CODE] = tree[2 * node + 1, _WINNER_CODE]
        tree[node, _LOSER] = tree[2 * node + 1, _WINNER]
        code, layer = _play(data, layers, tree, node, tree[2 * node, _WINNER_CODE], tree[2 * node, _WINNER])
        if tree[node, _LOSER_CODE] == _EQUAL and not repeats:
            return CLASH, to, count, layer, tree[node, _LOSER]
        tree[node, _WINNER_CODE], tree[node, _WINNER] = code, layer
    if tree[1, _WINNER_CODE] == _ENDED:
        return DONE, to, count, 0, 0

    layer = tree[1, _WINNER]
    while True:
        at, end, taken = layers[layer, AT], layers[layer, NEXT], layers[layer, KEY]
        if copies != NOTHING:
            at += layers[layer, ORIGIN] if copies == WIRE else 0
            if to + end - at > stop:
                return FULL, to, count, layer, layer
            to = copy_padded(out, to, data, at, end - at)
        layers[layer, AT], count = end, count + 1
        if not _read_head(data, layers, layer):
            return DRAINED, to, count, layer, layer
        node = (width + layer) >> 1
        code = _compare(data, taken, layers[layer, KEY], 0)[1] if node else _EQUAL
        while node:
            code, layer = _play(data, layers, tree, node, code, layer)
            if tree[node, _LOSER_CODE] == _EQUAL and not repeats:
                return CLASH, to, count, layer, tree[node, _LOSER]
            node >>= 1


@inline
def _read_head(data: Bytes, layers: WordGrid, layer: int) -> bool:
    if layers[layer, AT] >= layers[layer, END]:
        return False
    layers[layer, KEY], layers[layer, NEXT] = read_pair(data, layers[layer, AT] + layers[layer, ORIGIN])
    return True


@inline
def _play(data: Bytes, layers: WordGrid, tree: WordGrid, node: int, code: int, layer: int) -> tuple[int, int]:
    """A layer meets the one that waits at a node. The loser stays there, and the winner is returned."""
    rival_code, rival = tree[node, _LOSER_CODE], tree[node, _LOSER]
    loses, loser_code = (rival_code - code) >> 63, max(code, rival_code)
    if rival_code == code and _EQUAL < code < _ENDED:
        depth = _GROUP_BYTES * (_LAST_GROUP + 1 - (code >> 48))
        loses, loser_code = _compare(data, layers[layer, KEY], layers[rival, KEY], depth)
    swap = (layer ^ rival) & loses  # Without a branch, as the outcome cannot be predicted.
    tree[node, _LOSER_CODE], tree[node, _LOSER] = loser_code, rival ^ swap
    return min(code, rival_code), layer ^ swap


@inline
def _compare(data: Bytes, left: int, right: int, depth: int) -> tuple[int, int]:
    """Of keys that agree up to `depth`: -1 if the left is greater, else 0; and the greater one's code."""
    while depth < span_length(left) or depth < span_length(right):
        left_word, right_word = key_word(data, left, depth), key_word(data, right, depth)
        if left_word != right_word:
            group = divide(depth + (leading_zeros(left_word ^ right_word) >> 3), _GROUP_BYTES)
            is_greater = is_below(right_word, left_word)
            code = _code_at(data, left if is_greater else right, min(group, _LAST_GROUP))
            return (-1 if is_greater else 0), code
        depth += 8
    return 0, _EQUAL


@inline
def _code_at(data: Bytes, key: int, group: int) -> int:
    return (_LAST_GROUP + 1 - group) << 48 | shift_right(key_word(data, key, _GROUP_BYTES * group), 16)
