import pytest

from olympus.core.decision import TaskSpec
from olympus.core.goal import read_goal
from olympus.core.records import Settings
from olympus.models.presets import run_harness
from olympus.models.routing import routes_for

GATEWAY = '[gateway]\nbase_url = "http://127.0.0.1:9/v1"\n'
CHAIN = '[chains]\nquick = ["one", {model = "two", effort = "low"}]\n'


@pytest.fixture
def routes(config_files, definitions):
    def of(text="", role="kovan", task=None, goal="goal", **layers):
        config = config_files.load(text, **layers).config
        settings = Settings(goal=read_goal(goal, definitions.templates, may_maintain=False), config=config)
        spec = task and TaskSpec(id="t", role=role, goal="g", **task)
        found = routes_for(
            settings, definitions, run_harness(config, definitions.catalog) or "codex", definitions.roles[role], spec
        )
        return [" ".join(word or "-" for word in (route.harness, route.model, route.effort)) for route in found]

    return of


@pytest.mark.parametrize(
    ("flags", "role", "route"),
    [
        ({}, "kovan", "codex - -"),
        ({"preset": "olympus"}, "kael", "codex gpt-6.1-sol high"),
        ({"preset": "olympus", "harness": "pi"}, "thales", "pi gpt-6.1-sol xhigh"),
        ({"preset": "codex"}, "kovan", "codex gpt-6-luna max"),
        ({"preset": "codex", "effort": "Off"}, "kael", "codex gpt-6.1-sol low"),
        ({"preset": "claude"}, "kovan", "claude sonnet high"),
        ({"preset": "claude", "harness": "pi"}, "thales", "pi claude-opus-5-6 xhigh"),
        ({"preset": "qwen"}, "vera", "qwen - -"),
        ({"preset": "mixed"}, "kovan", "codex gpt-6-luna max"),
        ({"preset": "mixed"}, "vera", "claude sonnet high"),
        ({"preset": "mixed", "harness": "codex"}, "vera", "claude sonnet high"),
        ({"preset": "mixed", "harness": "hermes"}, "vera", "hermes claude-sonnet-5-6 high"),
        ({"preset": "mixed", "model": "gpt-5.5"}, "vera", "codex gpt-5.5 high"),
    ],
)
def test_presets(routes, flags, role, route):
    assert routes(role=role, **flags) == [route]


def test_a_custom_preset_and_a_role_replace_only_what_they_name(routes):
    text = """preset = "team"
        [presets.base]
        extends = "mixed"
        roles.kovan = {harness = "pi", model = "zai/glm-5.3"}
        [presets.team]
        extends = "base"
        roles.vera.effort = "max"
        [roles.kovan]
        effort = "low"
    """
    assert routes(text, harness="codex") == ["pi zai/glm-5.3 low"]
    assert routes(text, "vera") + routes(text, "kael") == ["claude sonnet max", "codex gpt-6.1-sol high"]


def test_a_role_beats_the_general_setting_unless_that_comes_later(routes):
    text = 'model = "all"\neffort = "low"\n[roles.kovan]\nmodel = "own"\neffort = "high"\n'
    text += '[roles.vera]\ncategory = "quick"\n'
    assert routes(text + CHAIN) + routes(text, "kael") == ["codex own high", "codex all low"]
    assert routes(text + CHAIN, "vera") == ["codex one low", "codex two low"]
    assert routes(text, model="flag") + routes(text, "vera", model="flag") == ["codex flag high", "codex flag low"]


def test_a_named_model_beats_any_category(routes):
    assert routes(CHAIN, task={"category": "quick"}, preset="olympus") == ["codex one max", "codex two low"]
    assert routes(CHAIN, task={"category": "quick", "model": "mine"}, model="flag") == ["codex mine -"]
    assert routes(CHAIN, task={"category": "quick"}, model="flag") == ["codex flag -"]
    assert routes(CHAIN, goal="/explore it") == ["codex one -", "codex two low"]
    assert routes(CHAIN, goal="/explore it", preset="olympus") == ["codex gpt-6-luna max"]
    assert routes(GATEWAY + 'model = "served"', goal="/explore it") == ["codex served -"]


def test_entries_that_can_be_served_come_first_and_none_is_lost(routes):
    models = [route.split()[1] for route in routes(goal="/explore it", harness="claude")]
    assert models == ["haiku", "-", "gpt-6-luna", "glm-5.3-flash", "deepseek-flash"]
    models = [route.split()[1] for route in routes(GATEWAY, goal="/explore it", harness="claude")]
    assert models == ["gpt-6-luna", "claude-haiku-5-5", "glm-5.3-flash", "deepseek-flash", "-"]


def test_a_template_alone_never_changes_the_provider(routes):
    assert routes(goal="/explore it", harness="pi") == ["pi - -"]
    assert routes(CHAIN, goal="/explore it", harness="pi") == ["pi one -", "pi two low"]


def test_a_hint_goes_to_its_own_harness_only_where_the_user_chose_none(routes):
    assert routes(task={"model": "Haiku"}) == ["claude haiku -", "codex claude-haiku-5-5 -"]
    assert routes(model="opus", harness="codex") == routes(GATEWAY, model="opus") == ["codex claude-opus-5-6 -"]
    assert routes(GATEWAY + 'model = "opus"') == ["codex opus -"]


def test_an_inline_model_brings_its_harness_id_and_efforts(routes):
    text = '[models."me/fast"]\nharness = "pi"\nid = "zai/glm-9"\nefforts = ["high"]'
    assert routes(text, model="me/fast", effort="low", harness="codex") == ["pi zai/glm-9 high"]


def test_free_sends_everything_to_the_gateways_model(routes):
    pinned = (
        'preset = "team"\npresets.team.extends = "free"\nroles.kovan.model = "paid"\nroles.vera.category = "deep"\n'
    )
    text = pinned + GATEWAY + 'model = "gratis"'
    tried = routes(text, task={"model": "opus"}), routes(text, "vera", goal="/critic it"), routes(text, model="paid")
    assert tried == (["codex gratis -"],) * 3
    assert routes(pinned + GATEWAY) == ["codex auto -"]
