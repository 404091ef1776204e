"""A trace as plain values, whether it comes from the journal or from a file."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

Attributes = dict[str, str | int | float | bool]


class Mark(NamedTuple):
    """A span event."""

    at: float
    name: str
    attributes: Attributes


@dataclass(slots=True)
class Span:
    """One timed step of a run."""

    id: int
    parent: int | None
    name: str
    start: float
    end: float
    attributes: Attributes
    error: str | None = None
    links: list[tuple[int, str]] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    @property
    def operation(self) -> str:
        return self.name.partition(" ")[0]

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def task(self) -> str:
        return self.text("gen_ai.agent.id")

    @property
    def role(self) -> str:
        return self.text("gen_ai.agent.name")

    @property
    def tokens(self) -> int:
        return int(self.number("gen_ai.usage.input_tokens") + self.number("gen_ai.usage.output_tokens"))

    def text(self, key: str) -> str:
        return str(self.attributes.get(key, ""))

    def number(self, key: str) -> float:
        value = self.attributes.get(key, 0)
        return 0 if isinstance(value, str) or not math.isfinite(value) else value


@dataclass
class Trace:
    """All spans of one run."""

    id: int
    root: Span
    spans: list[Span]
    """The root among them."""

    @property
    def steps(self) -> list[Span]:
        """Kael's turns, the tasks and the checks, in the order that they began."""
        return sorted((span for span in self.spans if span.parent == self.root.id), key=lambda span: span.start)


def critical_path(trace: Trace) -> list[Span]:
    """Returns the steps that decided the run's length.

    It goes back from the end, each time to the step that ended last before this one began.

    Checks of the starting tree are left out, since they run beside the models.
    """
    path: list[Span] = []
    for span in sorted(trace.steps, key=lambda span: span.end, reverse=True):
        if not span.attributes.get("olympus.check.baseline") and (not path or span.end <= path[-1].start):
            path.append(span)
    return path[::-1]


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1000
