"""Expected failures. Each says where, what and how to fix it; any other exception is our own bug."""

from pathlib import Path
from typing import NamedTuple


class Place(NamedTuple):
    """A position in the source. Lines and fields count from 1."""

    file: str
    line: int | None = None
    field: int | None = None
    column: str | None = None
    unit: str = "line"  # Parquet files and sheets have rows instead.

    def __str__(self) -> str:
        row = self.file if self.line is None else f"{self.file}, {self.unit} {self.line}"
        if self.field is not None:
            return f"{row}, column {self.field}" + (f" ({self.column})" if self.column else "")
        return f"{row}, column {self.column}" if self.column else row


class ImporterError(Exception):
    """Reads as "<at>: <problem> <fix>". `problem` and `fix` are whole sentences."""

    def __init__(self, problem: str, *, at: Place | str | None = None, fix: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.at = at
        self.fix = fix

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle would call `__init__`, whose arguments differ from class to class."""
        return Exception.__new__, (type(self), *self.args), vars(self)

    @property
    def headline(self) -> str:
        return f"{self.at}: {self.problem}" if self.at else self.problem

    def __str__(self) -> str:
        return f"{self.headline} {self.fix}".rstrip()


class SettingsError(ImporterError):
    """A setting is unknown, malformed or at odds with another."""


class UnsupportedError(ImporterError):
    """The job needs a feature that this version lacks."""


class SourceError(ImporterError):
    """A source file is missing, damaged, unroutable or not in the stated format."""


class BadValueError(ImporterError):
    """A value does not fit its column."""


class DuplicateKeyError(ImporterError):
    """Two rows share a unique key."""


class TargetError(ImporterError):
    """The database or the cluster is unreachable, refuses a request or is not fit for the import."""


class ScratchError(ImporterError):
    """A scratch file cannot be written, or no longer holds what was written."""

    @staticmethod
    def from_os_error(error: OSError, path: Path) -> "ScratchError":
        kind = ScratchLostError if isinstance(error, FileNotFoundError) else ScratchError
        fix = "Free some space there and resume, or point tikv-importer.sorted-kv-dir at a writable disk."
        return kind(f"The scratch file cannot be used: {error.strerror}.", at=str(path), fix=fix)


class ScratchLostError(ScratchError):
    """A scratch file is gone or damaged, and has to be made again from the source."""


class VerificationError(ImporterError):
    """The target does not hold what was sent."""
