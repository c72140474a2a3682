"""The false alarm rate and the power of alarms."""

from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

from monitoring_support import count_failures, generate_sample, summarize

GROUP_COUNT = 200
POSITIVE_COUNTS = np.geomspace(5, 500, GROUP_COUNT).round().astype(int)
THRESHOLD = 2.5
NEGATIVE_RATE = 0.05
SAMPLED_NEGATIVES_PER_POSITIVE = 5

# A signal is the distance between the means of two unit normal classes.
HEALTHY_SIGNAL = 2**0.5 * NormalDist().inv_cdf(0.9)  # The AUC is 0.9.
DEGRADED_SIGNAL = 2**0.5 * NormalDist().inv_cdf(0.7)  # The AUC is 0.7.

# The true metrics of a healthy group.
PRIOR = 1 / 101
TPR = NormalDist(HEALTHY_SIGNAL).cdf(2 * HEALTHY_SIGNAL - THRESHOLD)
FPR = NormalDist().cdf(-THRESHOLD)
FLAGGED = PRIOR * TPR + (1 - PRIOR) * FPR
PRECISION = PRIOR * TPR / FLAGGED


def generate_groups(random, positive_counts, signals):
    """Generate groups with Poisson class counts, whose negatives are sampled at `NEGATIVE_RATE`."""
    negative_counts = SAMPLED_NEGATIVES_PER_POSITIVE * positive_counts
    counts = np.concatenate([random.poisson(positive_counts), random.poisson(negative_counts)])
    groups = np.tile(np.arange(GROUP_COUNT), 2).repeat(counts)
    labels = np.repeat([1, 0], GROUP_COUNT).repeat(counts)
    row_signals = np.broadcast_to(signals, GROUP_COUNT)[groups]
    scores = random.normal(size=len(groups)) + labels * row_signals
    return pl.DataFrame({"group": groups, "label": labels, "score": scores})


def simulate_run(random, alarms, positive_counts=POSITIVE_COUNTS, signals=HEALTHY_SIGNAL):
    """Summarize new random groups, and return whether each of them fires any of `alarms`."""
    reference_rows = None
    if any(name in alarm for alarm in alarms for name in ("change", "psi", "shift")):
        reference_rows = generate_groups(random, 2 * positive_counts, HEALTHY_SIGNAL)
    summary = summarize(
        generate_groups(random, positive_counts, signals),
        by="group",
        alarm=alarms,
        negative_rate=NEGATIVE_RATE,
        threshold=THRESHOLD,
        metrics=["flagged"],
        reference=reference_rows,
    )
    return count_failures(summary) > 0


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    "alarms",
    [
        ["auc<0.9"],
        ["auc_change<0"],
        ["psi>0"],
        [f"flagged>{FLAGGED}"],
        [f"precision>{PRECISION}", f"precision<{PRECISION}"],
        [f"tpr<{TPR}", f"fpr>{FPR}", f"prior>{PRIOR}"],
        ["flagged_change>0", "average_precision_change<0", "shift<0", "saved_change<0"],
    ],
    ids=str,
)
def test_alarm_rarely_fires_when_true_value_equals_target(alarms):
    random = np.random.default_rng(0)
    has_no_alarm = [not simulate_run(random, alarms).any() for _ in range(150)]
    assert np.mean(has_no_alarm) >= 0.93


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    ("alarm", "min_power"), [("auc_change<0", 0.9), ("auc<0.85", 0.9), ("auc<0.8", 0.25)]
)
def test_alarm_detects_degraded_group(alarm, min_power):
    random = np.random.default_rng(0)
    positive_counts = np.append(100, POSITIVE_COUNTS[1:])
    signals = np.append(DEGRADED_SIGNAL, [HEALTHY_SIGNAL] * (GROUP_COUNT - 1))
    is_detected = [simulate_run(random, [alarm], positive_counts, signals)[0] for _ in range(100)]
    assert np.mean(is_detected) >= min_power


@pytest.mark.slow
@pytest.mark.extended
def test_drift_alarm_rarely_fires_with_few_reference_negatives():
    random = np.random.default_rng(0)
    groups = np.arange(100).repeat(np.geomspace(20, 2000, 100).astype(int))

    def has_false_alarm():
        labels = random.random((2, len(groups))) < 0.05
        scores = random.normal(size=labels.shape) + HEALTHY_SIGNAL * labels
        current_rows = pl.DataFrame({"group": groups, "label": labels[0], "score": scores[0]})
        reference_rows = pl.DataFrame({"group": groups, "label": labels[1], "score": scores[1]})
        is_kept = labels[1] | (random.random(len(groups)) < NEGATIVE_RATE)
        summary = summarize(
            current_rows,
            by="group",
            labels=False,
            reference=reference_rows.filter(is_kept),
            negative_rate=NEGATIVE_RATE,
            alarm=["shift<0", "psi>0"],
        )
        return count_failures(summary).sum() > 0

    assert np.mean([has_false_alarm() for _ in range(300)]) <= 0.07


@pytest.mark.parametrize("row_count", [20, 1000])
@pytest.mark.parametrize("rate", [1e-4, 0.002, 0.05, 0.5])
def test_rate_alarm_matches_binomial_tail(row_count, rate):
    # There is a group for each possible number of flagged rows.
    flagged_counts = np.arange(row_count + 1)
    is_flagged = flagged_counts[:, None] > np.arange(row_count)
    frame = pl.DataFrame({"group": flagged_counts.repeat(row_count), "score": is_flagged.ravel()})
    p_values_by_alarm = {
        f"flagged>{rate}": binom.sf(flagged_counts - 1, row_count, rate),
        f"flagged<{rate}": binom.cdf(flagged_counts, row_count, rate),
    }
    summary = summarize(frame, labels=False, by="group", threshold=1, alarm=list(p_values_by_alarm))

    max_p_value = 0.05 / (2 * len(flagged_counts))
    for alarm, p_values in p_values_by_alarm.items():
        has_fired = summary["failed"].list.contains(alarm).to_numpy()
        assert (p_values[has_fired] <= max_p_value).all()
        assert has_fired[p_values < max_p_value / 1000].all()


@pytest.mark.parametrize("name", ["auc", "gini", "average_precision", "prior", "tpr"])
def test_alarm_fires_only_beyond_interval(name):
    rows = generate_sample(2000, seed=1, prior=0.2)
    options = {"threshold": 1.0, "reference": rows}
    estimate = summarize(rows, **options)[name].item()
    distant_alarms = [f"{name}<{estimate + 0.13}", f"{name}>{estimate - 0.15}"]
    near_alarms = [f"{name}<{estimate + 0.01}", f"{name}>{estimate - 0.01}", f"{name}_change<0"]
    summary = summarize(rows, alarm=distant_alarms + near_alarms, **options)
    assert summary["failed"].to_list() == [distant_alarms]
