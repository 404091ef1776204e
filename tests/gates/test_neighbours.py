from hypothesis import given
from hypothesis import strategies as st

from olympus.core.decision import TaskSpec
from olympus.gates.scope import must_take_turns, neighbours

PATTERNS = st.lists(st.sampled_from(["a", "A", "b", "a.py", "*.py", "a*", "**", "."]), min_size=1, max_size=3)


def writers(scopes):
    return [TaskSpec(id=f"t{number}", role="kovan", goal="g", write=scope) for number, scope in enumerate(scopes)]


@given(st.lists(st.lists(PATTERNS.map("/".join), max_size=2), max_size=8))
def test_no_overlap_is_passed_over(scopes):
    tasks = writers(scopes)
    for index, (task, near) in enumerate(zip(tasks, neighbours(tasks), strict=True)):
        assert {other for other in tasks[:index] if must_take_turns(task, other)} <= set(near) <= set(tasks[:index])


def test_writers_of_different_files_are_never_compared():
    assert not any(neighbours(writers([f"src/f{number}.py"] for number in range(100))))
