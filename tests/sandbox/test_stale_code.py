"""What a check's copy keeps from one tree to the next never stands in for the code."""

from tests.sandbox.test_real_tools import edits, set_up, uv


def test_a_wheel_that_uv_built_from_the_old_tree_is_not_used_for_the_change(confined, machine):
    file, _ = set_up(machine, uv)
    machine.sh(f"sed -i 's/a - b/a + b/' {file} && git commit --quiet --all --message right")
    ran = confined.run(edits(f"sed -i 's/a + b/a * b/' {file}"), check="uv run --no-editable python t.py")
    assert (ran["status"], ran["checks"][0]["before"]) == ("failed", "pass")
