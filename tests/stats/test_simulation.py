"""Coverage, false positives and power. `pytest -s` prints the figures that docs/statistics.md quotes."""

from functools import cache

import numpy as np
import pytest

from audit.stats.counts import Count, fisher, newcombe
from audit.stats.discordant import mcnemar, tango
from audit.stats.groups import group_interval
from audit.stats.intervals import mean_interval, wilson
from audit.stats.multiple import holm
from audit.stats.power import items_needed, pairs_needed
from audit.stats.resampling import bootstrap, sign_flip

TRIALS = 1000


@pytest.fixture
def share(request):
    """The share of seeded trials in which `trial(random)` holds."""

    def measure(trial):
        random = np.random.default_rng(0)
        measured = np.mean([trial(random) for _ in range(TRIALS)])
        print(f"\n{request.node.name}: {measured:.3f}")
        return measured

    return measure


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


def discordant(random, n, win, loss):
    return random.multinomial(n, [win, loss, 1 - win - loss])[:2].tolist()


def paired(wins, losses, n):
    return np.repeat([1.0, -1, 0], [wins, losses, n - wins - losses])


@cache
def binary_bootstrap(wins, losses, n):
    return bootstrap(paired(wins, losses, n), resamples=2000)


def clustered(random, groups, mean):
    sizes = random.integers(5, 20, groups)
    return [random.normal(random.normal(mean, 0.5), 1, size) for size in sizes]


def test_wilson_covers(share):
    assert 0.93 < share(lambda random: covers(wilson(random.binomial(40, 0.1), 40), 0.1)) < 0.98


def test_the_interval_of_a_mean_covers(share):
    assert 0.93 < share(lambda random: covers(mean_interval(random.beta(2, 5, 30)), 2 / 7)) < 0.97


def test_the_binary_bootstrap_covers(share):
    assert 0.93 < share(lambda random: covers(binary_bootstrap(*discordant(random, 120, 0.15, 0.05), 120), 0.1)) < 0.98


def test_the_bootstrap_of_few_discordant_pairs_covers_too_little(share):
    assert share(lambda random: covers(binary_bootstrap(*discordant(random, 40, 0.04, 0.005), 40), 0.035)) < 0.9


def test_tango_covers_with_few_discordant_pairs(share):
    assert share(lambda random: covers(tango(*discordant(random, 40, 0.04, 0.005), 40), 0.035)) > 0.94


def test_the_real_bootstrap_covers(share):
    assert 0.92 < share(lambda random: covers(bootstrap(random.normal(0.3, 1, 100), resamples=500), 0.3)) < 0.97


def test_newcombe_covers(share):
    def trial(random):
        return covers(newcombe(Count(random.binomial(80, 0.05), 80), Count(random.binomial(80, 0.15), 80)), 0.1)

    assert 0.93 < share(trial) < 0.98


def test_the_group_interval_covers(share):
    def trial(random):
        groups = clustered(random, 10, 0.2)
        return covers(group_interval(np.array([*map(sum, groups)]), np.array([*map(len, groups)], float)), 0.2)

    assert 0.93 < share(trial) < 0.97


def test_mcnemar_false_positives(share):
    assert 0.01 < share(lambda random: mcnemar(*discordant(random, 120, 0.1, 0.1)) < 0.05) < 0.06


def test_fisher_false_positives(share):
    assert 0.01 < share(lambda random: fisher(*(Count(k, 80) for k in random.binomial(80, 0.3, 2))) < 0.05) < 0.06


def test_sign_flip_false_positives(share):
    assert 0.03 < share(lambda random: sign_flip(random.standard_t(3, 100), resamples=500) < 0.05) < 0.07


def test_group_sign_flip_false_positives(share):
    assert 0.03 < share(lambda random: sign_flip(np.array([*map(sum, clustered(random, 10, 0))])) < 0.05) < 0.07


def test_an_item_test_of_clustered_items_has_too_many_false_positives(share):
    assert share(lambda random: sign_flip(np.concatenate(clustered(random, 10, 0)), resamples=200) < 0.05) > 0.15


def test_holm_false_positives(share):
    assert 0.03 < share(lambda random: min(holm(random.uniform(size=10))) < 0.05) < 0.07


def test_the_pairs_needed_give_the_promised_power(share):
    n = pairs_needed(paired(8, 2, 80))
    assert 0.76 < share(lambda random: mcnemar(*discordant(random, n, 0.1, 0.025)) < 0.05) < 0.88
    assert pairs_needed(paired(4, 4, 80)) is None


def test_the_items_needed_give_the_promised_power(share):
    n = items_needed(Count(3, 80), Count(9, 80))
    assert 0.76 < share(lambda r: fisher(*(Count(k, n) for k in r.binomial(n, [3 / 80, 9 / 80]))) < 0.05) < 0.88
    assert items_needed(Count(1, 10), Count(2, 20)) is None
