"""An evaluation without a usable task names the cause and its fix."""

import sys

import pytest

from olympus.evaluation.diagnosis import PASSES_ALREADY, SETUP_FAILS, SOLUTION_FAILS, explain
from tests.evaluation.test_eval import commit, evaluate
from tests.support.moves import Move


@pytest.mark.parametrize(
    ("flaw", "output", "fix"),
    [
        (
            SOLUTION_FAILS,
            "E   ModuleNotFoundError: No module named 'shop._version'",
            "Git ignores src/shop/_version.py",
        ),
        (SOLUTION_FAILS, "E   ModuleNotFoundError: No module named 'yaml'", "Install what is missing"),
        (SOLUTION_FAILS, "bash: line 1: pytest: command not found", "name another command"),
        (SOLUTION_FAILS, "FAILED tests/test_net.py::test_version\n1 failed, 9 passed", "the commit's own tests"),
        (SOLUTION_FAILS, "...\n[stopped after limits.check_timeout, 5 s]", "Raise `limits.check_timeout`"),
        (SOLUTION_FAILS, "no tests ran in 0.01s", "ran no tests"),
        (SETUP_FAILS, "make: *** No rule to make target 'gen'.", "Change `workspace.setup`"),
        (PASSES_ALREADY, "", "runs the hidden tests"),
    ],
)
def test_the_cause_that_most_tasks_share_gets_its_fix(flaw, output, fix):
    flaws = {"odd": "something else", "newer": flaw, "older": flaw}
    said = explain(flaws, {"newer": output}.__getitem__, ["src/shop/_version.py", ".venv"])
    assert said.startswith(f"newer was left out, since {flaw}. The same goes for 1 more.") and fix in said


@pytest.mark.slow
def test_an_ignored_file_that_the_tests_need_is_named_and_the_advice_works(machine):
    commit(machine, "start", {".gitignore": "build/\n", "shop.py": "import build.stamp\nWORD = 0\n"})
    commit(
        machine,
        "Set the word",
        {"shop.py": "import build.stamp\nWORD = 1\n", "test_shop.py": "import shop\n1 / shop.WORD\n"},
    )
    machine.write({"build/stamp.py": ""})
    flags = ("--grader", f"{sys.executable} {{tests}}")
    ran = evaluate(machine, {}, *flags)
    assert ran.code == 2 and "No module named 'build" in ran.err and "Git ignores build" in ran.err
    machine.configure('[workspace]\ninclude = ["build"]')
    assert ": Set the word" in evaluate(machine, {"": [Move(status=401)]}, *flags).err
