import pytest

from olympus.core.errors import UsageError
from olympus.evaluation.arms import read_arms
from olympus.evaluation.tasks import from_file, from_history
from olympus.workspace.checkout import Checkout
from olympus.workspace.project import find_project

ENTRY = '[[tasks]]\nid = "café"\ngoal = """\nTwo\nlines"""\n'


@pytest.fixture
def checkout(bench, monkeypatch):
    monkeypatch.setenv("HOME", str(bench.home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    project = find_project(bench.project, bench.state)
    project.prepare()
    made = Checkout(project, [])
    made.open()
    return made


def read(bench, checkout, text):
    bench.write({"tasks.toml": text, "hidden/tests/grade.sh": "false"}, bench.root)
    return from_file(checkout, bench.root / "tasks.toml", checkout.project.commit())[0]


def test_only_commits_with_tests_and_other_changes_become_tasks(bench, checkout, library):
    bench.commit({"tests/test_only.py": ""})
    bench.commit({"word.txt": "code only\n"})
    bench.commit({"word.txt": "both\n", "tests/test_it's.py": "", "tests/data.json": "{}"})
    commit, parent = bench.sh("git rev-parse HEAD HEAD^").split()
    (task,) = from_history(checkout, commit, "pytest {tests}", library.policy.paths)
    assert (task.goal, task.commit, task.solution) == ("add files", parent, commit)
    assert task.grader == """pytest 'tests/test_it'"'"'s.py'"""
    assert [path for path, _ in task.hidden] == ["tests/data.json", "tests/test_it's.py"]


def test_a_file_saved_on_windows_gives_the_same_task_and_an_edit_gives_another(bench, checkout):
    text = ENTRY + 'grader = "sh tests/grade.sh"\nhidden = "hidden"\n'
    (task,) = read(bench, checkout, text)
    assert (task.id, task.goal, [path for path, _ in task.hidden]) == ("café", "Two\nlines", ["tests/grade.sh"])
    assert read(bench, checkout, "\ufeff" + text.replace("\n", "\r\n")) == [task]
    bench.write({"hidden/more": ""}, bench.root)
    assert read(bench, checkout, text)[0].fingerprint != task.fingerprint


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
def test_a_bad_task_is_refused_with_its_cause(bench, checkout, rest, message):
    with pytest.raises(UsageError, match=message):
        read(bench, checkout, ENTRY + rest)


def test_an_arm_overrides_the_shared_flags_and_never_leaves_this_machine(bench, checkout, library):
    bench.configure('[hosts.box]\n[roles.kovan]\nhost = "box"\n')

    def arms(*typed):
        return read_arms(typed, {"model": "shared"}, checkout.project, library)

    first, second = arms("bare, model=own", "preset=olympus")
    assert (first.bare, first.config.model, first.config.roles["kovan"].host) == (True, "own", None)
    assert (second.bare, second.config.model, second.config.preset) == (False, "shared", "olympus")
    with pytest.raises(UsageError, match="The nearest valid one is `preset`"):
        arms("bare", "prest=x")
    with pytest.raises(UsageError, match="Give --arm twice"):
        arms("bare")
