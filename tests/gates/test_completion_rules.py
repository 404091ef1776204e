"""The completion gate as a pure function of a state and a tree."""

import pytest

from olympus.core import events as ev
from olympus.gates import completion, maintenance
from tests.support.journal_builder import WROTE, JournalBuilder
from tests.support.moves import task

FINDING = {"findings": [{"severity": "blocking", "text": "it is wrong"}]}


def ran(verdict, tree="t1", command="make test"):
    return ev.CheckRan(command=command, tree=tree, verdict=verdict, output="", seconds=1, baseline=tree == "t0")


def inspected(*edited_tests, tree="t1"):
    return ev.Inspected(tree=tree, changed=("a.py",), edited_tests=edited_tests)


def written(**decision):
    return (
        JournalBuilder(review=False)
        .delegate(task("fix"), **decision)
        .start("fix")
        .end("fix", **WROTE)
        .tell(ev.BatchSettled())
    )


def reviewed(journal, name, tree, report=None):
    journal.delegate(task(name, "vera")).tell(ev.TaskStarted(task=name, base=tree, tree=tree)).turn(name)
    return journal.end(name, report).tell(ev.BatchSettled())


def unmet(journal, tree="t1"):
    return " ".join(denial.message for denial in completion.judge_attempt(journal.state, tree))


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([inspected()], "has not run"),
        ([inspected(), ran("fail")], "`make test` fails"),
        ([inspected(), ran("pass"), ran("fail")], "`make test` fails"),
        ([inspected(), ran("pass", "t9")], "has not run"),
        ([ran("pass")], "not been inspected"),
        ([inspected("test_a.py"), ran("pass")], "may have been weakened"),
    ],
)
def test_each_missing_piece_is_named(events, message):
    assert message in unmet(written().tell(*events))


def test_each_tree_is_judged_by_its_own_evidence():
    journal = written().tell(inspected(), ran("pass"), inspected(tree="t2"), ran("fail", "t2"))
    assert unmet(journal, "t1") == "" and "fails" in unmet(journal, "t2")


@pytest.mark.parametrize(("tree", "holds"), [("t1", True), ("t0", False)])
def test_only_a_review_of_this_very_tree_covers_an_edited_test(tree, holds):
    journal = reviewed(written().tell(inspected("test_a.py"), ran("pass")), "judge", tree)
    assert (unmet(journal) == "") == holds


def test_a_finding_stays_open_until_a_review_that_was_shown_it_drops_it():
    journal = reviewed(written().tell(inspected(), ran("pass")), "first", "t1", FINDING)
    assert "it is wrong" in unmet(journal)
    assert "it is wrong" in unmet(reviewed(journal, "elsewhere", "t0"))
    assert unmet(reviewed(journal, "again", "t1")) == ""


def test_a_check_that_passed_before_cannot_be_withdrawn():
    journal = written(checks=["lint"]).tell(inspected(), ran("pass"), ran("pass", "t0", "lint"))
    journal.tell(ran("fail", command="lint")).delegate(task("look", "veyra"), checks=[]).start("look").end("look")
    assert "cannot be withdrawn" in unmet(journal)


@pytest.mark.parametrize(("kind", "message"), [("security_bug", "Talos"), ("optimization", "measure")])
def test_a_declared_kind_adds_its_requirement(kind, message):
    assert message in unmet(written(kind=kind).tell(inspected(), ran("pass")))


@pytest.mark.parametrize(("verdict", "status"), [("pass", "complete"), ("fail", "failed")])
def test_maintenance_ends_by_its_checks(verdict, status):
    journal = JournalBuilder()
    first = journal.entries[0]
    goal = first.event.settings.goal.model_copy(update={"maintenance": True})
    settings = first.event.settings.model_copy(update={"goal": goal})
    journal.entries[0] = first._replace(event=first.event.model_copy(update={"settings": settings}))
    journal.start("maintain").end("maintain", **WROTE).tell(ev.BatchSettled(), ran(verdict))
    assert maintenance.ending(journal.state, "t1").status == status
