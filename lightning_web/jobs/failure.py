"""Why a job failed, in the form in which it is stored and shown."""

from dataclasses import dataclass
from typing import Self

from importer.errors import ImporterError
from lightning_web.logs import printable

CRASH = "Crash"
MAX_MESSAGE_CHARS = 20_000


def storable(text: str) -> str:
    """Text that every database accepts: bounded, with no NUL and no lone surrogate."""
    return "\n".join(map(printable, text[:MAX_MESSAGE_CHARS].split("\n")))


@dataclass(frozen=True)
class Failure:
    kind: str  # The name of a class in importer.errors, or CRASH for a fault of our own.
    place: str
    problem: str
    fix: str

    @classmethod
    def from_error(cls, error: BaseException) -> Self:
        if isinstance(error, ImporterError):
            place = storable(str(error.at or ""))
            return cls(type(error).__name__, place, storable(error.problem), storable(error.fix))
        # An unforeseen exception's text may hold anything, so it goes only to the log.
        problem = f"Lightning Web hit an internal error ({type(error).__name__})."
        return cls(CRASH, "", problem, "The log has the details; please report them. The job can be resumed.")

    @property
    def headline(self) -> str:
        return f"{self.place}: {self.problem}" if self.place else self.problem

    @property
    def message(self) -> str:
        return f"{self.headline} {self.fix}".rstrip()

    def __str__(self) -> str:
        return self.message
