"""The fold and its table of phases, as pure functions of a list of events."""

import pytest

from olympus.core import events as ev
from olympus.core.decision import Decision, TaskSpec
from olympus.core.phases import IllegalEvent
from olympus.core.records import Check, Denial, Question, Settings
from olympus.core.suites import Selection, SuiteResult
from olympus.gates import review
from olympus.gates.evidence import Comparison
from olympus.gates.observations import observe
from tests.support.journal_builder import WROTE, JournalBuilder
from tests.support.moves import task

UNMET = (Denial(rule="completion", message="no"),)
DELIVERY = ev.DeliveryStarted(before="t0", after="t1", changed=("a.py",))


def proposal(**fields):
    return ev.Proposed(decision=Decision.model_validate(fields))


def at(phase):
    """Returns a journal whose run is in this phase."""
    journal = JournalBuilder()
    if phase in ("judging", "giving_up"):
        journal.tell(proposal(action="finish", status="failed"))
        return journal.tell(ev.Admitted(candidate="t0")) if phase == "giving_up" else journal
    steps = {
        "working": lambda: journal.delegate(task("fix"), final=True).start("fix"),
        "verifying": lambda: journal.end("fix", **WROTE).tell(ev.BatchSettled()),
        "delivering": lambda: journal.tell(ev.Verified(status="complete")),
    }
    for step in steps.values():
        if journal.state.phase != phase:
            step()
    return journal


@pytest.mark.parametrize(
    ("phase", "event", "following"),
    [
        ("deciding", proposal(action="ask", question="Which?"), "judging"),
        ("judging", ev.Denied(denials=UNMET), "deciding"),
        ("judging", ev.Admitted(candidate="t0"), "giving_up"),
        ("working", ev.Guided(text="also this"), "working"),
        ("working", ev.BatchSettled(), "verifying"),
        ("verifying", ev.Unverified(denials=UNMET), "deciding"),
        ("verifying", ev.Guided(text="also this"), "deciding"),
        ("delivering", ev.Rebased(base="t2", candidate="t3"), "verifying"),
        ("delivering", ev.RunResumed(), "delivering"),
        ("giving_up", ev.RunEnded(status="failed"), "deciding"),
    ],
)
def test_an_event_leads_to_the_next_phase(phase, event, following):
    journal = at(phase)
    assert journal.state.phase == phase
    state = journal.tell(event).state
    assert state.phase == following and bool(state.verification.verified) == (following == "delivering")


@pytest.mark.parametrize(
    ("phase", "event"),
    [
        ("deciding", ev.Admitted(candidate="t0")),
        ("deciding", ev.BatchSettled()),
        ("judging", ev.Verified(status="complete")),
        ("working", ev.Verified(status="complete")),
        ("working", proposal(action="finish", status="complete")),
        ("verifying", ev.TaskStarted(task="fix", base="t0", tree="t0")),
        ("verifying", ev.Answered(approved=True)),
        ("delivering", ev.Delivered()),
        ("delivering", ev.Undone()),
    ],
)
def test_an_event_that_cannot_happen_is_an_error(phase, event):
    with pytest.raises(IllegalEvent, match=type(event).__name__):
        assert at(phase).tell(event).state


def test_a_verdict_that_guidance_overtook_delivers_nothing():
    state = at("verifying").tell(ev.Guided(text="wait"), ev.Verified(status="complete")).state
    assert (state.phase, state.verification.verified, state.kael.has_unread_guidance) == ("deciding", None, True)


def test_usage_counts_for_the_run_the_provider_and_the_agent():
    state = at("working").state
    spends = state.budget.spend, state.budget.provider_spend["p"], state.kael.spend, state.tasks["fix"].spend
    assert [spend.tokens for spend in spends] == [2100, 2100, 1050, 1050]


def test_the_clock_stands_while_the_user_is_asked_and_while_the_run_is_stopped():
    journal = JournalBuilder().tell(ev.Asked(question=Question(text="Which?"))).tell(ev.Answered(text="a"), after=500)
    journal.tell(ev.RunEnded(status="stopped")).tell(ev.RunResumed(), after=500)
    assert journal.state.budget.spend.seconds == 2


def test_news_leaves_the_inbox_only_once_kael_has_decided_on_it():
    journal = JournalBuilder().delegate(task("look", "veyra")).start("look").end("look").tell(ev.BatchSettled())
    journal.turn(None).tell(ev.Guided(text="late"))
    assert len(journal.state.kael.inbox) == 2
    state = journal.tell(proposal(action="finish", status="complete")).state
    assert state.kael.inbox == [ev.Guided(text="late")] and state.tasks["look"].consumed == 1


def test_deliveries_are_undone_from_the_latest():
    journal = at("delivering").tell(DELIVERY, ev.Delivered(), DELIVERY, ev.Delivered(), ev.Undone())
    assert (journal.state.delivery.done, journal.state.delivery.undone) == ([DELIVERY], False)
    assert journal.tell(ev.Undone()).state.delivery.undone


def test_a_role_is_known_by_the_duties_in_its_journal_and_not_by_its_name():
    journal = JournalBuilder()
    settings = journal.state.settings.model_copy(update={"duties": {"smith": ("write",)}})
    journal.entries[0] = journal.entries[0]._replace(event=ev.RunStarted(settings=settings, harness="pi", tree="t0"))
    tasks = journal.delegate(task("a", "smith"), task("b", "kovan")).state.tasks
    assert (tasks["a"].writes, tasks["b"].writes) == (True, False)


def test_a_journal_that_names_no_duties_has_those_of_the_built_in_roles(definitions):
    assert Settings.model_fields["duties"].default == definitions.duties


@pytest.mark.parametrize(("reviewing", "due"), [(False, True), (True, False)])
def test_a_resume_has_a_failed_check_run_again_unless_the_checks_held(reviewing, due):
    whole = ev.CheckRan(command="make test", tree="t1", verdict="fail", output="", seconds=1)
    journal = at("verifying").tell(whole, whole.model_copy(update={"verdict": "pass", "only": Selection(tests=("a",))}))
    journal.tell(*[ev.ReviewOrdered(task=TaskSpec(**task("review.1", "vera")))] * reviewing, ev.RunResumed())
    assert observe(journal.state, journal.state.checks[0], "t1").due == due


def test_a_review_without_a_verdict_that_guidance_overtook_does_not_stand_against_the_next_attempt():
    journal = at("verifying").tell(ev.ReviewOrdered(task=TaskSpec(**task("review.1", "vera"))), ev.Guided(text="go on"))
    journal.start("review.1").tell(ev.TaskEnded(task="review.1", status="failed"))
    assert journal.state.phase == "deciding"
    assert review.is_due(journal.tell(proposal(action="finish")).state, "t1")


def test_a_test_that_broke_still_blocks_when_the_old_code_then_times_out():
    def ran(tree, verdict, **facts):
        return ev.CheckRan(command="make test", tree=tree, verdict=verdict, output="", seconds=1, **facts)

    journal = at("verifying").tell(
        ran("t0", "pass", tests=SuiteResult(passed=("a", "b")), cached=True),
        ran("t1", "fail", tests=SuiteResult(passed=("a",), failed=("b",))),
        ran("t0", "fail", obstacle="timeout"),
    )
    assert Comparison(journal.state, Check(command="make test", by="project"), "t1").standing == "fails"
