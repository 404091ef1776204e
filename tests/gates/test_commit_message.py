import pytest

from olympus.gates.commit_message import in_style
from tests.support.moves import CHECK, FIX, report, sh, simple_fix


@pytest.mark.parametrize(
    ("log", "subject", "expected"),
    [
        ([], "ship orders of 50 free.", "Ship orders of 50 free"),
        (["Add a cart", "Tidy up"], "iOS gets a cart", "iOS gets a cart"),
        (["add a cart", "tidy up", "Initial commit"], "Ship orders free", "ship orders free"),
        (["feat(cart): add it", "chore: tidy up"], "Fix the total", "fix: fix the total"),
        (["feat(cart): add it", "chore: tidy up"], "fix(cart): Round the total", "fix(cart): round the total"),
        (["cart: Add it.", "docs/api: Tidy up."], "cart: round the total", "cart: Round the total."),
        (["Add a cart"], "word " * 30, "Word" + " word" * 13),
    ],
)
def test_a_subject_takes_the_style_of_the_log(log, subject, expected):
    assert in_style(subject, log) == expected


def test_the_writer_words_the_subject_and_the_body_is_the_evidence(machine, fake_harness):
    for subject in ("feat: add words", "fix(words): drop a typo"):
        machine.sh(f"git commit -q --allow-empty -m '{subject}'")
    done = report("The word was wrong. Fixes #7. [skip ci]\x1b[2J", subject="fix(words): use the right one")
    assert fake_harness.run({**simple_fix(), "fix": [sh(FIX), done]}, branch="topic").code == 0
    assert len(fake_harness.heard) == 2 and "fix(words): drop a typo" in fake_harness.heard_by("fix")[0].text
    subject, said, evidence = machine.sh("git log -1 --format=%B topic").strip().split("\n\n")
    assert (subject, said) == ("fix(words): use the right one", "The word was wrong. Fixes (see #7). (skip ci)\\x1b[2J")
    assert CHECK in evidence


def test_a_secret_that_a_line_break_would_split_stays_out_of_the_message(machine, fake_harness):
    secret = machine.env["VAULT_PASSPHRASE"] = " ".join(f"hush{number}" for number in range(16))
    assert fake_harness.run(simple_fix(), check=f"{CHECK} # {secret}", branch="topic").code == 0
    message = machine.sh("git log -1 --format=%B topic")
    assert "VAULT_PASSPHRASE" in message and "hush" not in message
