"""Events that quote a check or name a commit lose their secrets in the journal, and still mean the same to the run."""

import pytest

from olympus.core import events as ev
from olympus.core.config import Config
from olympus.core.goal import Goal
from olympus.core.records import Check, Question, Settings
from olympus.core.secrets import Secrets
from olympus.journal.redaction import Redaction

COMMIT = "5d41402abc4b2a76b9719d911017c592ae3f0c1e"
CHECK = "lint && TOKEN=made-up-7c1e55d0 PASSWORD=swordfish pytest"


@pytest.fixture
def redaction():
    redaction = Redaction(Secrets({"TOKEN": "made-up-7c1e55d0", "PASSWORD": "swordfish", "CACHE_KEY": COMMIT}))
    checks = (Check(command="lint", by="user"), Check(command=CHECK, by="user"))
    settings = Settings.model_construct(goal=Goal(text="fix it"), config=Config.model_construct(), checks=checks)
    redaction.restored(redaction.hidden(ev.RunStarted(settings=settings, harness="codex", tree="t")))
    return redaction


@pytest.mark.parametrize(
    "event",
    [
        ev.Asked(question=Question(text="Deliver?", approves=(f"check {CHECK} in .\n",))),
        ev.Inspected(tree="t", changed=(), edited_tests=(), chained=(CHECK,)),
        ev.DeliveryStarted(before="a", after="b", changed=(), branch="b", commit="c", previous=COMMIT),
    ],
)
def test_an_event_is_stored_without_a_checks_secrets_and_comes_back_whole(redaction, event):
    stored = redaction.hidden(event)
    assert "made-up" not in stored.model_dump_json() and "swordfish" not in stored.model_dump_json()
    assert redaction.restored(stored) == event
