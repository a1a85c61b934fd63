"""What the target has computed for a batch. PyMySQL would spend more on each row than all else does."""

import numpy as np

from importer.kernels.buffers import Arena
from importer.physical.codec.answer_kernels import NO_VALUE, place_values, take_packets
from importer.target.session import Session

Texts = list[bytes | None]  # One output's value for each row, as the server spells it. None is NULL.


class Answers:
    def __init__(self, outputs: int, rows: int) -> None:
        self._arena = Arena()
        self._spans = np.full((outputs, rows), NO_VALUE, np.int64)

    def fetch(self, session: Session, select: str) -> int:
        """It selects a row's number and then the outputs. Returns the number of rows."""
        start = self._arena.used
        session.stream(select, self)
        return place_values(self._arena.data, start, self._arena.used, self._spans)

    def take_row(self, row: bytes) -> None:
        self._arena.append(row)

    def take_packets(self, packets: bytes) -> tuple[int, int]:
        out = self._arena.reserve(len(packets))
        size, count, self._arena.used = take_packets(np.frombuffer(packets, np.uint8), out, self._arena.used)
        return size, count

    def texts(self, output: int) -> Texts:
        """None too for a row that was not asked for, or refused."""
        spans = self._spans[output]
        texts: Texts = [*self._arena.read_all(spans)]
        for row in np.flatnonzero(spans == NO_VALUE).tolist():
            texts[row] = None
        return texts
