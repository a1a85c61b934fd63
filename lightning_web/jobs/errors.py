"""Refusals by the services. Like the core's errors, they say what is wrong and how to fix it."""

from importer.errors import ImporterError


class NotAllowedError(ImporterError):
    """The request reaches beyond what an administrator permitted."""


class StateError(ImporterError):
    """The action does not apply to the job as it stands."""


class TooLargeError(ImporterError):
    """The request is past a stated limit on size."""


class BusyError(ImporterError):
    """The request is past a stated limit on rate, and may be repeated later."""
