"""What the gates said, whichever event carries it."""

from typing import Literal, NamedTuple

from olympus.core import events as ev
from olympus.core.records import Denial


class GateResult(NamedTuple):
    """One thing that a gate said."""

    verdict: Literal["admitted", "verified", "denied"]
    denial: Denial | None = None


def gate_results(event: ev.Event) -> list[GateResult]:
    match event:
        case ev.Admitted():
            return [GateResult("admitted")]
        case ev.Verified():
            return [GateResult("verified")]
        case ev.Denied() | ev.Unverified():
            return [GateResult("denied", denial) for denial in event.denials]
        case ev.TaskEnded() | ev.RunEnded() if event.denial:
            return [GateResult("denied", event.denial)]
    return []
