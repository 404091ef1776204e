"""What the reviewer is shown, and how her findings are told to others."""

from collections.abc import Iterable, Mapping

from olympus.core import events as ev
from olympus.core.records import Check, JudgedFinding, Review
from olympus.core.state import State
from olympus.gates import completion, review
from olympus.gates.observations import observe
from olympus.prompts.blocks import DIFF_LIMIT, OUTPUT_LIMIT, bullets, check_result, data, join

_RETIRING = (
    "These checks are from earlier goals, and block the change even if you approve it. If the new goal contradicts one,"
    ' retire it by adding `"withdraw": ["<its command>"]` to your report. Otherwise the change has broken earlier work.'
)


def material(state: State, tree: str, old: str, diff: str) -> str:
    """Returns the change from `old` to `tree`, and all that is known of it."""
    if not diff:
        return "This run has changed no file, and the user has no uncommitted edits."
    whose = "the change" if state.is_change(tree) else "the user's uncommitted edits"
    compared = completion.comparisons(state, tree) if state.is_change(tree) else []
    verification = state.verification
    return join(
        data(whose, diff, DIFF_LIMIT),
        f"Your folder has the project with {whose}. The code from before is git tree {old}: `git diff TREE` shows the"
        " whole difference, and `old=$(mktemp -d) && git archive TREE | tar -x -C $old && echo $old` unpacks it.",
        *(check_result(found) for found in compared),
        "No check has passed on it, so find a way to run the project's tests yourself."
        if state.is_change(tree) and not any(found.standing in ("passes", "old failures") for found in compared)
        else None,
        "No test or check was seen to fail on the old code and pass on the new."
        if state.is_change(tree) and not any(found.proof for found in compared)
        else None,
        bullets("Your approval would also accept the following:", completion.needs_approval(state, tree)),
        bullets(_RETIRING, (f.check.name for f in compared if f.check.inherited and f.standing != "passes")),
        data("open findings", findings_text(verification.objections)) if verification.objections else None,
        earlier_reproductions(state),
        "This is a later review. A new finding blocks only if it has a reproduction, or concerns lines that changed"
        f" since the last review (`git diff {earlier.tree}`) or a weakened test."
        if (earlier := review.previous(state))
        else None,
    )


def earlier_reproductions(state: State) -> str:
    """Returns the reproductions that are still checks, less those that the open findings spell out."""
    told = {finding.reproduction for finding in state.verification.objections if finding.reproduced}
    lines = [f"{name}: {command}" for command, name in state.verification.reproductions.items() if command not in told]
    return data("reproductions of earlier findings, which must still pass", "\n".join(lines)) if lines else ""


def among_attempts(material: str, chosen: ev.Chosen, tied: Mapping[str, str]) -> str:
    """Adds how this attempt compares with the others. `tied` has the diffs of those that rank level with it."""
    return join(
        material,
        f"This change is {chosen.task}, one of several attempts at the goal. A reproduction from the review of another"
        " attempt is a check here too. Withdraw it if it fails only because this change is built differently.",
        data("how it compares", chosen.reasons[chosen.task]),
        *(data(name, diff, DIFF_LIMIT // (2 * len(tied))) for name, diff in tied.items()),
        "The evidence ranks those other attempts level with it. Your verdict is about this change alone. If another"
        f' is clearly better, also add its name to your report, as in "prefer": "{next(iter(tied))}".'
        if tied
        else None,
    )


def wrong_reproductions(state: State, tree: str, problems: Mapping[str, str]) -> str:
    """Returns the request to correct reproductions that show no fault."""
    blocks = []
    for command, problem in problems.items():
        last = observe(state, Check(command=command, by="vera"), tree).last
        blocks.append(
            data(f"a reproduction that {problem}", f"$ {command}\n{last.output if last else ''}", OUTPUT_LIMIT)
        )
    return join(
        "Olympus ran your reproductions in a fresh copy, which has none of your files. These show no fault:",
        *blocks,
        "A reproduction must exit with a non-zero status while the fault is there. Correct each one, or drop its"
        " finding. A finding whose reproduction still passes will not block. End with your whole report again.",
    )


def review_text(summary: str, given: Review) -> str:
    return join(f"Verdict: {given.verdict}. {summary}", findings_text(given.findings))


def findings_text(findings: Iterable[JudgedFinding]) -> str:
    return "\n".join(map(_finding_text, findings))


def _finding_text(finding: JudgedFinding) -> str:
    weight = "blocks" if finding.blocks else "does not block"
    place = f" at {finding.place}" if finding.place else ""
    shown = f"\n  Its reproduction, which must pass: {finding.reproduction}" * (finding.reproduced and finding.blocks)
    return f"{finding.id} ({weight}){place}: {finding.text}{shown}"
