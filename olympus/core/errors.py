"""Errors whose message is written for the user."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class OlympusError(Exception):
    """Something that was asked for could not be done."""

    exit_code = 1


class UsageError(OlympusError):
    """Bad usage or configuration, found before any model call."""

    exit_code = 2


class LoginNeeded(UsageError):
    """A harness or a gateway has no credentials that it accepts."""


class Conflict(OlympusError):
    """Two changes touch the same place, so nothing was written."""

    def __init__(self, what: str, paths: Iterable[str] = ()) -> None:
        names = ", ".join(sorted(paths))
        super().__init__(f"{what}: {names}" if names else what)


class HostLost(OlympusError):
    """A remote host is out of reach, so what became of the work on it is not known."""


class ConnectionCut(HostLost):
    """The connection dropped under one step. The next step connects again."""


def leaves(error: BaseException) -> list[BaseException]:
    """Returns the errors that task groups have wrapped."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in leaves(inner)]
    return [error]


@contextmanager
def ungrouped() -> Iterator[None]:
    """Lets a caller catch an error by its own type, whichever task it came from."""
    try:
        yield
    except ExceptionGroup as group:
        raise leaves(group)[0] from None
