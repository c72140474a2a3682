"""Evaluation of metrics at curve points, as a `Point`, as NumPy columns or as a Polars frame."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
lazy import polars as pl

from isoroc.config.population import PopulationOptions
from isoroc.errors import InputError, UnknownNameError
from isoroc.kernels.batch import CLASSES, NEGATIVE, POSITIVE, WEIGHT_SQUARES
from isoroc.kernels.confusion import Population, get_moments_at
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.keys import TOP_SCORE_KEY, write_scores
from isoroc.kernels.sweep.optimum import fill_metric
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.kernels.sweep.weight_bounds import EQUAL_WEIGHT_RATIO
from isoroc.stats.point import COUNT_NAMES, POINT_FIELDS, SAMPLE_METRICS, Point
from isoroc.stats.score_order import ScoreOrder

type Columns = dict[str, Array]

DEFAULT_COLUMNS = ("threshold", "tp", "fp", "tpr", "fpr", "success", "lr_pos")


class MetricEvaluator(NamedTuple):
    """The parameters that turn the counts of one curve, or of one curve per group, into metrics."""

    population_options: PopulationOptions
    populations: Array  # The shape is [field, group]; see `build_populations`.
    score_order: ScoreOrder
    is_weighted: bool  # If true, counts are floats.
    is_nonuniform: bool  # If true, observations may differ in weight.

    @property
    def population(self) -> Population:
        """The population of the first group, which is the only one for a single curve."""
        return Population(*self.populations[:, 0].tolist())

    @property
    def group_populations(self) -> Population:
        """The populations of all groups. Each field is a view of `populations`, indexed by group.

        A trailing field that `populations` omits has its scalar default.
        """
        return Population(*self.populations)

    @property
    def class_totals(self) -> Array:
        """The reported size of each class, as an array [group, class]."""
        populations = self.group_populations
        return np.array([populations.n_neg, populations.n_pos]).T

    @property
    def max_weights(self) -> Array | None:
        """The largest observation weight, as an array [group, class]. None for uniform weights."""
        if not self.is_nonuniform:
            return None
        populations = self.group_populations
        return np.array([populations.max_weight_neg, populations.max_weight_pos]).T

    @property
    def amount_totals(self) -> Array:
        """The sum of the per-row costs, as an array [group, class]. It is 0 for a scalar cost."""
        populations = self.group_populations
        return np.array([populations.amount_neg, populations.amount_pos]).T.clip(0.0)

    @property
    def nonuniform_classes(self) -> list[int]:
        """The labels of the classes whose observations differ in weight in at least one group."""
        populations = self.group_populations
        weights = populations.weight_neg, populations.weight_pos
        # If all observations of a class have its maximum weight, this product is its total weight.
        uniform_weights = (
            populations.effective_size_neg * populations.max_weight_neg,
            populations.effective_size_pos * populations.max_weight_pos,
        )
        return [
            label
            for label in CLASSES
            if np.any(weights[label] * EQUAL_WEIGHT_RATIO < uniform_weights[label])
        ]

    def select_groups(self, group_indices: Array | slice) -> MetricEvaluator:
        """Return an evaluator for the groups at `group_indices`."""
        return self._replace(populations=np.ascontiguousarray(self.populations[:, group_indices]))

    def with_field(self, field_name: str, value: float | Array) -> MetricEvaluator:
        """Return a copy with one `Population` field set to a scalar or to an array over groups."""
        populations = self.populations.copy()
        populations[Population._fields.index(field_name)] = value
        return self._replace(populations=populations)

    def cast_count(self, count: float) -> float:
        """Convert `count` to a float if the rows are weighted, and to an int otherwise."""
        return float(count) if self.is_weighted else int(count)

    def build_point(self, points: CurvePoints) -> Point:
        """Build the `Point` of the first element of `points`."""
        sort_key = points.keys.item(0)
        tp = self.cast_count(points.tp[0])
        fp = self.cast_count(points.fp[0])
        columns = points.get_kernel_columns(with_cost_sums=True)
        return Point(
            threshold=self.score_order.decode_threshold(sort_key),
            tp=tp,
            fp=fp,
            _population=self.population,
            _is_always_empty=sort_key <= TOP_SCORE_KEY and tp == 0 and fp == 0,
            _weight_moments=get_moments_at(columns.weight_moments, 0),
            _cost_sums=get_moments_at(columns.cost_sums, 0),
        )

    def compute_effective_errors(self, points: CurvePoints) -> tuple[Array, Array]:
        """Compute the effective number of false positives and false negatives at each point.

        `points` belongs to a single curve. In a class with nonuniform weights, the number is Kish's
        effective size of the misclassified rows.
        """
        population = self.population
        fp = points.fp
        fn = population.n_pos - points.tp
        with np.errstate(all="ignore"):
            if population.max_weight_neg:
                fp_weight = fp / population.n_neg * population.weight_neg
                fp = fp_weight**2 / points.sums[WEIGHT_SQUARES][:, NEGATIVE]
            if population.max_weight_pos:
                total_squares = population.weight_pos**2 / population.effective_size_pos
                fn = fn**2 / (total_squares - points.sums[WEIGHT_SQUARES][:, POSITIVE])
        return np.nan_to_num(fp, posinf=0.0), np.nan_to_num(fn, posinf=0.0)

    def compute_columns(self, points: CurvePoints, names: Sequence[str]) -> Columns:
        """Compute the `POINT_FIELDS` in `names`, with one value for each element of `points`."""
        columns = self.allocate_columns(names, len(points.keys))
        self.fill_columns(points, columns)
        return columns

    def allocate_columns(self, names: Sequence[str], row_count: int) -> Columns:
        """Allocate uninitialized columns: int64 for unweighted counts, and otherwise float64."""
        integer_names = () if self.is_weighted else COUNT_NAMES
        return {
            name: np.empty(row_count, np.int64 if name in integer_names else np.float64)
            for name in names
        }

    def fill_columns(self, points: CurvePoints, columns: Columns) -> Counter[str]:
        """Write the values at `points` into `columns`, and return the nonzero NaN counts."""
        nan_counts = Counter[str]()
        for name, values in columns.items():
            if name == "threshold":
                nan_count = write_scores(points.keys, self.score_order.sign, values)
            elif name in SAMPLE_METRICS:
                values[:] = SAMPLE_METRICS[name](points.tp, points.fp, self.group_populations)
                nan_count = 0
            else:
                nan_count = fill_metric(name, points, self.populations, values)
            if nan_count:
                nan_counts[name] = nan_count
        return nan_counts


def validate_columns(names: Iterable[str] | None) -> list[str]:
    """Return `names` as a list of distinct `POINT_FIELDS`. None selects `DEFAULT_COLUMNS`."""
    if names is None:
        return list(DEFAULT_COLUMNS)
    is_collection = isinstance(names, Iterable) and not isinstance(names, str)
    column_names = list(dict.fromkeys(names)) if is_collection else [str(names)]
    if not column_names:
        raise InputError("The list of columns is empty. Name at least one column.")
    for name in column_names:
        if name not in POINT_FIELDS:
            raise UnknownNameError.from_candidates("metric", str(name), POINT_FIELDS)
    return column_names


def build_frame(columns: Columns, nan_counts: Counter[str] | None = None) -> pl.DataFrame:
    """Wrap `columns` in a Polars frame, with null in place of NaN.

    `nan_counts`, as `fill_columns` returns them, avoid a scan for NaN. This function runs no Polars
    query, because a query would hang in a forked worker.
    """
    series = [_build_series(name, values, nan_counts) for name, values in columns.items()]
    return pl.DataFrame(series)


def _build_series(name: str, values: Array, nan_counts: Counter[str] | None) -> pl.Series:
    if nan_counts is None:
        return pl.Series(name, values, nan_to_null=True)
    # Often the only NaN is that of the empty selection, which is the first row.
    if nan_counts[name] == 1 and np.isnan(values[0]):
        return pl.Series(name, [None], pl.Float64).append(pl.Series(values[1:]))
    return pl.Series(name, values, nan_to_null=name in nan_counts)
