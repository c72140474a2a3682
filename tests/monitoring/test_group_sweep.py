"""The sweep of small and large groups gives what `evaluate` gives on each group's rows."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isoroc
import reference
from isoroc.kernels import sizes
from monitoring_support import summarize
from support import (
    cases,
    force_spill,
    generate_binormal,
    is_same_threshold,
    override_sizes,
    scores,
    size_overrides,
)

POINT_METRICS = ["tp", "cost", "lr_pos_low", "fpr_high"]
STATUS_BY_LABELS = {
    frozenset(): "all_dropped",
    frozenset([False]): "no_positives",
    frozenset([True]): "no_negatives",
    frozenset([False, True]): "ok",
}


@st.composite
def grouped_cases(draw):
    """Draw a frame with two key columns and some null scores, and options for `evaluate`."""
    labels, score_values, options = draw(cases(40))

    def draw_column(*choices):
        return draw(st.lists(st.sampled_from(choices), min_size=len(labels), max_size=len(labels)))

    frame = pl.DataFrame(
        {
            "label": labels,
            "score": score_values,
            "weight": options["weight"],
            "text_key": draw_column("x", "X", None),
            "integer_key": draw_column(7, -1),
        },
        schema_overrides={"text_key": pl.String},
    )
    has_score = pl.Series(draw_column(True, True, True, False))
    frame = frame.with_columns(score=pl.when(has_score).then("score"))
    weight_column = "weight" if options["weight"] else None
    return frame, options | {"weight": weight_column, "missing": "drop", "threads": 2}


def drop_zero_weights(rows, options):
    return rows.filter(pl.col("weight") > 0) if options["weight"] else rows


def assert_row_matches_evaluation(row, group_rows, threshold, options):
    """Compare a summary's `row` with the results for `group_rows`, which have both classes."""
    evaluation = isoroc.evaluate("label", "score", data=group_rows, **options)
    best_point = evaluation.best()
    deployed_point = evaluation.at(threshold)
    curve_names = ("n_pos", "n_neg", "prior", "average_precision", "ks")
    expected = {name: getattr(evaluation, name) for name in curve_names}
    expected |= {name: getattr(deployed_point, name) for name in POINT_METRICS}
    expected |= {f"best_{name}": getattr(best_point, name) for name in POINT_METRICS}
    expected["auc_low"], expected["auc_high"] = evaluation.auc_interval()
    precision_interval = evaluation.average_precision_interval()
    expected["average_precision_low"], expected["average_precision_high"] = precision_interval

    # The regret depends neither on the order of the rows nor on the other groups.
    ungrouped_summary = summarize(group_rows.reverse(), threshold=threshold, **options)
    expected["regret"] = ungrouped_summary["regret"].item()

    scored_rows = drop_zero_weights(group_rows, options).drop_nulls("score")
    weights = scored_rows["weight"] if options["weight"] else None
    exact_curve = reference.Curve(
        scored_rows["label"], scored_rows["score"], weights, None, options["direction"]
    )
    expected["auc"] = exact_curve.auc

    for name, value in expected.items():
        actual = math.nan if row[name] is None else row[name]
        assert actual == pytest.approx(float(value), rel=1e-6, abs=1e-9, nan_ok=True), name
    assert is_same_threshold(row["best_threshold"], best_point.threshold)


@given(case=grouped_cases(), overrides=size_overrides, threshold=scores, should_spill=st.booleans())
def test_each_row_matches_evaluation_of_its_group(case, overrides, threshold, should_spill):
    frame, options = case
    keys = ["text_key", "integer_key"]
    with override_sizes(overrides), force_spill(should_spill):
        summary = summarize(
            frame.lazy(),
            by=keys,
            threshold=threshold,
            metrics=POINT_METRICS,
            group_prior="same" if options["prior"] else None,
            **options,
        )
    expected_keys = drop_zero_weights(frame, options).select(keys).unique()
    assert summary.select(keys).equals(expected_keys.sort(keys, nulls_last=True))

    for row in summary.to_dicts():
        group_rows = frame.filter(pl.col(key).eq_missing(row[key]) for key in keys)
        counted_rows = drop_zero_weights(group_rows, options)
        assert row["n_dropped"] == counted_rows["score"].null_count()
        labels = frozenset(counted_rows.drop_nulls("score")["label"])
        assert row["status"] == STATUS_BY_LABELS[labels]
        if row["status"] == "ok":
            assert_row_matches_evaluation(row, group_rows, threshold, options)
        else:
            assert {row[name] for name in ("auc", "best_threshold", "best_tp", "regret")} == {None}


def test_large_group_among_small_groups_matches_rank_formula():
    labels, score_values = generate_binormal(900_000)
    random = np.random.default_rng(0)
    in_large_group = random.random(len(labels)) < 0.7
    small_group_keys = random.integers(10**4, size=len(labels)) << 33
    groups = np.where(in_large_group, -1, small_group_keys)
    frame = pl.DataFrame({"label": labels, "score": score_values, "group": groups})
    assert in_large_group.sum() > 4 * sizes.SHARD_ROWS

    positive_count = pl.col("label").sum().cast(float)
    negative_count = pl.len() - positive_count
    rank_sum = pl.col("score").rank().filter("label").sum()
    concordant_count = rank_sum - positive_count * (positive_count + 1) / 2
    auc = concordant_count / (positive_count * negative_count)
    expected = frame.group_by("group").agg(auc=auc).sort("group")

    summary = summarize(frame, by="group", threads=1)
    assert summary.equals(summarize(frame, by="group", threads=3))
    np.testing.assert_allclose(summary["auc"], expected["auc"], rtol=1e-12)


def test_groups_first_seen_in_fully_dropped_batch_keep_other_groups_intact():
    # The groups of the last batch sort first, so the sort renumbers those that have rows.
    frame = pl.DataFrame({"label": 1, "score": [1.0, 2.0, None, None], "group": [3, 4, 1, 2]})
    with override_sizes({"BATCH_ROWS": 2, "GROUPS_PER_CHUNK": 1}):
        summary = summarize(frame.lazy(), by="group", missing="drop")
    assert summary.select("n_pos", "n_dropped").rows() == [(0, 1), (0, 1), (1, 0), (1, 0)]
