"""What the user leaves on the board: which runs they have looked at, and comments that are not sent yet."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field, TypeAdapter, ValidationError

from olympus.core.errors import OlympusError
from olympus.core.schema import Schema
from olympus.files import locked, write_atomically
from olympus.workspace.project import Project


class Comment(Schema):
    """The user's words on one line of a diff."""

    id: str = Field(default_factory=lambda: os.urandom(4).hex())
    path: str
    side: Literal["old", "new"]
    line: int
    code: str
    text: str


_SEEN, _COMMENTS = TypeAdapter(dict[str, int]), TypeAdapter(list[Comment])


def seen_file(project: Project) -> Path:
    return project.state / "seen.json"


def seen(project: Project) -> dict[str, int]:
    """Returns how many entries each run had when the user last looked at it."""
    with suppress(FileNotFoundError, ValidationError):
        return _SEEN.validate_json(seen_file(project).read_bytes())
    return {}


def mark_seen(project: Project, runs: Mapping[str, int]) -> None:
    with locked(project.state / "board.lock"):
        write_atomically(seen_file(project), _SEEN.dump_json(seen(project) | dict(runs)))


def comments(project: Project, run: str) -> list[Comment]:
    file = _comments_file(project, run)
    try:
        return _COMMENTS.validate_json(file.read_bytes()) if file.exists() else []
    except ValidationError:
        raise OlympusError(f"Your unsent comments in {file} are damaged. Move that file away.") from None


def change_comments(project: Project, run: str, add: Sequence[Comment] = (), remove: Collection[str] = ()) -> None:
    with locked(project.state / "board.lock"):
        kept = [comment for comment in comments(project, run) if comment.id not in remove]
        write_atomically(_comments_file(project, run), _COMMENTS.dump_json([*kept, *add]))


def as_message(text: str, on_lines: Sequence[Comment]) -> str:
    """Returns the user's words and their comments as one message for Kael."""
    told = (
        f"{comment.path}, {'removed line' if comment.side == 'old' else 'line'} {comment.line}:\n"
        f"> {comment.code}\n{comment.text}"
        for comment in on_lines
    )
    return "\n\n".join([text or "Act on my comments on the change.", *told])


def _comments_file(project: Project, run: str) -> Path:
    return project.run_folder(run) / "comments.json"
