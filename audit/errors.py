"""Failures that are the input's fault. Any other exception is a bug of ours."""

from audit.evidence.location import Location


class AuditError(Exception):
    """The request cannot be carried out. The message says why, and what to do instead."""


class UnreadableError(AuditError):
    """A file is missing, cut off or malformed."""

    def __init__(self, location: Location, reason: str) -> None:
        super().__init__(location, reason)
        self.location = location
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.location}: {self.reason}"
