"""What the gates said, whichever event carries it."""

from typing import Literal, NamedTuple

from olympus.core import events as ev
from olympus.core.records import Denial


class Ruling(NamedTuple):
    verdict: Literal["admitted", "verified", "denied"]
    denial: Denial | None = None


def rulings(event: ev.Event) -> list[Ruling]:
    match event:
        case ev.Admitted():
            return [Ruling("admitted")]
        case ev.Verified():
            return [Ruling("verified")]
        case ev.Denied() | ev.Unverified():
            return [Ruling("denied", denial) for denial in event.denials]
        case ev.TaskEnded() | ev.RunEnded() if event.denial:
            return [Ruling("denied", event.denial)]
    return []
