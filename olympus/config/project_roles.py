"""The roles that a project adds. Each has the access, the duties and by default the route of a built-in one."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from olympus.config.files import suggest, validate
from olympus.core.config import Effort, ModelName
from olympus.core.decision import Words
from olympus.core.definitions import Definitions, Duty, Role
from olympus.core.errors import UsageError
from olympus.core.schema import Schema
from olympus.core.text import one_line

_ROUTE = ("harness", "model", "category")


class _RoleFile(Schema):
    """What a project's role file may say."""

    job: Words
    access: Literal["read", "shell", "write"]
    duties: tuple[Duty, ...] = ()
    web: bool = False
    model: ModelName | None = None
    effort: Effort | None = None
    prompt: Words


def project_role(path: Path, fields: dict[str, Any], built_in: Mapping[str, Role]) -> Role:
    name = path.stem.lower()
    if fields.keys() == {"prompt"}:
        advice = "To add a role, give its `job` and `access` between `+++` lines."
        raise UsageError(f"{path}: there is no role `{path.stem}`.{suggest(name, list(built_in))} {advice}")
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name):
        raise UsageError(f"{path}: a role's name is a letter, then at most 31 letters, digits, `-` and `_`.")
    own = validate(_RoleFile, fields, lambda _: path)
    like = next(
        role for role in built_in.values() if role.access == own.access and not {"lead", "review"} & set(role.duties)
    )
    if not set(own.duties) <= set(like.duties):
        raise UsageError(f"{path}: a project's role has the duties that go with its access. Remove `duties`.")
    if own.web and not like.web:
        raise UsageError(f"{path}: only a role that reads, and no more, may search the web. Remove `web`.")
    job = one_line(own.job, 300)
    # A role with a shell must know the rules of its copy, which the built-in role's prompt has.
    opening = f"You are {name}." if own.access == "read" else f"{like.prompt}\n\nHere your name is {name}."
    prompt = f"{opening} Your job: {job}\n\n{own.prompt}"
    said = {"id": name, "like": like.id, "job": job, "web": own.web, "prompt": prompt}
    return like.model_copy(update=said | {"route": own.model_dump(include={"model", "effort"}, exclude_none=True)})


def declared_routes(definitions: Definitions) -> dict[str, Any]:
    """Returns the layer of configuration that the roles' own files come to."""
    routes = {role.id: dict(role.route) for role in definitions.roles.values() if role.route}
    return {"roles": routes} if routes else {}


def inherit_settings(merged: dict[str, Any], definitions: Definitions) -> None:
    """Gives each added role what the configuration says of the role that it is like, unless it has its own."""
    tables = merged.get("roles")
    for role in definitions.roles.values() if isinstance(tables, dict) else ():
        assert isinstance(tables, dict)
        own, other = tables.get(role.id, {}), tables.get(role.like)
        if isinstance(own, dict) and isinstance(other, dict):
            skipped = _ROUTE if any(key in own for key in _ROUTE) else ()
            tables[role.id] = {key: value for key, value in other.items() if key not in skipped} | own
