"""What a follow-up takes over from the run before it, and when an inherited check stops binding."""

from olympus.core.records import Check, EarlierGoal, EarlierWriter
from olympus.core.state import State
from olympus.core.text import clip
from olympus.gates import review
from olympus.gates.evidence import Comparison

_MOST_GOALS, _GOAL_LIMIT, _MOST_CHECKS = 5, 8_000, 20


def earlier_goal(state: State) -> EarlierGoal:
    """Returns what the next run is told of this one. A session that this run did not use is handed on."""
    before, kael = state.settings.earlier, state.kael.opened
    goals = [*(before.goals if before else ()), clip(state.settings.goal.text, _GOAL_LIMIT)]
    writers = [
        EarlierWriter(
            session=task.opened.session, route=task.opened.route, role=task.spec.role, copy_name=start.copy_name
        )
        for task in state.tasks.values()
        if task.merged and task.opened and (start := task.start)
    ]
    return EarlierGoal(
        run=state.id,
        status=state.ending.status if state.ending else "unfinished",
        summary=state.ending.summary if state.ending else "",
        delivered=bool(state.delivery.done) or _was_judged(state),
        branch=next((done.branch for done in state.delivery.done if done.branch), None),
        session=kael.session if kael else before.session if before else None,
        route=kael.route if kael else before.route if before else None,
        # The first goal says what the whole is for.
        goals=(goals[0], *goals[1:][1 - _MOST_GOALS :]),
        writer=writers[-1] if writers else before.writer if before else None,
    )


def inherited_checks(state: State) -> list[Check]:
    """Returns the checks that go on binding: all that the delivered change passed, or without one the user's own."""
    if state.delivery.done or _was_judged(state):
        passed = (
            c for c in state.checks if Comparison(state, c, state.candidate).standing in ("passes", "old failures")
        )
        kept = [check for check in passed if check.by not in ("config", "project")]
    else:
        kept = [c for c in state.settings.checks if c.inherited or (c.by == "user" and not state.delivery.undone)]
    named = [c.model_copy(update={"by": "user" if c.by == "user" else "earlier", "inherited": True}) for c in kept]
    return [c for c in named if c.by == "user"] + [c for c in named if c.by != "user"][-_MOST_CHECKS:]


def is_retired(state: State, check: Check) -> bool:
    """Whether the reviewer has found that the new goal contradicts an inherited check."""
    return check.inherited and any(check.command in each.withdrawn for each in state.verification.reviews)


def is_excused(state: State, found: Comparison) -> bool:
    """Whether an inherited check that fails is no obstacle, or none until the reviewer has seen it."""
    undecided = state.settings.config.review and not review.latest(state, found.tree)
    stale = found.check.by == "earlier" and found.standing == "failed before"
    return found.check.inherited and (undecided or stale or is_retired(state, found.check))


def _was_judged(state: State) -> bool:
    return bool(state.settings.verify) and state.finished
