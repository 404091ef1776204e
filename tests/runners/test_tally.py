from olympus.runners.tally import Tally


def test_only_the_projects_own_path_is_taken_out_of_an_id():
    tally = Tally(root="/app")
    tally.add("passed", "shop/app/test_a.py", "test_a[/app/data-/apple]")
    tally.add("failed", "a.js", "one\nline\udc80")
    result = tally.result()
    assert result.passed == ("shop/app/test_a.py::test_a[…/data-/apple]",)
    assert result.failed == ("a.js::one…aline…dc80",)
