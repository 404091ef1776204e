"""`eval`."""

from argparse import Namespace
from pathlib import Path

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from olympus.cli.terminal import tell
from olympus.config.files import validate
from olympus.core.config import Allowance
from olympus.core.schema import Schema
from olympus.core.text import printable
from olympus.evaluation.experiment import EvalPlan
from olympus.evaluation.experiment import evaluate as run_evaluation
from olympus.evaluation.report import describe


class _Numbers(Schema):
    """The flags of `eval` that take a number."""

    limit: PositiveInt | None
    max_tokens: PositiveInt | None
    max_cost: PositiveFloat | None
    seed: NonNegativeInt


async def evaluate(arguments: Namespace) -> int:
    given = vars(arguments)
    typed = {name: given[name] for name in _Numbers.model_fields}
    numbers = validate(_Numbers, typed, lambda key: f"--{key[0]}".replace("_", "-"))
    plan = EvalPlan(
        directory=arguments.directory,
        file=Path(arguments.tasks) if arguments.tasks else None,
        grader=arguments.grader,
        arms=arguments.arm,
        options={name: given[name] for name in ("harness", "model", "effort", "preset", "base_url", "timeout")},
        limit=numbers.limit,
        cap=Allowance(tokens=numbers.max_tokens, cost_usd=numbers.max_cost),
        seed=numbers.seed,
        name=arguments.name,
        confined=not arguments.unconfined,
    )
    report = await run_evaluation(plan, lambda line: tell(printable(line)))
    print(report.model_dump_json(ensure_ascii=True) if arguments.json else printable(describe(report)))
    return 1 if report.stopped else 0
