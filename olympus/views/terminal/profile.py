"""Each role's routes, and the file or flag that decided each part of them."""

from collections.abc import Callable, Iterator
from typing import Any

from olympus.core.config import Config, Key
from olympus.core.definitions import Definitions
from olympus.models.presets import ladder
from olympus.models.routing import Planner
from olympus.views.terminal.columns import columns

_FIELDS = ("harness", "model", "effort")


def profile(
    config: Config,
    definitions: Definitions,
    harness: str,
    login: Callable[[str, str], str],
    source: Callable[[Key], str],
) -> Iterator[dict[str, Any]]:
    """Yields each role's routes. `harness` is the run's, and `login` gives a harness's state where a role runs."""

    def decider(key: Key | None, field: str) -> str:
        if not key:
            return "first one ready" if field == "harness" else "the harness"
        return f"preset {config.preset} ({source(key)})" if key[0] == "preset" else source(key)

    for role in definitions.roles.values():
        for step, arm in enumerate((None, *ladder(config, definitions.catalog, role))):
            for fallback, option in enumerate(Planner(config, definitions, harness, role, arm).options()):
                yield {
                    "role": role.id,
                    "step": step,
                    "fallback": fallback,
                    **option.route.model_dump(),
                    "login": login(role.id, option.route.harness),
                    "decided_by": {field: decider(option.decided_by.get(field), field) for field in _FIELDS},
                }


def profile_table(rows: list[dict[str, Any]]) -> str:
    """Returns the profile as a table. Sources are numbered, since paths are too long for a column."""
    sources = list(dict.fromkeys(source for row in rows for source in row["decided_by"].values()))
    lines = [
        (
            "...then" if row["fallback"] else "...if rejected" if row["step"] else row["role"],
            *(f"{row[field] or 'default'} [{sources.index(row['decided_by'][field]) + 1}]" for field in _FIELDS),
            row["login"],
        )
        for row in rows
    ]
    legend = columns((f"[{number}]", source) for number, source in enumerate(sources, 1))
    return f"{columns([('ROLE', 'HARNESS', 'MODEL', 'EFFORT', 'LOGIN'), *lines])}\n\nDecided by:\n{legend}"
