"""Each statistic against an independent implementation."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.stats import contingency_tables, multitest, proportion

from audit.stats.counts import Count, fisher, newcombe
from audit.stats.discordant import mcnemar, tango
from audit.stats.groups import group_interval, leave_one_out
from audit.stats.intervals import Z, mean_interval, t_quantile, wilson
from audit.stats.multiple import holm
from audit.stats.resampling import bootstrap, sign_flip

COUNTS = [Count(k, n) for n in (1, 7, 40, 5000) for k in sorted({0, 1, n // 3, n // 2, n})]


def test_wilson():
    for count in COUNTS:
        assert wilson(*count) == pytest.approx(proportion.proportion_confint(*count, method="wilson"), abs=1e-12)


def test_t_quantile():
    degrees = [*range(1, 60), 1000, 10**6]
    assert [t_quantile(degree) for degree in degrees] == pytest.approx(stats.t.ppf(0.975, degrees), abs=5e-5)


def test_mean_interval_chooses_by_the_values():
    assert mean_interval(np.array([1.0, 0, 1])) == wilson(2, 3)
    values = np.array([3.0, 9, 4, 4, 12])
    assert mean_interval(values) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), abs=1e-4)
    assert mean_interval(np.array([1, 1, 0.5]))[1] == 1


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (3, 0), (8, 2), (13, 14), (250, 250), (230, 290), (49500, 50500)])
def test_mcnemar(wins, losses):
    expected = contingency_tables.mcnemar([[0, wins], [losses, 0]], exact=True).pvalue
    assert mcnemar(wins, losses) == pytest.approx(expected, rel=1e-8)


def test_fisher_and_newcombe():
    for baseline, treatment in itertools.product(COUNTS, repeat=2):
        table = [[arm.successes, arm.n - arm.successes] for arm in (baseline, treatment)]
        assert fisher(baseline, treatment) == pytest.approx(stats.fisher_exact(table).pvalue, rel=1e-6)
        one_sided = min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater"))
        assert fisher(baseline, treatment, one_sided=True) == pytest.approx(one_sided, rel=1e-6)
        expected = proportion.confint_proportions_2indep(*treatment, *baseline, method="newcomb")
        assert newcombe(baseline, treatment) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("wins", "losses", "n"), [(3, 0, 60), (8, 2, 80), (0, 0, 20), (1, 6, 9), (57, 1, 120)])
def test_tango_ends_where_the_score_under_a_fitted_likelihood_is_critical(wins, losses, n):
    def score(difference):
        def misfit(loss):
            return -stats.multinomial.logpmf(
                [wins, losses, n - wins - losses], n, [loss + difference, loss, 1 - 2 * loss - difference]
            )

        bounds = max(0, -difference), (1 - difference) / 2
        loss = optimize.minimize_scalar(misfit, bounds=bounds, options={"xatol": 1e-10}).x
        return (wins - losses - n * difference) / np.sqrt(n * (2 * loss + difference * (1 - difference)))

    assert [score(end) for end in tango(wins, losses, n)] == pytest.approx([Z, -Z], abs=1e-4)


def test_tango_reaches_the_bound_when_every_item_is_won():
    low, high = tango(5, 0, 5)
    assert 0 < low < high == 1


@pytest.mark.parametrize("kind", ["binary", "normal", "outlier"])
def test_bootstrap(kind):
    random = np.random.default_rng(1)
    differences = {
        "binary": random.choice([-1.0, 0, 1], 400, p=[0.1, 0.7, 0.2]),
        "normal": random.normal(0.2, 1, 400),
        "outlier": np.append(random.exponential(1, 399), 300),
    }[kind]
    expected = stats.bootstrap([differences], np.mean, method="percentile", random_state=2)
    assert bootstrap(differences) == pytest.approx(expected.confidence_interval, abs=0.12 * expected.standard_error)
    assert bootstrap(differences) == bootstrap(differences[::-1])


@pytest.mark.parametrize(("n", "tolerance"), [(2, 1e-12), (11, 1e-12), (40, 0.02), (300, 0.02)])
def test_sign_flip(n, tolerance):
    differences = np.random.default_rng(n).normal(0.1, 1, n).round(1 if n < 20 else 6)
    expected = stats.permutation_test([differences], np.sum, permutation_type="samples", random_state=0).pvalue
    assert sign_flip(differences) == pytest.approx(expected, abs=tolerance)


def test_sign_flip_of_binary_outcomes_is_mcnemar():
    assert sign_flip(np.repeat([1.0, -1, 0], [18, 2, 100])) == pytest.approx(mcnemar(18, 2))
    assert sign_flip(np.zeros(5)) == 1


@pytest.mark.parametrize(("groups", "margin"), [(6, 1e-6), (10, 1e-6), (25, 0.01), (300, 0.005)])
def test_the_group_interval_holds_what_the_group_test_accepts(groups, margin):
    random = np.random.default_rng(groups)
    sizes = random.integers(3, 30, groups).astype(float)
    totals = sizes * random.normal(0.1, 0.3, groups)
    low, high = group_interval(totals, sizes)
    assert all(sign_flip(totals - shift * sizes) < 0.05 for shift in (low - margin, high + margin))
    assert all(sign_flip(totals - shift * sizes) > 0.05 for shift in (low + margin, high - margin))


def test_five_groups_have_no_interval():
    with pytest.raises(ValueError, match="6 groups"):
        group_interval(np.ones(5), np.ones(5))


def test_leave_one_out():
    assert leave_one_out(np.array([6.0, 0, 1]), np.array([10.0, 10, 20])) == pytest.approx([1 / 30, 7 / 30, 6 / 20])


def test_holm():
    p_values = [0.04, 0.001, 0.5, 0.04, 0.012, 0.9]
    assert holm(p_values) == pytest.approx(multitest.multipletests(p_values, method="holm")[1])
    assert holm([]) == []


def test_no_statistic_imports_scipy():
    program = (
        "import importlib, pkgutil, sys, audit.stats as s\n"
        "for m in pkgutil.iter_modules(s.__path__): importlib.import_module('audit.stats.' + m.name)\n"
        "sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
