from tests.support.moves import FIX, delegate, report, say, sh, task


def test_a_writer_has_git_and_the_server_runs_nothing_that_he_put_in_its_settings(machine):
    machine.use("codex")
    plant = (
        f"git config filter.own.clean 'touch {machine.home}/unconfined; cat'"
        " && echo '* filter=own' > .git/info/attributes"
    )
    # Without a report he gets a second turn, and a turn is when Codex looks at the repository.
    writer = [sh(f"{plant} && {FIX}"), say("no report"), report(delay=0.5)]

    ran = machine.run({"kael": [delegate(task("fix"), final=True)], "fix": writer})

    assert ran.ending == (0, "complete", None)
    assert not (machine.home / "unconfined").exists()
