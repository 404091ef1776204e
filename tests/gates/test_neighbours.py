import threading

from hypothesis import given
from hypothesis import strategies as st

from olympus.core.decision import TaskSpec
from olympus.gates.scope import must_take_turns, neighbours
from tests.support.moves import FIX, delegate, does, report, sh, task

PATTERNS = st.lists(st.sampled_from(["a", "A", "b", "a.py", "*.py", "a*", "**", "."]), min_size=1, max_size=3)


def writers(scopes):
    return [TaskSpec(id=f"t{number}", role="kovan", goal="g", write=scope) for number, scope in enumerate(scopes)]


@given(st.lists(st.lists(PATTERNS.map("/".join), max_size=2), max_size=8))
def test_no_overlap_is_passed_over(definitions, scopes):
    tasks = writers(scopes)
    for index, (one, near) in enumerate(zip(tasks, neighbours(tasks), strict=True)):
        assert (
            {other for other in tasks[:index] if must_take_turns(one, other, definitions.policy.paths)}
            <= set(near)
            <= set(tasks[:index])
        )


def test_writers_of_different_files_are_never_compared():
    assert not any(neighbours(writers([f"src/f{number}.py"] for number in range(100))))


def test_writers_that_share_only_a_changelog_work_at_once_and_both_entries_are_kept(fake_harness, machine):
    machine.commit({"CHANGELOG.md": "# Changes\n"})
    together = threading.Barrier(2, timeout=60)

    def write(heard):
        together.wait()
        return sh(f"echo right > {heard.task}.txt; echo '- {heard.task}' >> CHANGELOG.md")

    script = {name: [write, report()] for name in ("word", "other")}
    tasks = [task(name, write=[f"{name}.txt", "CHANGELOG.md"]) for name in script]
    ran = fake_harness.run(script | {"kael": [delegate(*tasks, final=True)]})
    assert ran.code == 0 and sorted(machine.read("CHANGELOG.md").splitlines()) == ["# Changes", "- other", "- word"]


def test_the_user_is_told_when_writers_take_turns(fake_harness):
    ran = fake_harness.run({"kael": [delegate(task("one"), task("two"), final=True)], "two": does(FIX)})
    assert "two waited for one, because both may change the same files." in ran["notes"]
