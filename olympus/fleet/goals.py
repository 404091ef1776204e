"""What is submitted: one goal, or a JSON-lines file of them."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from olympus.config.files import read_text, validate
from olympus.core.decision import ShellCommand, Words
from olympus.core.errors import UsageError
from olympus.core.goal import read_goal
from olympus.core.schema import Spoken
from olympus.workspace.git import Git

# Temporal refuses a payload of 2 MB.
LARGEST_GOAL = 1_000_000
_URL_SECRET = re.compile(r"://[^/@]*:[^/@]*@|^https?://[^/@]*@", re.I)


class FleetGoal(Spoken):
    """A submitted goal. It names no gateway, program or host. Those are each worker's own."""

    id: Words | None = None
    goal: str
    repo: Words
    ref: Words = "HEAD"
    branch: Words | None = None
    checks: tuple[ShellCommand, ...] = ()
    criteria: tuple[Words, ...] = ()
    avoid: tuple[Words, ...] = ()
    harness: Words | None = None
    model: Words | None = None
    effort: Words | None = None
    preset: Words | None = None
    review: bool | None = None
    jobs: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    max_cost: PositiveFloat | None = None
    timeout: PositiveFloat | None = None
    max_wait: NonNegativeFloat | None = None

    @field_validator("id")
    @classmethod
    def _fits_a_ref(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w-]{0,99}", name, re.ASCII):
            raise ValueError("use up to 100 ASCII letters, digits, hyphens and underscores, and no hyphen first")
        return name

    @field_validator("repo")
    @classmethod
    def _holds_no_secret(cls, repo: str) -> str:
        if _URL_SECRET.search(repo):
            raise ValueError("Temporal would store this login. Leave it to each worker's git credentials")
        if "\0" in repo:
            raise ValueError("it holds a NUL character")
        return repo

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()

    @property
    def name(self) -> str:
        """The goal's id, or its digest. Without an id, the same goal still runs only once."""
        return self.id or self.digest[:12]

    @property
    def target(self) -> str:
        return self.branch or f"olympus/{self.name}"


def make_goal(fields: Mapping[str, Any], source: str) -> FleetGoal:
    try:
        size = len(json.dumps(fields, ensure_ascii=False).encode())
    except UnicodeEncodeError:
        raise UsageError(f"{source}: this is not UTF-8 text.") from None
    if size > LARGEST_GOAL:
        raise UsageError(f"{source}: the goal is over {LARGEST_GOAL:,} bytes. Put the detail in the repository.")
    goal = validate(FleetGoal, dict(fields), lambda _: source)
    try:
        if read_goal(goal.goal, (), may_maintain=True).maintenance:
            raise UsageError("Maintenance cannot be submitted. Run it in a checkout: olympus maintain TASK")
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
    for name in filter(None, (None if goal.ref == "HEAD" else goal.ref, goal.branch)):
        if not _is_ref_name(name):
            raise UsageError(f"{source}: {name!r} is not a valid name for a ref or branch.")
    # A worker stands elsewhere.
    return goal.model_copy(update={"repo": os.path.realpath(goal.repo)}) if os.path.isdir(goal.repo) else goal


def read_goals(path: Path, shared: Mapping[str, Any]) -> list[FleetGoal]:
    """Reads a file of goals. Every line is checked before any is submitted. A line's lists add to the `shared` ones."""
    goals: dict[str, FleetGoal] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            source = f"{path}, line {number}"
            own = {key: value for key, value in _object(line, source).items() if value is not None}
            lists = {key: shared[key] + own[key] for key in own if type(own[key]) is type(shared.get(key)) is list}
            goal = make_goal({**shared, **own, **lists}, source)
            if goals.setdefault(goal.name, goal) != goal:
                raise UsageError(f"{source}: an earlier line gives the id {goal.name} to another goal.")
    if not goals:
        raise UsageError(f'{path} has no goals. Write one to a line: {{"goal": "fix the failing cart test"}}')
    return list(goals.values())


@cache
def _is_ref_name(name: str) -> bool:
    if name == "HEAD" or name.startswith(("-", "+")) or "\0" in name:
        return False
    return Git.of_user(Path()).lookup("check-ref-format", f"refs/heads/{name}") is not None


def _object(line: str, source: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise UsageError(f"{source}: the key `{repeated[0]}` is given twice.")
        return dict(pairs)

    try:
        value = json.loads(line, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        problem = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        raise UsageError(f"{source} is not valid JSON: {problem}. Write each goal as one object on one line.") from None
    if not isinstance(value, dict):
        raise UsageError(f'{source} is not a JSON object, such as {{"goal": "fix the failing cart test"}}.')
    return value
