"""What the codec needs from the job around it."""

from collections.abc import Callable
from typing import Protocol

from importer.errors import BadValueError
from importer.formats.batch import Batch
from importer.physical.codec.weights import Weights
from importer.target.session import Session
from importer.values.rules import CastRules

# Is told of a bad row of the batch. If it returns, the row is left out and the others go on.
Reject = Callable[[int, BadValueError], None]


def refuse(_row: int, error: BadValueError) -> None:
    raise error


class Surroundings(Protocol):
    def connect(self, batch: Batch | None = None) -> Session: ...

    def rules(self, batch: Batch) -> CastRules: ...

    def sort_key(self, collation: str, text: bytes) -> bytes: ...

    def weights(self, collation: str) -> Weights: ...
