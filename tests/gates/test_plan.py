"""`--plan`: no writer starts before the user has approved the very plan that runs."""

from tests.support.moves import CHECK, FIX, delegate, does, finish, report, task


def test_readers_run_and_an_answer_gets_a_new_plan(machine, fake_harness):
    wide = delegate(task("fix", write=["*.txt"], criteria=["no typos"]), final=True, checks=["test -s word.txt"])
    kael = [delegate(task("look", "veyra")), wide, delegate(task("fix"), final=True)]
    first = fake_harness.run({"kael": kael, "look": [report()], "fix": does(FIX)}, plan=True)
    assert first.ending == (3, "waiting", "approval") and fake_harness.heard_by("look")
    assert all(part in first["question"] for part in ("do fix", "*.txt", "no typos", CHECK, "test -s word.txt"))

    second = fake_harness.resume(answer="touch only word.txt")
    assert second.code == 3 and "May write: word.txt" in second["question"] and "test -s" not in second["question"]
    assert "touch only word.txt" in fake_harness.heard_by("kael")[-1].text and not fake_harness.heard_by("kovan")

    assert (fake_harness.resume(approve=True).code, machine.read()) == (0, "right\n")
    assert "touch only word.txt" in fake_harness.heard_by("kovan")[0].text


def test_after_a_rejection_no_other_plan_starts_a_writer(fake_harness):
    kael = [delegate(task("fix"), final=True), delegate(task("other"), final=True), finish("blocked")]
    assert fake_harness.run({"kael": kael}, plan=True).code == 3
    assert fake_harness.resume(approve=False)["status"] == "blocked" and not fake_harness.heard_by("kovan")


def test_a_repair_needs_no_second_approval_and_solo_waits_too(fake_harness):
    script = {"solo": does("echo bad > word.txt"), "kael": [delegate(task("fix", continues="solo"), final=True)]}
    assert fake_harness.run(script | {"fix": does(FIX)}, plan=True, options={"solo": True}).code == 3
    assert not fake_harness.heard and fake_harness.resume(approve=True).code == 0
