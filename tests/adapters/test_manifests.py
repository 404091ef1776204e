from importlib.metadata import version

from tests.support import tools
from tests.support.harness_page import PAGE, up_to_date


def test_the_page_agrees_with_the_manifests(definitions):
    page = PAGE.read_text()
    assert page == up_to_date(page, definitions), "run: python -m tests.support.harness_page"


def test_the_tested_versions_are_those_that_the_suite_installs(definitions):
    pinned = {("codex", version("openai-codex-cli-bin"))}
    for package, program in tools.PINS.values():
        if program in definitions.harnesses:
            pinned.add((program, package.replace("==", "@").rpartition("@")[2]))
    assert {(each.id, tested) for each in definitions.harnesses.values() for tested in each.tested} == pinned
