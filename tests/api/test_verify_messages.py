"""What `olympus verify` says to a user, and what it tells them to do next."""


def test_a_merge_is_not_judged_while_its_conflicts_are_unresolved(machine):
    machine.sh("git branch topic")
    machine.commit({"other.txt": "ours\n"})
    machine.sh("git switch -q topic; echo theirs > other.txt; git commit -qam theirs; ! git merge main")
    ran = machine.olympus("verify", "--check", "true")
    assert ran.code == 2 and "markers are still in other.txt" in ran.err
    machine.write({"other.txt": "both\n"})
    assert machine.olympus("verify", "--check", "true").code == 0
