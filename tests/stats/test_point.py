"""The metrics of a `Point`, on worked examples."""

import pytest

import isoroc
from isoroc import InputError, Point
from support import TEST, TUNING


def assert_metrics(point, decimals, **expected):
    actual = {name: round(getattr(point, name), decimals) for name in expected}
    assert actual == expected


def test_points_match_worked_example():
    test = isoroc.evaluate("label", "score", data=TEST, prior=0.35)
    analytic_threshold = isoroc.analytic_threshold(scale="logit", train_prior=0.5, prior=0.35)
    assert round(analytic_threshold, 3) == 0.619
    analytic_point = test.at(analytic_threshold)
    assert_metrics(test.at(0), 4, tp=95, fn=45, fp=48, tn=212, success=0.7675)
    assert_metrics(analytic_point, 4, tp=83, fp=25, success=0.795)
    assert_metrics(analytic_point, 4, lr_pos=6.1657, posterior_odds=3.32)
    assert_metrics(test.at(1.8), 4, tp=38, fp=11, lr_pos=6.4156, precision=0.7755, success=0.7175)
    assert_metrics(test.at(3), 4, tp=13, fp=3, lr_pos=8.0476, precision=0.8125, success=0.675)
    assert test.at(1.8).lr_pos_low > test.at(3).lr_pos_low

    optimum = isoroc.evaluate("label", "score", data=TUNING, prior=0.35).best()
    assert_metrics(optimum, 4, threshold=0.557, tp=34, fn=16, fp=9, tn=41, success=0.771)


def test_from_counts_corrects_balanced_matrix_for_prior():
    point = Point.from_counts(tp=30, fn=20, fp=5, tn=45, prior=0.35)
    assert_metrics(point, 6, apparent_success=0.75, success=0.795, flagged=0.275)
    assert_metrics(point, 6, precision=0.763636, npv=0.806897, lift=2.181818)
    assert_metrics(point, 6, f1=0.672, mcc=0.534103, kappa=0.526012)
    assert_metrics(point, 4, success_low=0.7067, success_high=0.8518)
    assert_metrics(point, 4, npv_low=0.7524, npv_high=0.8593)
    assert_metrics(point, 4, precision_low=0.5924, precision_high=0.884)


def test_from_counts_derives_prior_from_negative_rate():
    assert Point.from_counts(tp=30, fn=20, fp=5, tn=45, negative_rate=0.25).prior == 0.2


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"tp": 1, "fn": 1, "fp": 0, "tn": 0}, "no negatives"),
        ({"tp": 0, "fn": 0, "fp": 1, "tn": 1}, "no positives"),
        ({"tp": 1, "fn": -1, "fp": 1, "tn": 1}, "fn must be from 0"),
    ],
)
def test_from_counts_rejects_invalid_matrix(counts, message):
    with pytest.raises(InputError, match=message):
        Point.from_counts(**counts)
