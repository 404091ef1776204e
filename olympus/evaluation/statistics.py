"""The two tests that a paired comparison needs."""

import math
import random
from collections.abc import Callable, Sequence
from typing import TypeVar

RESAMPLES = 10_000

_T = TypeVar("_T")


def mcnemar(only_first: int, only_second: int) -> float:
    """Returns the exact two-sided p-value, from the numbers of tasks that just one arm passed."""
    discordant = only_first + only_second
    tail = sum(math.comb(discordant, count) for count in range(min(only_first, only_second) + 1))
    return min(1.0, 2 * tail / (1 << discordant))


def bootstrap(
    pairs: Sequence[_T], statistic: Callable[[Sequence[_T]], float | None], seed: int
) -> tuple[float, float] | None:
    """Returns the 95% percentile interval, over resamples of whole pairs.

    A resample for which the statistic is undefined could lie anywhere, so it counts against both ends. There is no
    interval if an end is then unbounded, or from fewer than two pairs.
    """
    if len(pairs) < 2:
        return None
    chance = random.Random(seed)
    values = (statistic(chance.choices(pairs, k=len(pairs))) for _ in range(RESAMPLES))
    defined = sorted(value for value in values if value is not None)
    beyond = RESAMPLES // 40 - (RESAMPLES - len(defined))
    return (defined[beyond], defined[-1 - beyond]) if beyond >= 0 else None
