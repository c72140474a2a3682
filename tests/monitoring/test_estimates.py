"""The metrics of groups with one class or no labels, and changes from a reference."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isoroc
import reference
from isoroc.kernels.metrics import METRICS
from monitoring_support import ROWS_PER_DAY, build_daily_rows, generate_sample, summarize
from support import approx_value, override_sizes, size_overrides

sampling_designs = st.sampled_from(
    [{}, {"negative_rate": 0.1}, {"prior": 0.2, "group_prior": "same"}]
)


@given(
    label=st.booleans(),
    scores=st.lists(st.integers(0, 3), min_size=1, max_size=30),
    design=sampling_designs,
    overrides=size_overrides,
)
def test_single_class_group_keeps_defined_metrics(label, scores, design, overrides):
    rows = pl.DataFrame({"group": 0, "label": label, "score": scores})
    options = {"threshold": 2, "metrics": list(METRICS), "cost_fn": 4, "overall": True}
    with override_sizes(overrides):
        summary = summarize(rows.lazy(), by="group", **options, **design)

    row_count = len(scores)
    flagged_count = sum(score >= 2 for score in scores)
    error_count = row_count - flagged_count if label else flagged_count
    error_cost = 4 if label else 1
    defined_rate = "tpr" if label else "fpr"
    undefined_rate = "fpr" if label else "tpr"
    undefined_names = (undefined_rate, f"{undefined_rate}_high", "lr_pos", "auc", "regret")
    expected_bounds = list(map(float, reference.compute_wilson_interval(flagged_count, row_count)))
    for row in summary.to_dicts():
        assert row["threshold"] == 2
        assert row[defined_rate] == approx_value(flagged_count / row_count)
        actual_bounds = [row[f"{defined_rate}_low"], row[f"{defined_rate}_high"]]
        assert actual_bounds == pytest.approx(expected_bounds, abs=1e-9)
        assert {row[name] for name in undefined_names} == {None}
        if "prior" in design:
            assert (row["prior"], row["flagged"], row["cost"]) == (0.2, None, None)
            continue
        assert row["prior"] == label
        assert row["flagged"] == approx_value(flagged_count / row_count)
        assert row["cost"] == approx_value(error_count / row_count * error_cost)
        assert row["precision"] == (label if flagged_count else None)
        assert row["flagged_low"] - 1e-9 <= row["flagged"] <= row["flagged_high"] + 1e-9


def test_bound_without_positives_matches_limit_of_few_positives():
    rows = build_daily_rows(a=[1], b=[1])
    rows = rows.with_columns(label=pl.col("label") & (pl.col("shop") == "a"))
    point = isoroc.Point.from_counts(tp=0, fn=1e-9, fp=0, tn=ROWS_PER_DAY, negative_rate=0.1)
    summary = summarize(rows, by="shop", threshold=99, negative_rate=0.1, metrics=["flagged_high"])
    assert summary["flagged_high"][1] == approx_value(point.flagged_high, 1e-6) != 0


@pytest.mark.parametrize("weight", [None, "weight"])
def test_unlabelled_flagged_has_interval_of_rate(weight):
    rows = generate_sample(3000, seed=1, group_count=3)
    rows = rows.with_columns(weight=1 + pl.col("group") + pl.row_index() % 7)
    options = {"by": "group", "threshold": 1.0, "weight": weight}
    summary = summarize(rows.drop("label"), label=None, labels=False, **options)
    assert summary.columns[:5] == ["group", "score", "n_rows", "n_dropped", "status"]
    assert summary.select("n_rows", "status").unique().rows() == [(1000, "ok")]

    names = ["fpr", "fpr_low", "fpr_high"]
    expected = summarize(rows.with_columns(label=False), metrics=names, **options).select(names)
    actual = summary.select(pl.col("^flagged.*$"))
    np.testing.assert_allclose(actual, expected, rtol=0.05 if weight else 1e-9)
    np.testing.assert_allclose(summary["flagged"], expected["fpr"])


def test_change_equals_difference_of_two_summaries():
    current_rows = generate_sample(9000, seed=1, group_count=3)
    reference_rows = generate_sample(9000, seed=2, negative_rate=0.2, group_count=3)
    options = {"by": "group", "threshold": 1.5, "metrics": ["tpr", "tpr_low", "tpr_high", "f1"]}
    summary = summarize(
        current_rows, reference=reference_rows, reference_negative_rate=0.2, **options
    )
    current = summarize(current_rows, **options)
    baseline = summarize(reference_rows, negative_rate=0.2, **options)

    for name in ("prior", "ks", "f1", "auc", "average_precision", "tpr"):
        np.testing.assert_allclose(summary[f"{name}_change"], current[name] - baseline[name])
    for name in ("auc", "average_precision", "tpr"):
        current_margin = current[name] - current[f"{name}_low"]
        baseline_margin = baseline[f"{name}_high"] - baseline[name]
        expected_low = current[name] - baseline[name] - np.hypot(current_margin, baseline_margin)
        np.testing.assert_allclose(summary[f"{name}_change_low"], expected_low)
