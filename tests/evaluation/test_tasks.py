import pytest

from olympus.core.errors import UsageError
from olympus.evaluation.arms import read_arms
from olympus.evaluation.tasks import from_file, from_history
from olympus.workspace.checkout import Checkout
from olympus.workspace.project import find_project

ENTRY = '[[tasks]]\nid = "café"\ngoal = """\nTwo\nlines"""\n'


@pytest.fixture
def checkout(machine, monkeypatch):
    monkeypatch.setenv("HOME", str(machine.home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    project = find_project(machine.project, machine.state)
    project.prepare()
    made = Checkout(project, [])
    made.open()
    return made


def read(machine, checkout, text):
    machine.write({"tasks.toml": text, "hidden/tests/grade.sh": "false"}, machine.root)
    return from_file(checkout, machine.root / "tasks.toml", checkout.project.commit())[0]


def test_only_commits_with_tests_and_other_changes_become_tasks(machine, checkout, definitions):
    machine.commit({"tests/test_only.py": ""})
    machine.commit({"word.txt": "code only\n"})
    machine.commit({"word.txt": "both\n", "tests/test_it's.py": "", "tests/data.json": "{}"})
    commit, parent = machine.sh("git rev-parse HEAD HEAD^").split()
    (task,) = from_history(checkout, commit, "pytest {tests}", definitions.policy.paths)
    assert (task.goal, task.commit, task.solution) == ("add files", parent, commit)
    assert task.grader == """pytest 'tests/test_it'"'"'s.py'"""
    assert [path for path, _ in task.hidden] == ["tests/data.json", "tests/test_it's.py"]


def test_a_file_saved_on_windows_gives_the_same_task_and_an_edit_gives_another(machine, checkout):
    text = ENTRY + 'grader = "sh tests/grade.sh"\nhidden = "hidden"\n'
    (task,) = read(machine, checkout, text)
    assert (task.id, task.goal, [path for path, _ in task.hidden]) == ("café", "Two\nlines", ["tests/grade.sh"])
    assert read(machine, checkout, "\ufeff" + text.replace("\n", "\r\n")) == [task]
    machine.write({"hidden/more": ""}, machine.root)
    assert read(machine, checkout, text)[0].fingerprint != task.fingerprint


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ('grader = "sh\xa0grade.sh"', r"unusual space \(U\+00A0\)"),
        ('gradr = "x"', "The nearest valid one is `grader`"),
        (f'grader = "x"\n{ENTRY}grader = "y"', "two tasks have the id `café`"),
        ('grader = "x"\ncommit = "nope"', "task `café`: `nope` is no commit"),
        ('grader = "x"\nhidden = "absent"', "must name a folder with files"),
        ('grader = "x"\nhidden = "the pröject"', "are in the history that the arms get"),
    ],
)
def test_a_bad_task_is_refused_with_its_cause(machine, checkout, rest, message):
    with pytest.raises(UsageError, match=message):
        read(machine, checkout, ENTRY + rest)


def test_an_arm_overrides_the_shared_flags_and_never_leaves_this_machine(machine, checkout, definitions):
    machine.configure('[hosts.box]\n[roles.kovan]\nhost = "box"\n')

    def arms(*typed):
        return read_arms(typed, {"model": "shared"}, checkout.project, definitions)

    first, second = arms("bare, model=own", "preset=olympus")
    assert (first.bare, first.config.model, first.config.roles["kovan"].host) == (True, "own", None)
    assert (second.bare, second.config.model, second.config.preset) == (False, "shared", "olympus")
    with pytest.raises(UsageError, match="The nearest valid one is `preset`"):
        arms("bare", "prest=x")
    with pytest.raises(UsageError, match="Give --arm twice"):
        arms("bare")
