"""The configuration that users write, after its layers are merged."""

import shlex
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from olympus.core.decision import ShellCommand, Words
from olympus.core.schema import AnyCase, Schema

Effort = Annotated[Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"], AnyCase]
_AsWords = BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)

LOCAL = "local"
"""The name of this machine among the hosts."""


class Allowance(Schema):
    tokens: PositiveInt | None = None
    cost_usd: PositiveFloat | None = None
    spawns: PositiveInt | None = None
    timeout: PositiveFloat | None = None


class Limits(Allowance):
    """The built-in values are in `gates/limits.toml`."""

    jobs: Annotated[int, Field(ge=1, le=64)]
    task_timeout: PositiveFloat
    idle_timeout: PositiveFloat
    check_timeout: PositiveFloat
    per_provider: dict[str, Allowance] = Field(default_factory=dict)


class Authority(Schema):
    deny: tuple[Words, ...] = ()
    ask: tuple[Words, ...] = ()


class WorkspaceConfig(Schema):
    include: tuple[Words, ...] = ()
    setup: tuple[ShellCommand, ...] = ()
    writable: tuple[Words, ...] = ()


class Gateway(Schema):
    base_url: Words | None = None
    api_key_env: Words = "OLYMPUS_API_KEY"
    model: Words | None = None


class HarnessConfig(Schema):
    command: Annotated[tuple[Words, ...], _AsWords] = Field(min_length=1)
    protocol: Annotated[Literal["acp"] | None, AnyCase] = None
    """Declares an agent that Olympus has no manifest for. `command` must start it as an ACP server."""


class HostConfig(Schema):
    destination: Words | None = None
    """As `ssh` takes it: an alias, `user@host` or `ssh://user@host:port`. By default, the table's own name."""
    folder: Words = "~/.local/state/olympus-remote"
    send_env: tuple[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], ...] = ()
    writable: tuple[Words, ...] = ()
    confine: bool = True
    reconnect_timeout: PositiveFloat = 60


class Checking(Schema):
    host: Words | None = None


class RoleConfig(Schema):
    host: Words | None = None
    harness: Words | None = None
    model: Words | None = None
    effort: Effort | None = None


class Telemetry(Schema):
    content: bool = False
    """Whether prompts, replies, tool arguments and check output go into traces."""


class Config(Schema):
    harness: Words | None = None
    model: Words | None = None
    effort: Effort | None = None
    preset: Literal["auto"] = "auto"
    checks: tuple[ShellCommand, ...] = ()
    roles: dict[str, RoleConfig] = Field(default_factory=dict)
    limits: Limits
    authority: Authority = Field(default_factory=Authority)
    workspace: WorkspaceConfig = Field(default_factory=WorkspaceConfig)
    gateway: Gateway = Field(default_factory=Gateway)
    telemetry: Telemetry = Field(default_factory=Telemetry)
    harnesses: dict[str, HarnessConfig] = Field(default_factory=dict)
    hosts: dict[str, HostConfig] = Field(default_factory=dict)
    checking: Checking = Field(default_factory=Checking)
