"""Records the families in `traces/` again, on the bundled Codex and the scripted model.

python -m tests.views.record
"""

import shutil
import tempfile
from pathlib import Path

from olympus.config.files import builtin
from olympus.demo.server import ScriptedModel
from tests.support.machine import Machine, system_programs
from tests.support.moves import FIX, delegate, does, report, sh, simple_fix, task

EVIDENCE_LOOP = {
    "kael": [
        delegate(task("hunt", "argus", basis="cause_unknown"), kind="functional_bug"),
        delegate(task("look", "veyra"), task("diagnose", "argus", basis="cause_unknown", after=["look"])),
        delegate(task("fix"), final=True),
    ],
    "hunt": [report("I need the file.", "evidence_request", request={"role": "veyra", "question": "What is in it?"})],
    "look": [
        sh("cat word.txt"),
        report("It holds `wrong`.", evidence=[{"source": "tool", "claim": "one word", "ref": "word.txt:1"}]),
    ],
    "diagnose": [
        report(
            "The word is wrong at its source.",
            details={"cause": "a wrong word", "confidence": "confirmed", "fix_direction": "write `right`"},
        )
    ],
    "fix": does(FIX),
}
NO_PROGRESS = {
    "kael": [
        delegate(task("fix"), final=True),
        delegate(task("retry", continues="fix"), final=True),
        delegate(task("again", continues="retry"), final=True),
    ],
    "fix": does("echo rihgt > word.txt"),
    "retry": does("echo rihgt > word.txt"),
}
# Name: the script, what differs from the usual run, and how it must end.
FAMILIES = {
    "simple-fix": (simple_fix(), {}, (0, "complete", None)),
    "evidence-loop": (EVIDENCE_LOOP, {}, (0, "complete", None)),
    "no-progress": (NO_PROGRESS, {}, (1, "stopped", "no_progress")),
    "maintenance": (
        {"aegis": does("git tag v1", "Tagged v1.")},
        {"goal": "/maintain tag this commit v1", "check": "git rev-parse v1"},
        (0, "complete", None),
    ),
}


def record(name):
    script, options, ending = FAMILIES[name]
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="olympus-record-") as scratch, ScriptedModel() as model:
        programs, root = Path(scratch).resolve() / "programs", Path(scratch).resolve() / "bench"
        programs.mkdir()
        machine = Machine(root, model, system_programs(programs))
        ran = machine.run(script, **options)
        machine.close()
        assert ran.ending == ending
        shutil.copyfile(ran["trace"], builtin("traces") / f"{name}.jsonl")


if __name__ == "__main__":
    for family in FAMILIES:
        record(family)
