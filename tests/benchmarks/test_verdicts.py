"""That the benchmark of verdicts notices when Olympus and the runner disagree."""

import os
import sys
from pathlib import Path
from random import Random

import pytest

from benchmarks.verdicts import oracles
from benchmarks.verdicts.__main__ import Trials
from benchmarks.verdicts.projects import Project


def one_more(shell):
    failed = oracles.pytest(shell)
    return failed and failed | {"test_a.py::test_invented"}


@pytest.mark.slow
@pytest.mark.parametrize(("oracle", "exact"), [(oracles.pytest, 1), (one_more, 0)])
def test_a_fault_counts_only_if_the_names_agree(machine, oracle, exact):
    machine.env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), machine.env["PATH"]])
    machine.env |= {"PYTHONDONTWRITEBYTECODE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    machine.commit({"a.py": "SUM = 1 + 1\n", "test_a.py": "import a\ndef test_a(): assert a.SUM\ndef test_b(): pass\n"})
    trials = Trials(Project("a", "pytest", "", "a.py", "test_a.py", oracle), machine)
    trials.seed_faults(Random(1), 1)
    assert (trials.counts["Faults"], trials.counts["Named exactly"]) == (1, exact)
