"""`psi`, `shift` and `moved`, over the deciles of a reference."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from monitoring_support import build_score_frame, generate_sample, summarize
from support import approx_value, force_spill, override_sizes, size_overrides

DIRECTIONS = ("higher", "lower")
ROWS_OF_BOTH_CLASSES = [
    ("a", True, 2.0, 1.0),
    ("a", False, 1.0, 1.0),
    ("b", True, 2.0, 1.0),
    ("b", False, 1.0, 1.0),
]


@st.composite
def frames(draw):
    """Draw rows of two groups, each of which has both classes."""
    row = st.tuples(
        st.sampled_from("ab"),
        st.booleans(),
        st.integers(-9, 9).map(float) | st.sampled_from([math.inf, -math.inf, 0.1]),
        st.sampled_from([0.5, 1.0, 1.0, 3.0]),
    )
    rows = draw(st.lists(row, max_size=40)) + ROWS_OF_BOTH_CLASSES
    return pl.DataFrame(rows, ["group", "label", "score", "weight"], orient="row")


sampling_designs = st.sampled_from(
    [
        {},
        {"negative_rate": 0.25},
        {"prior": 0.125, "group_prior": "same"},
        {"weight": "weight"},
        {"weight": "weight", "weight_kind": "frequency", "negative_rate": 0.5},
    ]
)


class ExactPopulation(NamedTuple):
    """The population that some rows represent, in exact fractions."""

    scores: list  # Multiplied by the sign of the direction.
    masses: list  # Of each row.
    unit_masses: list  # Of one observation of each row.
    is_sampled_by_class: bool

    def compute_histogram(self, bin_edges):
        return reference.compute_histogram(
            bin_edges, self.scores, self.masses, self.unit_masses, self.is_sampled_by_class
        )

    def compute_flagged(self, threshold):
        rows = zip(self.scores, self.masses, strict=True)
        return sum(mass for score, mass in rows if score >= threshold) / sum(self.masses)


def build_exact_population(frame, design, sign):
    labels = frame["label"].to_list()
    weights = [Fraction(weight if "weight" in design else 1) for weight in frame["weight"]]
    class_totals = [0, 0]
    for label, weight in zip(labels, weights, strict=True):
        class_totals[label] += weight

    if "prior" in design:
        prior = Fraction(design["prior"])
        class_scales = [(1 - prior) / class_totals[False], prior / class_totals[True]]
    else:
        class_scales = [1 / Fraction(design.get("negative_rate", 1)), 1]
    row_scales = [class_scales[label] for label in labels]
    masses = [weight * scale for weight, scale in zip(weights, row_scales, strict=True)]
    return ExactPopulation(
        scores=(sign * frame["score"]).to_list(),
        masses=masses,
        unit_masses=row_scales if "weight_kind" in design else masses,
        is_sampled_by_class="prior" in design or "negative_rate" in design,
    )


@given(
    current_rows=frames(),
    reference_rows=frames(),
    design=sampling_designs,
    has_labels=st.booleans(),
    direction=st.sampled_from(DIRECTIONS),
    overrides=size_overrides,
    should_spill=st.booleans(),
)
def test_drift_matches_exact_reference(
    current_rows, reference_rows, design, has_labels, direction, overrides, should_spill
):
    with override_sizes(overrides), force_spill(should_spill):
        summary = summarize(
            current_rows.lazy(),
            by="group",
            overall=True,
            reference=reference_rows,
            labels=has_labels,
            direction=direction,
            threshold=1.0,
            **design,
        )

    sign = 1 if direction == "higher" else -1
    current_design = design
    if not has_labels:  # The sampling options then describe only the reference.
        current_design = {name: design[name] for name in design if name.startswith("weight")}
    for row in summary.to_dicts():
        in_group = pl.lit(True) if row["overall"] else pl.col("group") == row["group"]
        current = build_exact_population(current_rows.filter(in_group), current_design, sign)
        baseline = build_exact_population(reference_rows.filter(in_group), design, sign)
        bin_edges = reference.compute_decile_edges(baseline.scores, baseline.masses)
        psi, shift = reference.compute_drift(
            current.compute_histogram(bin_edges), baseline.compute_histogram(bin_edges)
        )
        assert (row["psi"], row["shift"]) == pytest.approx((psi, sign * shift), abs=1e-9)

        flagged = current.compute_flagged(threshold=sign)
        flagged_change = flagged - baseline.compute_flagged(threshold=sign)
        assert row["flagged"] == approx_value(flagged)
        assert row["flagged_change"] == pytest.approx(flagged_change, abs=1e-12)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_psi_matches_known_value(direction):
    bin_counts = [20, 30, 40, 45, 50, 50, 55, 60, 70, 80]
    current_rows = build_score_frame(np.repeat(np.arange(10), bin_counts))
    reference_rows = build_score_frame(np.repeat(np.arange(10), 100))
    summary = summarize(
        current_rows, label=None, labels=False, reference=reference_rows, direction=direction
    )
    actual = summary.select("psi", "psi_low", "psi_high").row(0)
    assert actual == pytest.approx((0.1243554, 0.0162174, 0.3340072), abs=1e-7)
    assert summary["moved"].item() == "higher"


@pytest.mark.parametrize("has_labels", [True, False])
@pytest.mark.parametrize("design", [{"reference_negative_rate": 0.05}, {"prior": 0.02}])
def test_drift_is_corrected_for_reference_sampled_by_class(has_labels, design):
    current_rows = generate_sample(400_000, seed=1)
    reference_rows = generate_sample(400_000, seed=2, negative_rate=0.05)
    options = {"reference": reference_rows, "labels": has_labels}
    row = summarize(current_rows, threshold=2, **options, **design).row(0, named=True)
    assert (row["psi_low"], row["moved"]) == (0, "neither")
    assert row["psi"] < 0.001
    assert row["flagged_change_low"] < 0 < row["flagged_change_high"]

    uncorrected = summarize(current_rows, **options)
    assert uncorrected["psi_low"].item() > 0.1


@pytest.mark.slow
@pytest.mark.parametrize("group_size", [30, 300])
def test_drift_intervals_cover_in_small_groups_at_rare_prior(group_size):
    group_count = 1500
    population = {"prior": 0.005, "group_count": group_count}
    current_rows = generate_sample(group_size * group_count, seed=1, **population)
    reference_rows = generate_sample(1000 * group_count, seed=2, negative_rate=0.1, **population)
    summary = summarize(
        current_rows,
        by="group",
        reference=reference_rows,
        reference_negative_rate=0.1,
        threshold=1.5,
    )
    assert (summary["psi_low"] == 0).mean() > 0.94
    for name in ("shift", "flagged_change", "fpr_change", "prior_change", "auc_change"):
        # A group of 30 rows expects only 0.15 positives.
        min_coverage = 0.9 if name == "prior_change" and group_size == 30 else 0.93
        covers_zero = (summary[f"{name}_low"] <= 0) & (summary[f"{name}_high"] >= 0)
        assert covers_zero.mean() > min_coverage, name


def test_drift_ignores_missing_labels_of_low_scores():
    current_rows = generate_sample(50_000, seed=1)
    reference_rows = generate_sample(50_000, seed=2)
    partly_labelled = current_rows.with_columns(label=pl.when(pl.col("score") > 0.5).then("label"))
    expected = summarize(current_rows, reference=reference_rows, missing="drop")
    actual = summarize(partly_labelled, reference=reference_rows, missing="drop")
    assert actual["psi"].item() == expected["psi"].item()

    summary = summarize(
        partly_labelled, reference=partly_labelled, missing="drop", by="group", overall=True
    )
    assert summary.select("psi", "auc_change").rows() == [pytest.approx((0, 0), abs=1e-12)] * 2


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    ("current_dtype", "reference_dtype"), [(pl.Float64, pl.Float32), (pl.Float32, pl.Float64)]
)
def test_ties_stay_in_their_bins_across_float_widths(current_dtype, reference_dtype, direction):
    rows = build_score_frame(np.repeat(np.arange(1, 10) / 10, 500))
    summary = summarize(
        rows.cast({"score": current_dtype}),
        label=None,
        labels=False,
        reference=rows.cast({"score": reference_dtype}),
        direction=direction,
    )
    assert summary["psi"].item() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(("score", "moved"), [(0.4, "lower"), (0.5, "neither"), (0.6, "higher")])
@pytest.mark.parametrize(
    "reference_scores",
    [[0.5] * 200, [0.5] * 196 + [0.4, 0.4, 0.6, 0.6]],
    ids=["constant", "nearly_constant"],
)
def test_drift_is_detected_against_constant_reference(score, moved, reference_scores):
    summary = summarize(
        build_score_frame([score] * 200),
        label=None,
        labels=False,
        reference=build_score_frame(reference_scores),
    )
    assert summary["moved"].item() == moved
    assert (summary["psi_low"].item() > 1) == (moved != "neither")
