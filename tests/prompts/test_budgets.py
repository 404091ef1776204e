import re

import pytest

from olympus.core.goal import read_goal
from olympus.core.guidance import Guidance
from olympus.core.records import Route, Settings
from olympus.prompts.preview import preview

_RULING_WORD = re.compile(r"\b(must|never|always|should|do not|don't)\b", re.I)


def sentences(text):
    return re.split(r"(?<=[.!?:])\s+(?=[A-Z])", text.strip())


def tuning_texts(catalog):
    for calibration in catalog.calibrations.values():
        yield from (calibration.worker, calibration.composer)
    yield from (overlay.text for overlay in catalog.overlays.values())


@pytest.fixture
def blocks(config_files, definitions):
    config = config_files.load().config

    def of(role, model=None, effort=None, harness="codex", goal="goal"):
        settings = Settings(goal=read_goal(goal, definitions.templates, may_maintain=False), config=config)
        route = Route(harness=harness, model=model, effort=effort)
        return {
            block.name: block.text
            for block in preview(settings, definitions, definitions.roles[role], route, Guidance())
        }

    return of


def test_the_preamble_fits_the_smallest_model(definitions):
    """A directive is any sentence of a numbered rule, or one elsewhere with a word of command."""
    lines = definitions.preamble.splitlines()
    numbered = [s for line in lines if re.match(r"\d+\. ", line) for s in sentences(line.partition(" ")[2])]
    others = [s for line in lines if not re.match(r"\d+\. ", line) for s in sentences(line) if _RULING_WORD.search(s)]
    assert len(definitions.preamble.encode()) <= 2770
    assert 0 < len(numbered + others) <= 10


def test_no_block_has_more_than_three_sentences(definitions):
    assert [text for text in tuning_texts(definitions.catalog) if len(sentences(text)) > 3] == []


def test_no_block_lets_kaels_criteria_end_a_task_whose_goal_is_not_met(definitions):
    early = re.compile(r"verify once|criteria (hold|are (all|the full))|(meets|beyond) (the|your) criteria", re.I)
    assert list(filter(early.search, tuning_texts(definitions.catalog))) == []


def test_no_prompt_shows_a_labelled_bad_example(definitions):
    prompts = [each.prompt for each in (*definitions.roles.values(), *definitions.templates.values())]
    texts = [definitions.preamble, *prompts, *tuning_texts(definitions.catalog)]
    assert [text for text in texts if re.search(r"(?im)(^\W*|\. )(bad|wrong|incorrect)( example)?\W{0,2}:", text)] == []


def test_all_of_olympuss_own_text_stays_under_8000_bytes_for_every_role(blocks, definitions):
    longest = sum(sorted(len(text.encode()) + 40 for text in tuning_texts(definitions.catalog))[-2:])
    goal = "/implement goal\nlong-mode\nfast-mode\nsurgical-mode"
    for role in definitions.roles:
        sent = blocks(role, goal=goal)
        # Kael's budget is for his instructions; his first message is mostly the user's and the project's.
        own = sent["role"] if role == "kael" else "\n\n".join(sent.values())
        assert len(own.encode()) + longest <= 8000, role


def test_siblings_share_their_opening_bytes(blocks, definitions):
    workers = [blocks(role, "gpt-6-astra", "high") for role in definitions.roles if role != "kael"]
    assert {next(iter(sent.values())) for sent in workers} == {definitions.preamble}
    one, other = blocks("kovan", "opus", "max", goal="one"), blocks("kovan", "kimi-k3", "low", goal="other")
    assert (one["preamble"], one["role"]) == (other["preamble"], other["role"])


def test_every_family_but_minimax_is_calibrated_for_both_jobs_with_its_grounds(definitions):
    catalog = definitions.catalog
    assert set(catalog.calibrations) == set(catalog.families) - {"minimax"} | set(catalog.contracts) | {"generic"}
    assert (len(catalog.families), len(catalog.contracts)) == (13, 2)
    for calibration in catalog.calibrations.values():
        assert calibration.reason and calibration.source and calibration.worker != calibration.composer
        assert "stop when you have verified the result" in calibration.worker.lower()
        assert not re.search("monitor|chain of thought", calibration.worker + calibration.composer)


@pytest.mark.parametrize(
    ("model", "effort", "name"),
    [
        *(("gpt-5.6-sol", effort, "gpt") for effort in ("high", "xhigh", "max")),
        *(("gpt-5.6-sol", effort, None) for effort in (None, "none", "minimal", "low", "medium")),
        ("deepseek-flash", None, "deepseek-v4.1-flash"),
        (None, "high", "generic"),
    ],
)
def test_calibration_is_for_high_effort_only(blocks, definitions, model, effort, name):
    table = definitions.catalog.calibrations.get(name)
    assert blocks("kovan", model, effort).get("calibration") == (table and f"Calibration: {name}\n{table.worker}")
    assert blocks("kael", model, effort).get("calibration") == (table and f"Calibration: {name}\n{table.composer}")


@pytest.mark.parametrize(
    ("role", "model", "harness", "goal", "overlay"),
    [
        ("kovan", "gpt-5.6-sol", "codex", "goal", "sol_on_codex"),
        ("kovan", "gpt-6-astra", "codex", "goal", None),
        ("kovan", "gpt-5.6-sol", "pi", "goal", None),
        ("veyra", "gpt-6-astra", "hermes", "goal\nfast-mode", "gpt_on_hermes"),
        ("veyra", "gpt-6-astra", "hermes", "goal", None),
        ("kovan", "opus", "claude", "goal", "claude_on_claude_code"),
        ("kovan", "opus", "hermes", "goal\nfast-mode", None),
        ("kovan", "kimi-k3", "kimi", "goal", None),
        ("argus", "opus", "claude", "goal", None),
        ("kael", "opus", "claude", "goal", None),
    ],
)
def test_an_overlay_is_only_for_its_pair(blocks, definitions, role, model, harness, goal, overlay):
    expected = overlay and f"Throughput: {definitions.catalog.overlays[overlay].text}"
    assert blocks(role, model, "low", harness, goal).get("throughput") == expected
