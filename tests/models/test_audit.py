import json

import pytest

from olympus.config.definitions import load_portfolio
from olympus.models.audit import Inventory, audit, placements


@pytest.fixture
def report(definitions):
    def of(inventory, *wishes):
        return audit(Inventory.model_validate(inventory), definitions.catalog, load_portfolio(), *wishes)

    return of


@pytest.mark.parametrize(
    ("model", "coverage", "states", "disposition"),
    [
        ("openai/gpt-6-astra", "exact", "optimized eligible recommended", "recommended"),
        ("gpt-6-astra-pro", "declared_inheritance", "optimized unmeasured", "unmeasured"),
        ("gpt-6-astra-turbo", "missing", "unmeasured", "unmeasured"),
        ("deepseek-flash", "declared_inheritance", "optimized eligible recommended", "recommended"),
        ("kimi-k3", "missing", "eligible recommended", "recommended"),
        ("gpt-5.6-sol", "missing", "eligible", "eligible_not_selected"),
        ("claude-fable-5", "missing", "excluded", "excluded_superseded"),
        ("claude-fable-5.1", "missing", "unmeasured", "unmeasured"),
        ("qwen3.8-flash", "missing", "unmeasured", "unmeasured"),
        ("minimax/MiniMax-M3", "intentional_exclusion", "unmeasured", "unmeasured"),
    ],
)
def test_a_row(report, model, coverage, states, disposition):
    (row,) = report({"models": [model]})["rows"]
    assert (row["coverage"], row["states"], row["disposition"]) == (
        coverage,
        ["supported", *states.split()],
        disposition,
    )


def test_every_built_in_placement_was_ruled_on(definitions):
    rulings = load_portfolio().rulings
    for model, category in placements(definitions.catalog):
        assert rulings[model].disposition == "eligible" and category in rulings[model].categories, model


def test_the_digest_follows_the_content_and_not_its_form(report):
    one = report({"models": ["kimi-k3", "Kimi-K3", "x/kimi-k3"]})
    assert one == report({"data": [{"id": "x/kimi-k3"}], "available_models": ["Kimi-K3", " kimi-k3", "kimi-k3"]})
    assert [row["aliases"] for row in one["rows"]] == [["Kimi-K3", "kimi-k3"], ["x/kimi-k3"]]
    others = [report({"models": ["kimi-k3"]}), report({"models": []}), report({"status": "cold"})]
    assert len({each["digest"] for each in (one, *others)}) == 4 and 'read_date": null' in json.dumps(one)


def test_gaps_keep_required_and_recommended_apart(report):
    inventory = {"models": ["openai/gpt-6-astra", "hy3", "kimi-k3", "new"]}
    found = report(inventory, ["GPT-6-Astra", "hy3", "kimi-k3", "gone"], ["new"], {"kimi-k3": "no licence"})
    assert found["summary"]["required_gaps"] == {
        "gone": "absent",
        "hy3": "unmeasured",
        "kimi-k3": "excluded_runtime_incompatible",
    }
    assert found["summary"]["recommended_gaps"] == {"new": "unmeasured"} and len(found["rows"]) == 4
