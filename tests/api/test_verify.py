"""`olympus verify`: the verdict on a change that the checkout already has."""

import pytest

import olympus
from tests.support.machine import MODEL
from tests.support.moves import CHECK, FIX, approve, delegate, does, reject, task
from tests.support.shop import BREAK, EDGE, FILES, MEND, changed_tests, names, put


def verify(machine, *flags):
    return machine.olympus("verify", "--json", *flags)


def route(machine):
    return "--harness", "codex", "--model", MODEL, "--base-url", machine.model.url


@pytest.mark.slow
def test_uncommitted_work_is_judged_with_no_harness_and_nothing_is_touched(machine):
    machine.commit(FILES)
    del machine.env["OLYMPUS_API_KEY"]
    machine.sh(f"{MEND}; git add cart.py; {put('tests/test_edge.py', EDGE)}")
    before = machine.sh("git status --porcelain --ignored; cksum .git/index")
    good = verify(machine)
    assert (good.ending, names(good["proof"])) == ((0, "complete", None), ["test_edge"])
    assert good["changed"] == ["cart.py", "tests/test_edge.py"] and not good["delivered"]
    assert machine.sh("git status --porcelain --ignored; cksum .git/index") == before

    machine.sh(BREAK)
    bad = verify(machine)
    assert (bad.code, changed_tests(bad)) == (1, {"broken": ["test_label"]}) and "test_label" in bad["summary"]


def test_a_change_cannot_switch_off_its_own_checks(machine):
    machine.commit({".olympus/config.toml": 'checks = ["grep -q untouched other.txt"]'})
    machine.sh("git switch -qc topic")
    machine.commit({".olympus/config.toml": 'checks = ["true"]', "other.txt": "broken\n"})
    ran = verify(machine, "--base", "main")
    assert (ran.code, [check["command"] for check in ran["checks"]]) == (1, ["grep -q untouched other.txt"])


def test_only_what_the_branch_adds_is_judged_and_filters_make_no_difference(machine):
    machine.commit({".gitattributes": "*.txt text eol=crlf\n", "gone.txt": "old\n"})
    machine.sh("rm *.txt; git checkout -q .; git branch topic")
    machine.commit({"later.txt": "only on main\n"})
    machine.sh("git switch -q topic; git rm -q gone.txt; printf 'right\\r\\n' > word.txt; git commit -qam fix")
    ran = verify(machine, "--base", "main", "--check", "grep -q right word.txt")
    assert (ran.code, ran["changed"], len(ran["proof"])) == (0, ["gone.txt", "word.txt"], 1)


def test_edits_in_a_submodule_count_and_its_other_files_do_not(machine):
    machine.sh(
        "git clone -q . ../lib && git -c protocol.file.allow=always submodule add -q ../lib lib && git commit -qm lib"
    )
    machine.write({"lib/word.txt": "right\n"})
    assert verify(machine, "--check", "grep -q right lib/word.txt")["changed"] == ["lib/word.txt"]


def test_a_clean_checkout_has_nothing_to_verify_and_a_wrong_base_is_named(machine):
    assert verify(machine)["summary"] == "There is no change to verify."
    wrong = machine.olympus("verify", "--base", "mian")
    assert wrong.code == 2 and "mian" in wrong.err


def test_work_that_passes_only_after_its_check_rewrites_it_does_not_hold(machine):
    machine.write({"word.txt": "right  \n"})
    ran = verify(machine, "--check", f"sed -i 's/ *$//' word.txt; {CHECK}")
    assert (ran.code, machine.read()) == (1, "right  \n") and "rewrites" in ran["summary"]


def test_vera_alone_is_asked_and_with_fix_kael_has_her_finding_repaired(machine):
    machine.with_review()
    machine.write({"word.txt": "almost\n"})
    machine.model.load({"vera": [reject(reproduction=CHECK)]})
    ran = verify(machine, "The word is right", *route(machine))
    (call,) = machine.model.calls
    assert (ran.code, call.role) == (1, "vera") and "The word is right" in call.text and "+almost" in call.text

    kael = [delegate(task("repair"), final=True)]
    machine.model.load({"vera": [reject(reproduction=CHECK), approve()], "kael": kael, "repair": does(FIX)})
    assert verify(machine, "--fix", *route(machine))["delivered"] and machine.read() == "right\n"
    assert machine.olympus("undo").code == 0 and machine.read() == "almost\n"


async def test_the_api_gives_the_same_verdict(machine, options):
    machine.write({"word.txt": "right\n"})
    assert (await olympus.verify(directory=machine.project, checks=[CHECK], review=False)).proof == (CHECK,)


def test_a_change_cannot_switch_off_the_projects_own_tests(machine):
    machine.commit({"Makefile": "test:\n\tgrep -q untouched other.txt\n"})
    machine.write({"Makefile": "all:\n\ttrue\n", "other.txt": "broken\n"})
    ran = verify(machine, "--check", "true")
    assert (ran.code, [check["command"] for check in ran["checks"]]) == (1, ["true", "make test"])


def test_a_dependency_that_the_change_bumps_is_installed_before_it_is_judged(machine):
    machine.commit({"composer.json": '{"require": {"php": "7"}}', "composer.lock": ""})
    machine.write({"composer.json": '{"require": {"php": "99"}}'})
    ran = verify(machine, "--check", "true")
    assert ran.code == 1 and "could not be set up" in ran["summary"]
