import pytest

from tests.support.moves import CHECK, FIX, delegate, does, finish, report, say, sh, simple_fix, task

FINDING = [{"severity": "material", "text": "the edge case is missed"}]


def then(script, *decisions, **workers):
    """Kael's further decisions, after the first."""
    return script | workers | {"kael": [script["kael"][0], *decisions, finish()]}


def review(id="review", **fields):
    return delegate(task(id, "vera"), final=True, **fields)


def test_a_change_that_nothing_checks_needs_a_review_of_the_goal_and_the_diff(fake_harness):
    goal = "put the right word in,\nexactly ``` as I say"
    ran = fake_harness.run(
        then(simple_fix(), review()), goal=goal, check=None, criteria=["it is short"], avoid=["capitals"]
    )
    told = fake_harness.heard_by("vera")[0].text
    assert ran.ending == (0, "complete", None) and ran.rules == [] and "only Vera's review" in ran["summary"]
    assert goal in told and "+right" in told
    assert all(
        "it is short" in heard.text and "capitals" in heard.text
        for heard in fake_harness.heard[:2] + fake_harness.heard[-1:]
    )


def test_a_review_holds_for_its_tree_only(fake_harness):
    later = delegate(task("more"), final=True)
    ran = fake_harness.run(
        then(simple_fix(), delegate(task("review", "vera")), later, more=does("echo x >> word.txt")), check=None
    )
    assert ran.ending == (1, "stopped", "completion")


def test_a_finding_stays_open_until_a_later_review_or_the_user_closes_it(fake_harness):
    script = {"kael": [delegate(task("fix"), task("review", "vera", after=["fix"]), final=True), finish()]}
    script |= {"fix": does(FIX), "review": [report(verdict="reject", findings=FINDING)]}
    assert fake_harness.run(script).ending == (1, "stopped", "completion")
    assert fake_harness.resume().code == 1
    assert fake_harness.resume(approve=True).code == 0
    fake_harness.machine.sh("git checkout -q .")
    assert fake_harness.run(then(script, review("again"))).code == 0
    assert "the edge case is missed" in fake_harness.heard_by("again")[0].text


def test_the_user_can_close_a_finding_that_kael_gave_up_on(fake_harness):
    first = delegate(task("fix"), task("review", "vera", after=["fix"]), final=True)
    script = {
        "kael": [first, finish("blocked"), finish()],
        "fix": does(FIX),
        "review": [report(verdict="reject", findings=FINDING)],
    }
    assert fake_harness.run(script)["renewable"] == ["findings"]
    assert fake_harness.resume(approve=True).ending == (0, "complete", None)


def test_renewing_a_quota_closes_no_finding(fake_harness):
    fake_harness.machine.configure("[limits]\ntokens = 600")
    first = delegate(task("fix"), task("review", "vera", after=["fix"]))
    ran = fake_harness.run(
        {"kael": [first, finish()], "fix": does(FIX), "review": [report(verdict="reject", findings=FINDING)]}
    )
    assert (ran.rules, ran["renewable"]) == (["completion", "quota"], ["quota"])
    assert fake_harness.resume(approve=True).ending == (1, "stopped", "completion")


def test_a_review_that_is_asked_for_again_is_asked_for_with_its_findings(fake_harness):
    fake_harness.run(then(simple_fix(), review(), review=[report(findings=["too short"]), report()]), check=None)
    assert "with any findings" in fake_harness.heard_by("review")[1].text


def test_a_declared_kind_binds_no_further_than_its_rule(fake_harness):
    unasked = delegate(task("tune", "helios", basis="user_request"), kind="optimization")
    talos = delegate(task("guard", "talos", basis="security_defect"), kind="security_bug")
    argus = delegate(task("hunt", "argus", basis="cause_unknown"), task("fix"), kind="functional_bug", final=True)
    ran = fake_harness.run({"kael": [unasked, talos, argus, finish("failed")], "fix": does(FIX)})
    assert (ran.code, ran.rules) == (0, ["routing"])


def test_findings_are_the_answer_where_nothing_was_to_be_changed(fake_harness):
    script = {"kael": [review()], "review": [report("two faults", findings=FINDING)]}
    ran = fake_harness.run(script, goal="/critic the word", check=None)
    assert (ran["status"], ran["summary"]) == ("answered", "two faults")


@pytest.mark.parametrize(
    ("check", "reviewed", "code"), [("false", True, 0), ("false", False, 1), ("grep -qx wrong word.txt", True, 1)]
)
def test_kael_withdraws_a_check_only_with_a_review_and_if_it_never_passed(fake_harness, check, reviewed, code):
    withdrawal = review(checks=[]) if reviewed else finish(checks=[])
    assert (
        fake_harness.run(
            {"kael": [delegate(task("fix"), final=True, checks=[check]), withdrawal, finish()], "fix": does(FIX)}
        ).code
        == code
    )


def test_no_check_of_kaels_can_prepare_the_ground_for_another(fake_harness):
    script = simple_fix("echo almost > word.txt")
    script["kael"][0] = delegate(task("fix"), final=True, checks=[FIX, "grep -q right word.txt"])
    ran = fake_harness.run(script)
    assert [check["after"] for check in ran["checks"]] == ["fail", "pass", "fail"]


def test_an_answer_passes_the_users_checks_and_skips_the_configured_ones(fake_harness):
    fake_harness.machine.commit({".olympus/config.toml": 'checks = ["false"]'})
    assert fake_harness.run({"kael": [finish()]}, check="true").ending == (0, "answered", None)
    assert fake_harness.run({"kael": [finish()]}).ending == (1, "stopped", "completion")


@pytest.mark.parametrize(("check", "status"), [("true", "stopped"), (None, "answered")])
def test_a_writer_who_changed_nothing_never_completes(fake_harness, check, status):
    assert fake_harness.run(simple_fix("true"), check=check)["status"] == status


@pytest.mark.parametrize("check", ["python3 -m unittest; true", "no-such-program", "read line", "sleep 60"])
def test_a_check_that_tests_nothing_cannot_start_or_hangs_is_no_pass(fake_harness, check):
    fake_harness.machine.configure("[limits]\ncheck_timeout = 1")
    ran = fake_harness.run(
        {"kael": [delegate(task("fix"), final=True), finish("failed")], "fix": does(FIX)}, check=check
    )
    assert ran["checks"][0]["after"] == "fail"


def test_the_summary_tells_of_checks_that_prove_little(fake_harness, tmp_path):
    fake_harness.machine.configure(f'[workspace]\nwritable = ["{tmp_path}"]')
    assert "No test or check fails without the change" in fake_harness.run(simple_fix(), check="true")["summary"]
    fake_harness.machine.sh("git checkout -q .")
    flaky = f"{CHECK} && {{ test -e {tmp_path}/ran || ! touch {tmp_path}/ran; }}"
    assert "both passed and failed" in fake_harness.run(simple_fix(), check=flaky)["summary"]


def test_an_unfinished_writer_is_continued_or_dropped(fake_harness):
    first = delegate(
        task("fix"), task("extra", write=["extra.txt"]), task("late", write=["late.txt"], after=["extra"]), final=True
    )
    script = {"kael": [first, finish(), finish(drop=["extra", "late"])], "fix": does(FIX)}
    ran = fake_harness.run(script | {"extra": [sh("touch extra.txt"), report(status="failed")]})
    assert (ran.code, ran["changed"], ran["dropped"]) == (0, ["word.txt"], ["extra", "late"])
    assert ran.tasks["late"]["status"] == "skipped" and not fake_harness.heard_by("late")
    assert "extra.txt" in fake_harness.machine.olympus("diff", "--task", "extra").out


def test_dropping_merged_work_takes_it_out_again(fake_harness):
    script = {"kael": [delegate(task("fix"), task("extra", write=["extra.txt"])), finish(drop=["extra"])]}
    assert fake_harness.run(script | {"fix": does(FIX), "extra": does("touch extra.txt")})["changed"] == ["word.txt"]


def test_the_middle_of_a_refactor_may_be_red(fake_harness):
    script = {
        "kael": [delegate(task("one")), delegate(task("two"), checks=["true"]), delegate(task("fix"), final=True)]
    }
    ran = fake_harness.run(
        script | {"one": does("echo 1 > word.txt"), "two": does("echo 2 > word.txt"), "fix": does(FIX)}
    )
    told = [heard.text for heard in fake_harness.heard_by("kael")]
    assert ran.code == 0 and CHECK not in told[1] and f"`{CHECK}` fails" in told[2]


@pytest.mark.parametrize(("target", "code"), [(6, 0), (3, 1)])
def test_an_optimization_is_measured_by_the_runtime(fake_harness, target, code):
    fake_harness.machine.commit({"word.txt": "far too long\n"})
    measure = {"command": "wc -c < word.txt", "target": target, "direction": "lower"}
    kinder = finish(measure=measure | {"target": 100})
    ran = fake_harness.run(
        {"kael": [delegate(task("fix"), final=True, kind="optimization", measure=measure), kinder], "fix": does(FIX)}
    )
    assert ran.code == code
    assert ran["measure"] == measure | {"before": 13, "after": 6, "delta": -7}


def test_a_measure_that_gives_no_number_can_be_mended(fake_harness):
    measure = {"command": "wc word.txt", "target": 6, "direction": "lower"}
    mended = finish(measure=measure | {"command": "wc -c < word.txt"})
    assert (
        fake_harness.run({"kael": [delegate(task("fix"), final=True, measure=measure), mended], "fix": does(FIX)}).code
        == 0
    )


def test_a_reply_without_a_report_gets_one_request_for_it(fake_harness):
    script = simple_fix() | {"fix": [sh(FIX), say("All fine!"), report()]}
    assert fake_harness.run(script).code == 0
    assert len({heard.session for heard in fake_harness.heard_by("fix")}) == 1
    ran = fake_harness.run(script | {"fix": [say("All fine!")]})
    assert ran.tasks["fix"]["status"] == "failed" and len(fake_harness.heard_by("fix")) == 2


def test_edited_tests_are_named_even_if_kael_gives_up(fake_harness):
    fake_harness.machine.commit({"package.json": '{"scripts": {"test": "sh verify"}}', "verify": f"{CHECK}\n"})
    script = {"kael": [delegate(task("fix", write=["verify"])), finish("failed")], "fix": does("echo true > verify")}
    assert fake_harness.run(script, check="false && npm test")["edited_tests"] == ["verify"]
