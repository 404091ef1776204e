"""`models`: list, show, probe and audit."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from olympus.api.effective_config import effective_config
from olympus.config.definitions import load_definitions, load_portfolio
from olympus.config.files import validate
from olympus.core.config import RouteConfig
from olympus.core.errors import UsageError
from olympus.core.text import printable
from olympus.models.facts import facts, known_models
from olympus.views.terminal.columns import columns

_LARGEST_INVENTORY = 4_000_000


async def listing(arguments: Namespace) -> int:
    if arguments.measured:
        return await _measured(arguments)
    definitions, layered, _ = effective_config(arguments.directory)
    config, catalog = layered.config, definitions.catalog
    models = [facts(name, config, catalog) for name in known_models(config, catalog)]
    chains = {
        name: [entry.model_dump(exclude_none=True) for entry in chain]
        for name, chain in (catalog.chains | config.chains).items()
    }
    presets = {name: preset.description for name, preset in (catalog.presets | config.presets).items()}
    if arguments.json:
        print(json.dumps({"models": models, "hints": catalog.hints, "chains": chains, "presets": presets}))
        return 0
    rows = [
        (
            m["model"],
            m["family"],
            m["calibration"]["name"],
            *((m["prices"] or {}).get(k) for k in ("input", "cached", "output")),
        )
        for m in models
    ]
    tables: list[list[tuple[object, ...]]] = [
        [("MODEL", "FAMILY", "CALIBRATION", "$/M IN", "CACHED", "OUT"), *rows],
        [("HINT", "MODEL"), *catalog.hints.items()],
        [("CATEGORY", "CHAIN"), *((name, [" ".join(e.values()) for e in chain]) for name, chain in chains.items())],
        [("PRESET", ""), *presets.items()],
    ]
    print("\n\n".join(map(columns, tables)))
    return 0


async def show(arguments: Namespace) -> int:
    definitions, layered, _ = effective_config(arguments.directory)
    known = facts(_model_id(arguments), layered.config, definitions.catalog)
    if arguments.json:
        print(json.dumps(known))
        return 0
    rows: list[tuple[str, object]] = []
    for name, value in known.items():
        rows += [(f"{name}.{k}", v) for k, v in value.items()] if isinstance(value, dict) else [(name, value)]
    print(columns(rows), "\nPrices are in dollars per million tokens. A dash is not known.", sep="\n")
    return 0


async def probe(arguments: Namespace) -> int:
    from olympus.api.probe import probe

    definitions, layered, _ = effective_config(arguments.directory, vars(arguments))
    found = await probe(_model_id(arguments), layered.config, definitions)
    where = f" on {found.harness}" if found.harness else ""
    words = f"{found.model}{where}: {found.result.replace('auth_required', 'login needed')}. {found.detail}"
    print(json.dumps(asdict(found)) if arguments.json else printable(words.strip()))
    return 0 if found.result == "accepted" else 1


async def audit(arguments: Namespace) -> int:
    from olympus.models.audit import STATES, Inventory, audit

    if bool(arguments.inventory) == bool(arguments.file):
        raise UsageError("Name one inventory: a JSON file, or - for standard input.")
    source = arguments.inventory or arguments.file
    name = "Standard input" if source == "-" else source
    inventory = validate(Inventory, _read_inventory(source, name), lambda _: name)
    exclusions = dict(map(_exclusion, arguments.intentional_exclusion))
    required, recommended = arguments.required_model, arguments.recommended_model
    report = audit(inventory, load_definitions().catalog, load_portfolio(), required, recommended, exclusions)
    summary = report["summary"]
    if arguments.json:
        print(json.dumps(report))
    else:
        fields = ("model", "family", "coverage", "calibration", "price", "categories", "states")
        totals = [
            ("inventory", inventory.status),
            ("models", {state: summary[state] for state in STATES}),
            ("required gaps", summary["required_gaps"]),
            ("recommended gaps", summary["recommended_gaps"]),
            ("digest", report["digest"]),
        ]
        rows = [[field.upper() for field in fields], *([row[field] for field in fields] for row in report["rows"])]
        print(columns(rows), columns(totals), sep="\n\n")
    return 1 if summary["required_gaps"] else 0


async def _measured(arguments: Namespace) -> int:
    from olympus.api.measured import measure
    from olympus.views.measured import table

    found = await measure(lambda warning: print(printable(warning), file=sys.stderr))
    if arguments.json:
        print(json.dumps({"runs": found.runs, "measured": [each.model_dump() for each in found.records()]}))
    else:
        print(table(found.records(), found.runs))
    return 0


def _model_id(arguments: Namespace) -> str:
    return str(validate(RouteConfig, {"model": arguments.id}, lambda _: "ID").model)


def _exclusion(argument: str) -> tuple[str, str]:
    name, _, reason = (part.strip() for part in argument.partition("="))
    if not (name and reason):
        raise UsageError(f"--intentional-exclusion takes ID=REASON, not {argument!r}.")
    return name, reason


def _read_inventory(source: str, name: str) -> dict[str, Any]:
    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            raw = file.read(_LARGEST_INVENTORY + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}.") from None
    if len(raw) > _LARGEST_INVENTORY:
        raise UsageError(f"{name} is over {_LARGEST_INVENTORY:,} bytes. Keep only the ids.")
    try:
        data = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not valid JSON: {error}.") from None
    return data if isinstance(data, dict) else {"models": data}
