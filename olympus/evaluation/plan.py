"""What an evaluation is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from olympus.core.config import Allowance


@dataclass(frozen=True)
class Plan:
    directory: Path | str = "."
    file: Path | None = None
    """Without one, tasks come from the repository's history."""
    grader: str | None = None
    arms: Sequence[str] = ()
    options: Mapping[str, object] = field(default_factory=dict)
    """Settings that have a flag, for both arms."""
    limit: int | None = None
    cap: Allowance = field(default_factory=Allowance)
    """For the whole evaluation."""
    seed: int = 0
    name: str = ""
    confined: bool = True
