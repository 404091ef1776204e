from statistics import fmean

import pytest

from olympus.core.records import Usage
from olympus.evaluation.records import Attempt, Records, Spent
from olympus.evaluation.report import compare
from olympus.evaluation.statistics import bootstrap, mcnemar


def attempt(passed, claimed=True, cost=1.0, seconds=1.0):
    usage = Usage(input_tokens=10, cost_usd=cost)
    return Attempt(task="t", arm=0, status="done", claimed=claimed, passed=passed, usage=usage, seconds=seconds)


@pytest.mark.parametrize(
    ("first", "second", "p"),
    [
        (0, 0, 1),
        (4, 4, 1),
        (0, 5, 2 / 32),
        (6, 0, 2 / 64),
        (1, 9, 2 * (1 + 10) / 1024),
        (3, 12, 2 * (1 + 15 + 105 + 455) / 32768),
        (40, 60, 0.056888),
        (1000, 1100, 0.030721),
    ],
)
def test_mcnemar_is_the_two_sided_binomial_test(first, second, p):
    assert mcnemar(first, second) == pytest.approx(p, rel=1e-4)


def test_the_interval_of_a_proportion_has_the_binomial_quantiles():
    # For 20 draws at one half, P(X <= 5) is 0.0207 and P(X <= 6) is 0.0577.
    assert bootstrap([0, 1] * 10, fmean, seed=0) == (6 / 20, 14 / 20)


def test_the_interval_of_a_mean_is_near_the_normal_one_and_follows_its_seed():
    # The standard error is sqrt((50**2 - 1) / 12 / 50), or 2.041.
    low, high = interval = bootstrap(range(50), fmean, seed=1)
    assert (low, high) == pytest.approx((24.5 - 4.0, 24.5 + 4.0), abs=0.2)
    assert bootstrap(range(50), fmean, seed=1) == interval != bootstrap(range(50), fmean, seed=2)
    assert bootstrap([1], fmean, seed=1) is None


def test_figures_come_from_pairs():
    outcomes = [(True, True)] * 6 + [(False, True)] * 3 + [(True, False)]
    pairs = [
        (attempt(first, seconds=100 * number), attempt(second, claimed=second, cost=1.8, seconds=100 * number + 5))
        for number, (first, second) in enumerate(outcomes)
    ]
    figures, alone, p = compare(pairs, seed=0)
    assert (alone, p) == ((1, 3), 0.625)
    assert figures["pass_rate"].values == (0.7, 0.9)
    assert (figures["false_completions"].values, figures["false_completions"].difference) == ((0.3, 0), -0.3)
    assert figures["cost_per_pass"].values == pytest.approx((10 / 7, 2))
    # Resampling the arms apart would give an interval hundreds of seconds wide.
    assert figures["seconds"].interval == pytest.approx((5, 5))


def test_a_cost_per_pass_is_not_made_up():
    def figure(*pairs):
        return compare(pairs, seed=0)[0]["cost_per_pass"]

    assert figure((attempt(False), attempt(True, cost=None)), (attempt(False), attempt(True))).values == (None, None)
    # A quarter of the resamples have no pass for the first arm.
    rare = figure((attempt(False), attempt(True)), (attempt(True), attempt(True)))
    assert (rare.difference, rare.interval) == (-1, None)


def test_records_survive_a_line_that_was_cut_off(tmp_path):
    path, spent = tmp_path / "records", Spent(usage=Usage(input_tokens=7))
    Records(path).add(spent)
    path.write_bytes(path.read_bytes() + b'{"type": "spe')
    Records(path).add(spent)
    assert Records(path).spend.tokens == 14
