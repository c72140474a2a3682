"""The group accessors of `MetricEvaluator`, column validation and frame construction."""

from collections import Counter

import numpy as np
import pytest

from isoroc import InputError
from isoroc.config.population import build_population_options
from isoroc.stats.evaluator import DEFAULT_COLUMNS, MetricEvaluator, build_frame, validate_columns
from isoroc.stats.population import ClassSizes, build_populations
from isoroc.stats.score_order import ScoreOrder
from support import run_python


@pytest.fixture
def evaluator():
    options = build_population_options()
    sizes = ClassSizes.from_counts(np.array([[30.0, 5.0], [10.0, 5.0]]))
    populations = build_populations(options, sizes, None)
    return MetricEvaluator(options, populations, ScoreOrder(), False, False)


def test_group_populations_has_one_value_per_group(evaluator):
    assert evaluator.group_populations.prior.tolist() == [0.25, 0.5]
    assert evaluator.class_totals.tolist() == [[30, 10], [5, 5]]
    assert evaluator.select_groups(slice(1, None)).population.prior == 0.5


def test_with_field_leaves_original_unchanged(evaluator):
    assert evaluator.with_field("prior", 0.1).group_populations.prior.tolist() == [0.1, 0.1]
    assert evaluator.population.prior == 0.25


@pytest.mark.parametrize(
    ("names", "expected"),
    [(None, list(DEFAULT_COLUMNS)), ("tpr", ["tpr"]), (["fp", "tp", "fp"], ["fp", "tp"])],
)
def test_validate_columns_returns_distinct_names(names, expected):
    assert validate_columns(names) == expected


@pytest.mark.parametrize(
    ("names", "message"), [([], "at least one column"), (["precison"], "Did you mean 'precision'")]
)
def test_validate_columns_rejects_invalid_names(names, message):
    with pytest.raises(InputError, match=message):
        validate_columns(names)


@pytest.mark.parametrize("nan_counts", [None, Counter(leading=1, trailing=1)])
def test_build_frame_converts_nan_to_null(nan_counts):
    columns = {
        "leading": np.array([np.nan, 1.0]),
        "trailing": np.array([2.0, np.nan]),
        "complete": np.array([3, 4]),
    }
    assert build_frame(columns, nan_counts).rows() == [(None, 2, 3), (1, None, 4)]


@pytest.mark.slow
def test_stats_modules_import_no_heavy_library():
    code = (
        "import sys\n"
        "from isoroc.stats import bootstrap, calibration, delong, evaluator, prevalence, table\n"
        "print(*sys.modules)"
    )
    module_names = set(run_python(code).stdout.split())
    assert module_names.isdisjoint({"numba", "pandas", "polars", "pyarrow", "scipy"})
