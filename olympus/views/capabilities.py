"""What this install declares, from the data that the runtime uses, and apart from it what runs have shown."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any, get_args

from olympus.core import events as ev
from olympus.core.config import Config
from olympus.core.definitions import Definitions
from olympus.core.records import Rule
from olympus.core.text import one_line
from olympus.gates.role_purity import capabilities
from olympus.views.gate_results import gate_results

SECTIONS = ("roles", "gates", "templates", "harnesses")
TELLING = (
    ev.RunStarted,
    ev.SessionOpened,
    ev.TurnEnded,
    ev.Verified,
    ev.Denied,
    ev.Unverified,
    ev.TaskEnded,
    ev.RunEnded,
)
"""The events that `observe` reads."""
CLAIMS = {
    "used": "runs in which it had a session, was the goal's template or, for a gate, denied something",
    "answered": "those of them in which a model answered for it",
    "verified": "those of them whose result passed the completion gate",
}


@dataclass(frozen=True)
class Capability:
    """One role, gate, template or harness."""

    section: str
    id: str
    summary: str
    detail: dict[str, Any]

    @property
    def key(self) -> tuple[str, str]:
        return self.section, self.id


def declared(config: Config, definitions: Definitions) -> list[Capability]:
    return sorted(_declared(config, definitions), key=lambda each: (SECTIONS.index(each.section), each.id))


def _declared(config: Config, definitions: Definitions) -> Iterator[Capability]:
    policy = definitions.policy
    for role in definitions.roles.values():
        gate = policy.specialists.get(role.id)
        detail = role.model_dump(exclude={"id", "job"}) | {"can": sorted(capabilities(role))}
        yield Capability("roles", role.id, role.job, detail | (gate.model_dump() if gate else {}))
    limits, bounds = config.limits.model_dump(), policy.bounds.model_dump()
    figures = limits | bounds | config.authority.model_dump() | policy.paths.model_dump()
    figures["consultations"] = {name: rule.consultations for name, rule in policy.specialists.items()}
    figures["bases"] = {name: rule.bases for name, rule in policy.specialists.items()}
    figures["access"] = {role.id: role.access for role in definitions.roles.values()}
    # `decision` is the label of a reply that does not parse, and no gate.
    for rule in (rule for rule in get_args(Rule) if rule != "decision"):
        summary = str(import_module(f"olympus.gates.{rule}").__doc__).partition("\n")[0]
        yield Capability("gates", rule, summary, {name: figures[name] for name in _FIGURES.get(rule, ())})
    for template in definitions.templates.values():
        summary = one_line(template.prompt).partition(". ")[0]
        yield Capability("templates", template.id, summary, template.model_dump(exclude={"id"}))
    for manifest in definitions.harnesses.values():
        yield Capability("harnesses", manifest.id, manifest.title, manifest.model_dump(exclude={"id", "title"}))


_FIGURES = {
    "routing": ("bases",),
    "consultation_limit": ("consultations", "corrective_retries"),
    "no_progress": ("idle_rounds",),
    "loop": ("repeated_calls", "idle_timeout", "task_timeout"),
    "role_purity": ("access",),
    "scope": ("jobs", "lock_files"),
    "protected": ("protected", "unprotected", "deny"),
    "approval": ("vendored", "ask"),
    "quota": ("tokens", "cost_usd", "spawns", "timeout", "per_provider"),
    "completion": ("tests", "check_timeout"),
}


def observe(runs: Iterable[Iterable[ev.Event]]) -> dict[tuple[str, str], Counter[str]]:
    """Counts, for each capability's key, in how many runs each of CLAIMS held."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for events in runs:
        used: set[tuple[str, str]] = set()
        answered: set[tuple[str, str]] = set()
        sessions: dict[str | None, set[tuple[str, str]]] = {}
        template, verified = set(), False
        for event in events:
            used |= {("gates", result.denial.rule) for result in gate_results(event) if result.denial}
            match event:
                case ev.RunStarted() if event.settings.goal.template:
                    template = {("templates", event.settings.goal.template)}
                case ev.SessionOpened():
                    sessions[event.task] = {("roles", event.role or ""), ("harnesses", event.route.harness), *template}
                    used |= sessions[event.task]
                case ev.TurnEnded(error=None):
                    answered |= sessions[event.task]
                case ev.Verified():
                    verified = True
        for key in used:
            counts[key].update(
                used=1, answered=int(key in answered), verified=int(verified and (key in answered or key[0] == "gates"))
            )
    return counts
