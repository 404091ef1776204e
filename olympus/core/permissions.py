"""What a run may do, frozen when it starts. A later policy can take away from it, and never add."""

import hashlib
import json
from typing import get_args

from pydantic import Field

from olympus.core.config import Config
from olympus.core.definitions import Access, Bounds, Definitions, Specialist, Template
from olympus.core.errors import UsageError
from olympus.core.schema import Schema


class Permissions(Schema):
    """What a run may do."""

    access: dict[str, Access]
    web: tuple[str, ...]
    specialists: dict[str, Specialist]
    bounds: Bounds
    read_only_templates: tuple[str, ...]
    protected: tuple[str, ...]
    unprotected: tuple[str, ...]
    vendored: tuple[str, ...]
    deny: tuple[str, ...]
    ask: tuple[str, ...]
    writable: tuple[str, ...]
    mcp: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    @classmethod
    def of(cls, config: Config, definitions: Definitions) -> "Permissions":
        policy = definitions.policy
        return cls(
            access={role.id: role.access for role in definitions.roles.values()},
            web=tuple(role.id for role in definitions.roles.values() if role.web),
            specialists=policy.specialists,
            bounds=policy.bounds,
            read_only_templates=tuple(name for name, template in definitions.templates.items() if not template.writes),
            protected=policy.paths.protected,
            unprotected=policy.paths.unprotected,
            vendored=policy.paths.vendored,
            deny=config.authority.deny,
            ask=config.authority.ask,
            writable=config.workspace.writable,
            mcp={server: tuple(sorted(roles)) for server, roles in config.mcp.items() if roles},
        )

    @property
    def digest(self) -> str:
        """A hash that identifies these permissions. The order in which things are listed is no part of a policy."""
        fields = self.model_dump(mode="json", exclude=None if self.mcp else {"mcp"})
        return digest(
            {name: sorted(set(value)) if isinstance(value, list) else value for name, value in fields.items()}
        )

    def require(self, approved: str | None) -> None:
        if approved is not None and approved.strip().lower() != self.digest:
            raise UsageError(
                f"The authority in force is {self.digest}, not the one that --authority-digest names."
                " Review it with `olympus capabilities export --section authority`, then pass the new digest."
            )

    def narrowed(self, now: "Permissions") -> "Permissions":
        """Returns what both allow."""
        ranks = get_args(Access)
        return Permissions(
            access={role: min(had, now.access.get(role, had), key=ranks.index) for role, had in self.access.items()},
            web=_both(self.web, now.web),
            specialists=now.specialists
            | {name: _stricter(rule, now.specialists.get(name, rule)) for name, rule in self.specialists.items()},
            bounds=Bounds(**{name: min(bound, getattr(now.bounds, name)) for name, bound in self.bounds}),
            read_only_templates=_either(self.read_only_templates, now.read_only_templates),
            protected=_either(self.protected, now.protected),
            unprotected=_both(self.unprotected, now.unprotected),
            vendored=_either(self.vendored, now.vendored),
            deny=_either(self.deny, now.deny),
            ask=_either(self.ask, now.ask),
            writable=_both(self.writable, now.writable),
            mcp={name: both for name, roles in self.mcp.items() if (both := _both(roles, now.mcp.get(name, ())))},
        )

    def over_config(self, config: Config) -> Config:
        authority = config.authority.model_copy(update={"deny": self.deny, "ask": self.ask})
        workspace = config.workspace.model_copy(update={"writable": self.writable})
        return config.model_copy(update={"authority": authority, "workspace": workspace, "mcp": self.mcp})

    def over_definitions(self, definitions: Definitions) -> Definitions:
        if gone := sorted(self.access.keys() - definitions.roles.keys()):
            raise UsageError(f"This run has the role `{gone[0]}`. Put .olympus/agents/{gone[0]}.md back to resume it.")
        roles = {
            name: role.model_copy(update={"access": self.access[name], "web": name in self.web})
            for name, role in definitions.roles.items()
            if name in self.access
        }
        paths = definitions.policy.paths.model_copy(
            update={"protected": self.protected, "unprotected": self.unprotected, "vendored": self.vendored}
        )
        specialists = {name: rule for name, rule in self.specialists.items() if name in roles}
        policy = definitions.policy.model_copy(
            update={"specialists": specialists, "bounds": self.bounds, "paths": paths}
        )
        # Deleting a template must not lift its ban on writers.
        templates = definitions.templates | {
            name: definitions.templates.get(name, Template(id=name, prompt="")).model_copy(update={"writes": False})
            for name in self.read_only_templates
        }
        return definitions.model_copy(update={"roles": roles, "policy": policy, "templates": templates})


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _stricter(one: Specialist, other: Specialist) -> Specialist:
    return Specialist(
        bases=_both(one.bases, other.bases),
        never_for=_either(one.never_for, other.never_for),
        consultations=min(one.consultations, other.consultations),
    )


def _both(one: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(item for item in one if item in other)


def _either(one: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    return (*one, *(item for item in other if item not in one))
