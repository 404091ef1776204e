"""The review that the runtime orders, and what becomes of its findings."""

import pytest

from olympus.adapters.base import HarnessError
from tests.support.moves import CHECK, FIX, approve, delegate, does, finish, reject, report, sh, simple_fix, task

LINES = "".join(f"line {number}\n" for number in range(1, 41))
NEEDS_MORE = "grep -q more word.txt"


@pytest.fixture(autouse=True)
def reviewed(machine):
    machine.with_review()


def repaired(repair, *vera):
    """A first fix, a review, one repair, and a Kael who then gives up."""
    again = delegate(task("again", continues="fix", write=["**"]), final=True)
    script = simple_fix(write=["**"]) | {"again": does(repair), "vera": vera}
    return script | {"kael": [script["kael"][0], again, finish("failed")]}


def test_the_review_costs_kael_no_request_and_sees_the_old_code(fake_harness):
    def look(heard):
        old = heard.text.partition("git tree ")[2][:40]
        return sh(f"git archive {old} word.txt | tar -xO | grep wrong && echo hers > other.txt || sleep 600")

    ran = fake_harness.run(simple_fix() | {"vera": [look, approve("a fine word")]})
    assert [heard.role for heard in fake_harness.heard] == ["kael", "kovan", "vera"]
    assert (ran.code, ran["changed"], ran["summary"]) == (0, ["word.txt"], "did it")
    assert ran["review"] == {"verdict": "approve", "summary": "a fine word", "findings": []}


def test_no_review_is_paid_for_while_a_check_fails_or_after_one_that_kael_ordered(fake_harness):
    assert fake_harness.run(simple_fix("echo almost > word.txt")).code == 1 and not fake_harness.heard_by("vera")
    own = delegate(task("fix"), task("judge", "vera", after=["fix"]), final=True)
    assert fake_harness.run({"kael": [own], "fix": does(FIX)}).code == 0
    (heard,) = fake_harness.heard_by("vera")
    assert heard.task == "judge" and "fails on the old code and passes now" in heard.text


@pytest.mark.parametrize("reply", [report(), report(verdict="approved"), report(status="blocked", verdict="approve")])
def test_anything_but_a_plain_verdict_is_asked_for_again_and_approves_nothing(fake_harness, reply):
    script = {"kael": [delegate(task("fix"), final=True), finish("failed")], "fix": does(FIX)}
    assert fake_harness.run(script | {"vera": [reply]}).code == 1 and len(fake_harness.heard_by("vera")) == 2
    assert fake_harness.run(script | {"vera": [reply, approve()]}).code == 0


def test_insisting_buys_no_second_opinion_on_a_rejected_tree(fake_harness):
    ran = fake_harness.run(simple_fix() | {"vera": [reject(), approve()]})
    assert (ran.code, len(fake_harness.heard_by("vera")), ran["renewable"]) == (1, 1, ["findings"])


@pytest.mark.parametrize(("repair", "code"), [("echo more >> word.txt", 0), ("echo else >> word.txt", 1)])
def test_a_reproduction_that_fails_is_a_check_that_the_repair_must_pass(fake_harness, repair, code):
    ran = fake_harness.run(repaired(repair, reject(reproduction=NEEDS_MORE), approve()))
    assert ran.code == code and NEEDS_MORE in fake_harness.heard_by("again")[0].text
    assert ran["checks"][1]["by"] == "vera" and NEEDS_MORE not in ran["proof"]


@pytest.mark.parametrize(("second", "code"), [(approve(), 1), (approve(withdraw=["F1"]), 0)])
def test_only_her_own_word_withdraws_a_reproduction(fake_harness, second, code):
    kael = [delegate(task("fix"), final=True), delegate(task("rethink", "vera"), final=True), finish("failed")]
    script = {"kael": kael, "fix": does(FIX), "vera": [reject(reproduction="false")], "rethink": [second]}
    assert fake_harness.run(script).code == code


def test_a_reproduction_that_passes_is_shown_to_her_once_and_then_does_not_block(fake_harness, machine):
    ran = fake_harness.run(simple_fix() | {"vera": [reject("only a hunch", "true")]})
    assert (ran.code, ran["review"]["verdict"], ran["review"]["findings"][0]["severity"]) == (0, "reject", "minor")
    assert "These show no fault" in fake_harness.heard_by("vera")[1].text and len(fake_harness.heard_by("vera")) == 2
    assert "Minor finding: only a hunch" in machine.olympus("show").out


@pytest.mark.parametrize("broken", ["no-such-program", "sh /tmp/her-own-script.sh", "if then", "python3 -c 'a b'"])
def test_a_reproduction_that_cannot_start_never_becomes_a_check_and_may_be_corrected(fake_harness, broken):
    vera = reject(reproduction=broken), reject(reproduction=NEEDS_MORE), approve()
    ran = fake_harness.run(repaired("echo more >> word.txt", *vera))
    assert ran.code == 0 and [check["command"] for check in ran["checks"][1:]] == [NEEDS_MORE]


@pytest.mark.parametrize(
    ("later", "code"),
    [
        (reject("a matter of taste"), 0),
        (reject("a matter of taste", path="long.txt", line=2), 0),
        (reject("a slip in the repair", path="long.txt", line=30), 1),
        (reject("a slip at long.txt:31"), 1),
        (reject("another fault", "false"), 1),
        (reject("the first fault is still there", repeats="F1"), 1),
        (reject("the word lacks a full stop"), 1),
    ],
    ids=["opinion", "old lines", "changed lines", "changed lines in words", "reproduced", "repeats", "same words"],
)
def test_in_a_later_review_only_some_new_findings_block(fake_harness, machine, later, code):
    machine.commit({"long.txt": LINES})
    script = repaired("sed -i 's/line 30/mended/' long.txt", reject("the word lacks a full stop"), later)
    assert fake_harness.run(script).code == code


def test_an_approval_survives_a_merge_that_leaves_the_patch_as_it_was(fake_harness, machine):
    def edit_meanwhile(heard):
        machine.write({"other.txt": "the user's edit\n"})
        return approve()

    ran = fake_harness.run(simple_fix() | {"vera": [edit_meanwhile]})
    assert (ran.code, len(fake_harness.heard_by("vera")), machine.read("other.txt")) == (0, 1, "the user's edit\n")


def test_the_review_counts_toward_no_limit_on_tasks_and_takes_kaels_route(fake_harness, machine):
    machine.configure('limits.spawns = 1\nroles.kael.model = "strong"\nroles.kovan.model = "cheap"\n')
    ran = fake_harness.run(simple_fix())
    assert ran.code == 0 and [task["model"] for task in ran["tasks"]] == ["cheap", "strong"]
    assert machine.olympus("trace", "--verify").code == 0


def test_a_critic_is_shown_the_users_uncommitted_edits(fake_harness, machine):
    machine.write({"other.txt": "my own edit\n"})
    ran = fake_harness.run({"kael": [delegate(task("look", "vera"), final=True)]}, goal="/critic my work", check=None)
    assert ran["status"] == "answered" and "+my own edit" in fake_harness.heard_by("vera")[0].text


def test_a_reproduction_runs_in_place_too(fake_harness):
    script = repaired("echo more >> word.txt", reject(reproduction=NEEDS_MORE), approve())
    ran = fake_harness.run(script, in_place=True)
    assert ran.code == 0 and ran["checks"][1]["command"] == NEEDS_MORE


def test_a_reproduction_that_finds_no_test_to_run_shows_no_fault(fake_harness):
    vera = reject(reproduction="echo 'Ran 0 tests in 0.000s'; exit 5"), approve()
    assert fake_harness.run(simple_fix() | {"vera": vera}).code == 0


def test_an_approval_is_of_the_tree_that_she_was_shown_while_a_writer_went_on(fake_harness, machine):
    (machine.root / "signs").mkdir()
    machine.configure(f'[workspace]\nwritable = ["{machine.root}/signs"]\n')
    began, merged = machine.root / "signs/began", machine.root / "signs/merged"
    slow = f"{CHECK} && touch {began} && until test -e {merged}; do sleep 0.1; done"
    both = delegate(task("judge", "vera"), task("more", write=["other.txt"]), task("last", "nox", after=["more"]))
    script = {
        "kael": [delegate(task("fix")), both, finish()],
        "fix": does(FIX),
        "more": does(f"until test -e {began}; do sleep 0.1; done; echo unseen > other.txt"),
        "last": does(f"touch {merged}"),
    }
    ran = fake_harness.run(script, check=slow)
    assert ran.code == 0 and "+unseen" in fake_harness.heard_by("vera")[-1].text


def test_a_reproduction_that_runs_the_program_does_not_make_it_a_test(fake_harness, machine):
    machine.commit({"app.sh": "echo wrong\n"})
    vera = reject(reproduction="sh app.sh | grep right"), approve()
    ran = fake_harness.run(repaired("echo echo right > app.sh", *vera))
    assert (ran.code, ran["edited_tests"]) == (0, [])


def test_a_checkout_that_changes_during_every_review_in_place_ends_the_run(fake_harness, machine):
    def vera(heard):
        reviews = len(fake_harness.heard_by("vera"))
        machine.write({"server.log": str(min(reviews, 10))})
        return approve()

    ran = fake_harness.run(simple_fix() | {"vera": [vera]}, in_place=True)
    assert ran.ending == (1, "blocked", "conflict") and "server.log" in ran["summary"]


def test_a_review_that_is_cut_off_between_her_two_reports_goes_on_after_a_resume(fake_harness):
    vera = reject(reproduction="true"), HarnessError("auth", "logged out"), reject(reproduction=NEEDS_MORE), approve()
    assert fake_harness.run(repaired("echo more >> word.txt", *vera))["reason"] == "auth"
    ran = fake_harness.resume()
    assert ran.code == 0 and ran["checks"][1]["command"] == NEEDS_MORE


def test_an_approval_from_before_the_users_guidance_does_not_count(fake_harness, machine):
    def guide_meanwhile(heard):
        assert machine.olympus("say", "Also end it with a full stop.").code == 0
        return approve()

    ran = fake_harness.run(simple_fix() | {"vera": [guide_meanwhile, reject("the full stop is missing")]})
    assert ran.code == 1 and "full stop" in fake_harness.heard_by("vera")[1].text
