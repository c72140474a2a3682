"""The draws of the paired bootstrap, against the exact reference."""

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import isoroc
import reference
from model_pairs import generate_model_pair, has_enough_clusters
from support import override_sizes, size_overrides

ROW_COUNT = 30
DRAW_COUNT = 2  # With two draws, the ends of the interval are the draws themselves.
OBJECTIVES = [
    {"criterion": "tpr", "at_most": {"fpr": 0.25}},
    {"criterion": "f1"},
    {"criterion": "saved", "at_most": {"flagged": 0.5}},
    {"criterion": "value_tpr", "at_least": {"precision": 0.4}},
    {"criterion": "precision", "at_least": {"flagged": 0.5}},
]


class BootstrapCase:
    """Random rows with two scores, and the exact results for them."""

    def __init__(self, seed, objective, prior, is_weighted, is_clustered):
        random = np.random.default_rng(seed)
        self.seed = seed
        self.objective = objective
        self.labels, *scores = generate_model_pair(random, ROW_COUNT, prior=0.5)
        self.scores = np.round(scores, 1)
        self.weights = random.integers(1, 4, ROW_COUNT) if is_weighted else np.ones(ROW_COUNT, int)
        self.unit_indices = np.arange(ROW_COUNT) // (2 if is_clustered else 1)
        self.population_options = {
            "prior": prior,
            "cost_fn": random.integers(1, 9, ROW_COUNT),
            "cost_flag": 1,
        }
        self.sampling_options = {
            "weight": self.weights if is_weighted else None,
            "cluster": self.unit_indices if is_clustered else None,
        }

    def find_expected_optima(self, multipliers):
        """Return the optimum of each model or None, with each row repeated `multipliers` times."""
        weights = (multipliers * self.weights).tolist()
        curves = [
            reference.Curve(self.labels, scores, weights, cost_fp=0, **self.population_options)
            for scores in self.scores
        ]
        return [curve.best(**self.objective) for curve in curves]

    def compute_difference(self, optima):
        criterion = self.objective["criterion"]
        first, second = (0 if optimum is None else optimum[criterion] for optimum in optima)
        return float(first - second)

    def iter_draw_multipliers(self):
        unit_count = self.unit_indices.max() + 1
        for random in np.random.default_rng(self.seed).spawn(DRAW_COUNT):
            sampled_units = random.integers(unit_count, size=unit_count, dtype=np.uint32)
            yield np.bincount(sampled_units, minlength=unit_count)[self.unit_indices]


def assert_contrast_matches_reference(case, optima, overrides):
    """Compare the interval, the difference and the swaps. `optima` are those of the full sample."""
    # With one row in a shard, each draw has a separate generator.
    with override_sizes(overrides | {"SHARD_ROWS": 1}):
        comparison = isoroc.compare(
            case.labels, *case.scores, **case.population_options, **case.sampling_options
        )
        contrast = comparison.contrast(**case.objective, draws=DRAW_COUNT, seed=case.seed)

    expected_interval = sorted(
        case.compute_difference(case.find_expected_optima(multipliers))
        for multipliers in case.iter_draw_multipliers()
    )
    assert [contrast.low, contrast.high] == pytest.approx(expected_interval, abs=1e-12)
    assert contrast.difference == pytest.approx(case.compute_difference(optima), abs=1e-12)

    first_flags = case.scores[0] >= contrast.first.threshold
    second_flags = case.scores[1] >= contrast.second.threshold
    masks = (first_flags & ~second_flags, second_flags & ~first_flags, first_flags & second_flags)
    swap_rows = contrast.swaps.drop("class").rows()
    for actual, is_in_class in zip(swap_rows, (case.labels, ~case.labels), strict=True):
        expected = [case.weights[mask & is_in_class].sum() for mask in masks]
        assert actual == pytest.approx(expected)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(
    ("prior", "is_weighted", "is_clustered"),
    [(None, False, False), (None, True, True), (0.2, True, False), (0.2, False, True)],
)
def test_draws_match_reference_for_fixed_rows(objective, prior, is_weighted, is_clustered):
    case = BootstrapCase(0, objective, prior, is_weighted, is_clustered)
    assert_contrast_matches_reference(case, case.find_expected_optima(1), {})


@pytest.mark.extended
@given(
    st.integers(0, 999),
    size_overrides,
    st.sampled_from(OBJECTIVES),
    st.sampled_from([None, 0.2]),
    st.booleans(),
    st.booleans(),
)
def test_draws_match_reference(seed, overrides, objective, prior, is_weighted, is_clustered):
    case = BootstrapCase(seed, objective, prior, is_weighted, is_clustered)
    assume(has_enough_clusters(case.labels, case.unit_indices))
    optima = case.find_expected_optima(1)
    assume(None not in optima)
    assert_contrast_matches_reference(case, optima, overrides)


@pytest.fixture(scope="module")
def tied_rows():
    labels, first, second = generate_model_pair(np.random.default_rng(0), 3000)
    return pl.DataFrame({"label": labels, "first": first.round(), "second": second.round()})


def compute_f1_contrast(frame, **options):
    return isoroc.compare("label", "first", "second", data=frame, **options).contrast("f1")


def test_draws_do_not_depend_on_thread_count(tied_rows):
    assert compute_f1_contrast(tied_rows, threads=1) == compute_f1_contrast(tied_rows, threads=3)


def test_frequency_weights_match_repeated_rows(tied_rows):
    aggregated_rows = tied_rows.group_by(tied_rows.columns, maintain_order=True).len()
    actual = compute_f1_contrast(aggregated_rows, weight="len", weight_kind="frequency")
    expected = compute_f1_contrast(tied_rows)
    assert (actual.low, actual.high) == pytest.approx((expected.low, expected.high), abs=0.004)
