"""A collation's weights, learnt from the target one character at a time as the data brings them up."""

import mmap
import sys
from collections.abc import Callable, Sequence

import numpy as np

from importer.errors import UnsupportedError
from importer.kernels.jit import Bytes, Words
from importer.physical.codec.text_kernels import ENTRY_BYTES, REPLACEMENT, weigh

SortKeys = Callable[[str, Sequence[bytes]], list[bytes]]

MAX_UNKNOWN = 2**16  # Occurrences noted in one pass.
_FATAL = ("utf8mb4_0900_ai_ci", 0x2CEA1)  # TiDB drops the connection that weighs this character.


class Weights:
    """Shared by threads: an entry is marked as known only once it is whole."""

    def __init__(self, collation: str, ask: SortKeys) -> None:
        self._collation, self._ask = collation, ask
        probes = [b"a", b" a", f"a{chr(REPLACEMENT)}b".encode()]
        letter, spaced, interrupted = ask(collation, probes)
        self._stop = REPLACEMENT if interrupted == letter else -1
        sparse = mmap.mmap(-1, (sys.maxunicode + 1) * ENTRY_BYTES)  # Only the pages in use take memory.
        self._entries = np.frombuffer(sparse, np.uint8).reshape(-1, ENTRY_BYTES)
        self._enter(ord(" "), spaced.removesuffix(letter))
        self._learn(range(ord("!"), 0x7F))

    def weigh(self, data: Bytes, used: int, spans: Words, kinds: Bytes, out: Words) -> int:
        unknown = np.empty(MAX_UNKNOWN, np.int64)
        while True:
            end, unknowns = weigh(data, used, spans, kinds, self._entries.ravel(), self._stop, unknown, out)
            if not unknowns:
                return end
            self._learn(np.unique(unknown[:unknowns]).tolist())

    def _learn(self, characters: Sequence[int]) -> None:
        if self._collation == _FATAL[0] and _FATAL[1] in characters:
            raise UnsupportedError(
                f"TiDB cannot index the character U+{_FATAL[1]:X} under {self._collation}.",
                fix="Remove it from the source, or give the column another collation.",
            )
        keys = self._ask(self._collation, [chr(character).encode() for character in characters])
        for character, key in zip(characters, keys, strict=True):
            self._enter(character, key)

    def _enter(self, character: int, key: bytes) -> None:
        self._entries[character, : len(key)] = np.frombuffer(key, np.uint8)
        self._entries[character, -1] = len(key) + 1
