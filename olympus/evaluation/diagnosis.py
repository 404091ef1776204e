"""Says why an evaluation found no usable task, and what to do about it."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from olympus.core.check_output import ran_no_tests
from olympus.core.text import encodable, listing, one_line

SETUP_FAILS = "`workspace.setup` fails on it"
PASSES_ALREADY = "its grader passes before any change"
SOLUTION_FAILS = "its grader fails on its own solution"

_ABSENCE = re.compile(r"no such file|not found|not exist|cannot (?:find|open|import)|can't open|no module named", re.I)
_ERROR = re.compile(r"^E  |error|fail", re.I)


def explain(flaws: Mapping[str, str], output_of: Callable[[str], str], ignored: Iterable[str]) -> str:
    """Returns the cause that most tasks share, and its fix.

    `flaws` are by task, the newest first. `ignored` are the paths of the checkout that git ignores.
    """
    flaw, count = Counter(flaws.values()).most_common(1)[0]
    task = next(task for task in flaws if flaws[task] == flaw)
    said = f"{task} was left out, since {flaw}." + f" The same goes for {count - 1} more." * (count > 1)
    if flaw == PASSES_ALREADY:
        return f"{said} Give a grader that runs the hidden tests. With --grader, {{tests}} stands for their files."
    output = output_of(task)
    lines = [line for line in output.splitlines() if line.strip()]
    absences = list(filter(_ABSENCE.search, lines))
    telling = (absences or list(filter(_ERROR.search, lines)) or lines or ["nothing"])[-1]
    return f"{said}\nIt printed: {one_line(telling, 300)}\n{_fix(flaw, output, absences, ignored)}"


def _fix(flaw: str, output: str, absences: list[str], ignored: Iterable[str]) -> str:
    words = set(re.findall(r"[\w-]+", "\n".join(absences)))
    if lacking := [encodable(path) for path in ignored if posixpath.basename(path).partition(".")[0] in words]:
        return (
            f"Git ignores {listing(lacking, 5)}, so the copies do not get it from a commit."
            " Name it in `workspace.include`, or add the command that makes it to `workspace.setup`."
        )
    if "limits.check_timeout" in output[-200:]:
        return 'Raise `limits.check_timeout`, or run only the commit\'s own tests, as in --grader "pytest {tests}".'
    if flaw == SETUP_FAILS:
        return "Change `workspace.setup` so that it also works on earlier commits."
    if absences:
        return "Install what is missing, have `workspace.setup` provide it, or name another command with --grader."
    if ran_no_tests(output):
        return "The grader ran no tests. Name a command that does with --grader."
    return 'If other tests fail there too, grade by the commit\'s own tests, as in --grader "pytest {tests}".'
