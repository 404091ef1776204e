"""The few capabilities that one request needs, within a byte budget, with a reason for each that is left out."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from olympus.core.errors import UsageError
from olympus.core.goal import Goal
from olympus.core.permissions import Permissions
from olympus.core.text import listing
from olympus.views.capabilities import Capability

Cues = Mapping[str, Mapping[str, Sequence[str]]]

REASONS = ("beyond_context_budget", "not_granted_by_authority", "not_relevant_to_request", "outranked_by_shortlist")
SHORTLIST = 6
_CERTAIN = 100
_NEXT = {
    "roles": "olympus prompt {}",
    "gates": "olympus capabilities inspect {} --section gates",
    "templates": 'olympus run "/{} ..."',
    "harnesses": 'olympus run --harness {} "..."',
}


def project(
    goal: Goal, offered: Sequence[Capability], cues: Cues, grant: Permissions, budget: int, expand: Collection[str] = ()
) -> dict[str, Any]:
    """Selects the capabilities that a request needs. `budget` bounds the JSON of the `capabilities` list."""
    words = set(re.findall(r"\w+", goal.text.casefold()))
    relevant = [(each, entry) for each in offered if (entry := _entry(each, goal, words, cues))["score"]]
    relevant.sort(key=lambda pair: -pair[1]["score"])
    left_out = [(entry, "not_granted_by_authority") for each, entry in relevant if not _is_granted(each, goal, grant)]
    granted: list[dict[str, Any]] = [
        entry | ({"detail": each.detail} if each.id in expand else {})
        for each, entry in relevant
        if _is_granted(each, goal, grant)
    ]
    kept = granted[:SHORTLIST]
    left_out += [(entry, "outranked_by_shortlist") for entry in granted[SHORTLIST:]]
    if absent := sorted(set(expand) - {entry["id"] for entry in kept}):
        shortlist = listing(entry["id"] for entry in kept)
        raise UsageError(f"{listing(absent)} is not in this projection, so it cannot be expanded. It has: {shortlist}.")
    wanted = _size(kept)
    while _size(kept) > budget:
        kept.remove(dropped := min(reversed(kept), key=lambda entry: "detail" in entry))
        left_out.append((dropped, "beyond_context_budget"))
    counts = Counter(reason for _, reason in left_out) + Counter(not_relevant_to_request=len(offered) - len(relevant))
    return {
        "authority_digest": grant.digest,
        "budget": {"limit": budget, "wanted": wanted, "used": _size(kept), "summary_only": bool(wanted and not kept)},
        "capabilities": kept,
        "excluded": [{"section": entry["section"], "id": entry["id"], "reason": reason} for entry, reason in left_out],
        "excluded_counts": {reason: counts[reason] for reason in REASONS},
    }


def _entry(each: Capability, goal: Goal, words: set[str], cues: Cues) -> dict[str, Any]:
    own = cues.get(each.section, {}).get(each.id, ())
    matched = sorted(w for w in words if w == each.id or any(w.startswith(c) if len(c) > 3 else w == c for c in own))
    score, why = len(matched) + 2 * (each.id in words), listing(matched, 5)
    if ("maintain" if goal.maintenance else "lead") in each.detail.get("duties", ()):
        score, why = _CERTAIN, "leads this run"
    elif each.key == ("templates", goal.template):
        score, why = _CERTAIN, "the request's template"
    place = {"section": each.section, "id": each.id, "summary": each.summary}
    return place | {"next": _NEXT[each.section].format(each.id), "why": why, "score": score}


def _is_granted(each: Capability, goal: Goal, grant: Permissions) -> bool:
    if each.section != "roles":
        return True
    if each.id not in grant.access or ("maintain" in each.detail["duties"]) != goal.maintenance:
        return False
    return not (grant.access[each.id] == "write" and goal.template in grant.read_only_templates)


def _size(entries: list[dict[str, Any]]) -> int:
    return len(json.dumps(entries)) if entries else 0
