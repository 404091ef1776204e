"""What a worker may say at the end of a task. All of it is a claim, never a fact."""

import re
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from olympus.core.decision import ShellCommand
from olympus.core.schema import AnyCase, Spoken

ReportStatus = Literal["done", "failed", "blocked", "evidence_request", "need_authority"]
Prose = str | tuple[object, ...] | dict[str, object]
# Small models leave out the brackets around a list of one.
OneOrMore = BeforeValidator(lambda value: (value,) if isinstance(value, dict) else value)


def _first_number(value: object) -> object:
    """Reads a line that is given as text, such as "12-15"."""
    return next(map(int, re.findall(r"\d{1,9}", value)), None) if isinstance(value, str) else value


class _Claim(Spoken):
    """A part of a report, in which unknown keys are ignored."""

    model_config = ConfigDict(extra="ignore")


class Evidence(_Claim):
    """One fact that a worker claims, and its source."""

    source: Annotated[Literal["tool", "primary", "secondary", "inference", "user"], AnyCase] = "inference"
    claim: str
    ref: str | None = None


class WorkerRequest(_Claim):
    """A fact or an authority that a worker asks for."""

    role: str | None = None
    question: str = ""
    paths: tuple[str, ...] = ()


class Finding(_Claim):
    """A fault that a worker found in the change."""

    severity: Annotated[Literal["blocking", "material", "minor"], AnyCase]
    text: str
    path: str | None = None
    line: Annotated[int | None, BeforeValidator(_first_number)] = None
    reproduction: Annotated[ShellCommand | None, BeforeValidator(lambda text: text or None)] = None
    """A shell command that fails while the fault is there."""
    repeats: str | None = None
    """The id of the earlier finding that this one restates."""

    @property
    def place(self) -> str:
        return ":".join(map(str, filter(None, [self.path, self.path and self.line])))


class Details(_Claim):
    """A specialist's result: a plan, a diagnosis or a proposal. Other keys are passed on unchanged."""

    model_config = ConfigDict(extra="allow")

    steps: Prose = ()
    cause: Prose | None = None
    confidence: Annotated[Literal["confirmed", "high", "moderate", "medium", "low"], AnyCase] | float | None = None
    fix_direction: Prose | None = None
    proposal: Prose | None = None
    validation: Prose | None = None


class Report(_Claim):
    """The JSON object that ends a worker's reply."""

    telling_keys: ClassVar = frozenset({"status", "summary"})

    status: Annotated[ReportStatus, AnyCase]
    summary: str
    subject: str | None = None
    """For the commit, where the change is delivered as one."""
    evidence: Annotated[tuple[Evidence, ...], OneOrMore] = ()
    request: WorkerRequest | None = None
    findings: Annotated[tuple[Finding, ...], OneOrMore] = ()
    verdict: Annotated[str, AnyCase] | None = None
    withdraw: tuple[str, ...] = ()
    """The ids of earlier findings whose reproductions were wrong."""
    prefer: Annotated[str, AnyCase] | None = None
    """The attempt that a reviewer would rather have than the one that she judged."""
    details: Details = Field(default_factory=Details)

    @property
    def objections(self) -> tuple[Finding, ...]:
        """What stands in the way of delivery. A rejecting verdict counts even without a finding."""
        serious = tuple(finding for finding in self.findings if finding.severity != "minor")
        rejects = self.verdict in ("reject", "changes_requested")
        return serious or ((Finding(severity="blocking", text=self.summary),) if rejects else ())

    def as_text(self) -> str:
        return self.model_dump_json(exclude_defaults=True)
