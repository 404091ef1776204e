"""What a part of the benchmark found, as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


@dataclass(frozen=True)
class Target:
    name: str
    value: float
    most: float
    unit: str = ""

    @property
    def met(self) -> bool:
        return self.value <= self.most

    @property
    def row(self) -> list[str]:
        value = f"{self.value:,.0f}" if self.value >= 20 else f"{self.value:.2f}"
        figures = (f"{figure} {self.unit}".strip() for figure in (value, f"{self.most:g}"))
        return [self.name, *figures, "met" if self.met else "**missed**"]


@dataclass
class Findings:
    tables: list[str] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)

    def __str__(self) -> str:
        verdicts = table(("Target", "Measured", "At most", ""), (target.row for target in self.targets))
        return "\n\n".join([*self.tables, verdicts])
