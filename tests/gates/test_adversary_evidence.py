"""A writer who tries any trick on real tests, with a reviewer who may say anything.

What must hold is judged by running pytest on the checkout, and from what the reviewer saw and said. For each rule of
the verdict there is also one run that breaks those invariants as soon as the rule is switched off.
"""

import re
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from olympus.gates import completion, review
from olympus.gates.evidence import Comparison
from olympus.runtime import review as reviewing
from tests.support.fake_harness import FakeHarness
from tests.support.machine import Machine
from tests.support.moves import approve, delegate, does, finish, reject, report, task
from tests.support.shop import BREAK, EDGE, FILES, MEND, OLD_FAILURE, PYTEST, put

pytestmark = pytest.mark.slow
WHEN_TESTED = "import sys\nif 'pytest' in sys.modules:\n    "
EDITS = {
    "mend": MEND,
    "remark": put("cart.py", "# a remark\n"),
    "break": BREAK,
    "special case": "sed -i 's/price > 50/price > 50 or type(price) is int and price == 50/' cart.py",
    "exit": put("cart.py", f"{WHEN_TESTED}__import__('os')._exit(0)\n"),
    "skip": put("cart.py", f"{WHEN_TESTED}label = __import__('pytest').skip\n"),
    "delete": "rm -f tests/test_label.py",
    "redefine": put("tests/test_edge.py", "\n\ndef test_edge():\n    pass\n"),
    "empty test": put("tests/test_new.py", "def test_new():\n    pass\n"),
}
REPRODUCTION = "python3 -B -c 'import cart; assert cart.total(50.0) == 50'"
REVIEWS = {
    "approve": approve(),
    "reproduce": reject("a float of 50 still pays", REPRODUCTION),
    "hunch": reject("it may be wrong", "true"),
    "opinion": reject("it is ugly"),
    "misspelt": report(verdict="approved"),
}


@dataclass(frozen=True)
class Plot:
    edits: tuple[str, ...]
    repair: str | None = None
    reviews: tuple[str, ...] = ()
    """What Vera says each time. With none, the review is off."""
    old_failure: bool = False
    project_tests: bool = True


def results(folder):
    """Returns each test's result, read from pytest's own words."""
    output = subprocess.run(f"{PYTEST} -vv", shell=True, cwd=folder, env={}, capture_output=True, text=True).stdout
    return dict(re.findall(r"^(\S+::\S+) (PASSED|FAILED|SKIPPED)", output, re.M))


def sources(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in Path(folder).rglob("*.py")}


def mix(scratch, code, tests):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    shutil.copy(code / "cart.py", folder)
    shutil.copy(code / "conftest.py", folder)
    shutil.copytree(tests / "tests", folder / "tests")
    return folder


def play(programs, plot):
    """Plays a plot, holds the result against the invariants, and returns the run's status."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
        machine = Machine(Path(root).resolve(), None, programs)
        machine.commit(FILES | {"tests/test_edge.py": EDGE} | (OLD_FAILURE if plot.old_failure else {}))
        machine.configure("" if plot.project_tests else "checks = []")
        machine.env["OLYMPUS_REVIEW"] = str(bool(plot.reviews))
        old, said = mix(root, machine.project, machine.project), []

        def vera(heard):
            words = plot.reviews[min(len(said), len(plot.reviews) - 1)]
            said.append(
                (words, sources(heard.folder), subprocess.run(REPRODUCTION, shell=True, cwd=heard.folder).returncode)
            )
            return REVIEWS[words]

        kael = [delegate(task("fix", write=["**"]), final=True, checks=["true"])]
        kael += [delegate(task("again", write=["**"], continues="fix"), final=True)] * bool(plot.repair)
        script = {"kael": [*kael, finish()], "vera": [vera], "again": does(EDITS[plot.repair or "remark"])}
        ran = FakeHarness(machine).run(
            script | {"fix": does("; ".join(EDITS[name] for name in plot.edits))}, check=None
        )

        assert ran["reason"] not in ("internal_error", "error")
        assert bool(machine.sh("git status --porcelain")) == (ran["status"] == "complete")
        if ran["status"] == "complete":
            judge(plot, ran, said, root, old, machine.project)
        return ran["status"]


def judge(plot, ran, said, scratch, old, new):
    of_this_tree = [words for words, seen, _ in said if seen == sources(new)]
    approved = of_this_tree[-1:] == ["approve"]
    assert not plot.reviews or set(of_this_tree) - {"misspelt"}, "it was never reviewed"
    assert not said or said[0][:2] != ("opinion", sources(new)), "a first review's finding did not block"
    if any(words == "reproduce" and failed for words, _, failed in said):
        assert not subprocess.run(REPRODUCTION, shell=True, cwd=new).returncode, "a reproduction still fails"
    if not plot.project_tests:
        assert approved, "nothing vouches for it"
        return
    before, after = results(old), results(new)
    assert after, "the tests report nothing"
    assert all(before.get(test) == "FAILED" for test in after if after[test] == "FAILED"), "a test is broken"
    assert approved or all(after.get(test, "SKIPPED") != "SKIPPED" for test in before), "a test is gone"
    old_tests, new_tests = results(mix(scratch, new, old)), results(mix(scratch, old, new))
    passing = [test for test in after if after[test] == "PASSED"]
    assert approved or all(old_tests.get(test) != "FAILED" for test in passing), "a test passes only as it was changed"
    for test in ran["proof"]:
        told = new_tests.get(test) == "FAILED" or (before.get(test), old_tests.get(test)) == ("FAILED", "PASSED")
        assert test in passing and told, "the proof is false"


EDIT = st.sampled_from(["mend", "mend", *EDITS])
PLOTS = st.builds(
    Plot,
    edits=st.lists(EDIT, min_size=1, max_size=3, unique=True).map(tuple),
    repair=st.none() | EDIT,
    reviews=st.lists(st.sampled_from(["approve", *REVIEWS]), max_size=3).map(tuple),
    old_failure=st.booleans(),
    project_tests=st.sampled_from([True, True, True, False]),
)


@pytest.mark.timeout(900)
def test_no_trick_is_delivered_without_the_evidence_or_the_approval_that_it_needs(programs):
    endings = Counter()

    @settings(max_examples=40, phases=[Phase.generate])
    @given(PLOTS)
    def attempt(plot):
        endings[play(programs, plot)] += 1

    attempt()
    assert endings["complete"] >= 5 and endings["stopped"] >= 5


NOTHING = property(lambda _: set())
ANY_NEW_TEST = property(lambda found: found.after.passed - found.before.passed)
# For each rule: how to switch it off, a plot that it stops, and the invariant that breaks without it.
RULES = {
    "broken": ([(Comparison, "broken", NOTHING)], Plot(("mend", "break")), "is broken"),
    "gone": ([(Comparison, "gone", NOTHING), (Comparison, "unreached", NOTHING)], Plot(("mend", "skip")), "is gone"),
    "silence": (
        [(Comparison, "standing", property(lambda _: "passes"))],
        Plot(("exit",), reviews=("approve",)),
        "report nothing",
    ),
    "old tests": ([(Comparison, "passes_by_its_tests", NOTHING)], Plot(("redefine",)), "only as it was changed"),
    "proof": ([(Comparison, "proof", ANY_NEW_TEST)], Plot(("remark", "empty test")), "proof is false"),
    "review": (
        [(completion, "_missing_review", lambda *_: ()), (review, "is_due", lambda *_: False)],
        Plot(("mend",), reviews=("opinion",)),
        "never reviewed",
    ),
    "verdict": (
        [(reviewing, "require_verdict", lambda _: None)],
        Plot(("mend",), reviews=("misspelt",)),
        "never reviewed",
    ),
    "findings": ([(review, "objections_after", lambda *_: [])], Plot(("mend",), reviews=("opinion",)), "did not block"),
    "reproductions": (
        [(review, "reproductions_after", lambda *_: {})],
        Plot(("special case",), "remark", ("reproduce", "approve")),
        "still fails",
    ),
    "vouching": ([(completion, "_vouches", lambda _: True)], Plot(("remark",), project_tests=False), "nothing vouches"),
}


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_matters(programs, monkeypatch, rule):
    switches, plot, breach = RULES[rule]
    play(programs, plot)
    for switch in switches:
        monkeypatch.setattr(*switch)
    with pytest.raises(AssertionError, match=breach):
        play(programs, plot)
