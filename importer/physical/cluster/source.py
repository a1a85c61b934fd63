"""What the cluster client needs from its caller."""

from collections.abc import Iterator
from typing import Protocol


class PairSource(Protocol):
    """Pairs in strictly ascending order of their raw keys. `start` is inclusive and `end` exclusive.

    A range may be read any number of times, and must give the same pairs each time.
    """

    def bounds(self, start: bytes, end: bytes) -> tuple[bytes, bytes] | None:
        """The first and the last key in the range, or None if it is empty."""

    def read(self, start: bytes, end: bytes) -> Iterator[memoryview]:
        """Whole pairs in the wire form of `WriteBatch.pairs`, up to about 1 MiB at a time.

        A piece is valid only until the next one is asked for.
        """


class Check(Protocol):
    def __call__(self, *, fresh: bool = False) -> None:
        """Raise if the work must stop. Unless `fresh`, the answer may be a little old."""


def never_stop(*, fresh: bool = False) -> None:
    """The check of work that nobody can interrupt."""
