"""The end of a maintenance run. Aegis works alone, so his report and the checks decide it."""

from olympus.gates import completion
from olympus.runtime.checks.checker import Checker
from olympus.runtime.run import Halt, Run


async def conclude(run: Run, checker: Checker) -> None:
    state, aegis = run.state, run.state.batch[0]
    assert aegis.end
    summary = aegis.report.summary if aegis.report else aegis.end.problem or ""
    if aegis.end.denial:
        raise Halt("stopped", aegis.end.denial.rule, aegis.end.denial.message)
    if aegis.status != "done":
        raise Halt("failed" if aegis.status == "failed" else "blocked", aegis.status, summary)
    checks = completion.required_checks(state)
    await checker.check(checks)
    if failing := [check.command for check in checks if state.verdict(check.command, state.candidate) != "pass"]:
        raise Halt("failed", "completion", f"`{failing[0]}` fails. Aegis reported: {summary}")
    raise Halt("complete", None, summary)
