"""Bin each group's scores at the deciles of its population. No bin edge splits tied scores."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from isoroc.kernels.batch import CLASSES, NEGATIVE, POSITIVE, WEIGHT_SQUARES
from isoroc.kernels.histogram import EDGE_COUNT
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.keys import decode_key
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.kernels.sweep.quantiles import find_bracketing_points
from isoroc.stats.evaluator import MetricEvaluator
from isoroc.stats.lookup import ShardedCurve, find_crossed_segments

BIN_COUNT = EDGE_COUNT + 1
_MIN_BIN_FRACTION = 1e-12  # A smaller fraction is rounding error, and the bin counts as empty.
_ROUNDING_FACTOR = 1.0 - 1e-12  # Scales a level down, so that rounding decides no comparison.

# `find_bracketing_points`, bound to some curves. It takes `unit_masses`, as [group, class], and
# `levels`, as [group, edge], and returns the points before and after each level.
type BracketFinder = Callable[[Array, Array], tuple[CurvePoints, CurvePoints]]


class Histogram(NamedTuple):
    """The distribution of each group's population over the bins. NaN marks an undefined value.

    Attributes:
        fractions: [group, bin], from the most positive scores to the least positive.
        effective_sizes: [group], the equivalent number of independent rows.
    """

    fractions: Array
    effective_sizes: Array

    @classmethod
    def from_classes(cls, fractions: Array, squares: Array, class_priors: Array) -> Self:
        """Mix the histograms of the classes.

        Where weights differ, the effective size is that of the bin with the largest weights, so
        that confidence intervals hold for every bin.

        Args:
            fractions: [group, class, bin], the fraction of the class's weight in each bin.
            squares: [group, class, bin], the sum of each row's squared fraction of that weight.
            class_priors: [group, class], each class's fraction of the population.
        """
        priors = class_priors[..., None]
        mixed_fractions = np.where(priors > 0, priors * fractions, 0.0).sum(axis=1)
        mixed_squares = np.where(priors > 0, priors * priors * squares, 0.0).sum(axis=1)
        is_empty = mixed_fractions < _MIN_BIN_FRACTION
        with np.errstate(all="ignore"):
            unit_weights = np.where(is_empty, 0.0, mixed_squares / mixed_fractions)
            return cls(mixed_fractions, 1.0 / unit_weights.max(axis=1))

    def cap_effective_sizes(self, max_sizes: Array) -> Self:
        """Return a copy whose effective sizes are at most `max_sizes`.

        A sample by class needs this, since any bin may lack a row of the class with larger weights.
        """
        return self._replace(effective_sizes=np.minimum(self.effective_sizes, max_sizes))


class Deciles(NamedTuple):
    """The bins of each group, and the group's own histogram over them.

    Attributes:
        bin_edges: [group, edge], as in `HistogramSpec`. There is no bin between equal edges.
        histogram: The distribution over those bins.
    """

    bin_edges: Array
    histogram: Histogram

    @classmethod
    def from_array(cls, array: Array) -> Self:
        """Invert `to_array`."""
        histogram = Histogram(fractions=array[:, EDGE_COUNT:-1], effective_sizes=array[:, -1])
        return cls(array[:, :EDGE_COUNT], histogram)

    def to_array(self) -> Array:
        """Return a row for each group: its bin edges, its fractions and its effective size."""
        histogram = self.histogram
        return np.column_stack([self.bin_edges, histogram.fractions, histogram.effective_sizes])


def compute_group_deciles(points: CurvePoints, evaluator: MetricEvaluator) -> Deciles:
    """Compute the deciles of each subarray: a complete curve, with a point for every score."""
    return _compute_deciles(partial(find_bracketing_points, points), evaluator)


def compute_curve_deciles(curve: ShardedCurve) -> Deciles:
    """Compute the deciles of `curve` as a single group."""

    def find_brackets(unit_masses: Array, levels: Array) -> tuple[CurvePoints, CurvePoints]:
        tp_coefficient = unit_masses.item(POSITIVE)
        fp_coefficient = unit_masses.item(NEGATIVE)
        return find_crossed_segments(curve, tp_coefficient, fp_coefficient, levels[0])

    return _compute_deciles(find_brackets, curve.evaluator)


def _compute_deciles(find_brackets: BracketFinder, evaluator: MetricEvaluator) -> Deciles:
    prior = evaluator.group_populations.prior
    class_priors = np.column_stack([1.0 - prior, prior])
    class_totals = evaluator.class_totals
    edge_points = _find_edge_points(find_brackets, class_priors, class_totals)
    edge_values = decode_key(edge_points.keys, 1.0).reshape(-1, EDGE_COUNT)
    counts_above = _reshape_by_class(np.column_stack([edge_points.fp, edge_points.tp]))

    with np.errstate(all="ignore"):
        bin_edges = evaluator.score_order.widen_thresholds(edge_values)

        # A group with one distinct score gets a bin on each side of it, or no drift would show.
        first_values = edge_values[:, 0]
        preceding_values = np.nextafter(first_values.astype(np.float32), np.float32(-np.inf))
        has_single_score = (counts_above[:, :, 0] == class_totals).all(axis=1)
        needs_leading_bin = has_single_score & (preceding_values < first_values)
        bin_edges[needs_leading_bin, 0] = preceding_values[needs_leading_bin]
        counts_above[needs_leading_bin, :, 0] = 0.0

        totals = class_totals[..., None]
        fractions = _compute_bin_sums(counts_above, totals) / totals
        squares = _compute_squared_fractions(edge_points, counts_above, fractions, evaluator)
    return Deciles(bin_edges, Histogram.from_classes(fractions, squares, class_priors))


def _find_edge_points(
    find_brackets: BracketFinder, class_priors: Array, class_totals: Array
) -> CurvePoints:
    """Return the point nearest to each decile, in the order [group, edge].

    An edge at either end of a curve separates nothing, so the ends are chosen only if there is no
    other point.
    """
    # The unit mass is the fraction of the population that a count of 1 in the class represents.
    unit_masses = np.zeros_like(class_priors)
    np.divide(class_priors, class_totals, out=unit_masses, where=class_totals > 0)
    total_masses = (unit_masses * class_totals).sum(axis=1, keepdims=True)
    levels = total_masses * (np.arange(1, BIN_COUNT) / BIN_COUNT)

    def compute_masses(points: CurvePoints) -> Array:
        negative_masses = unit_masses[:, NEGATIVE, None] * points.fp.reshape(levels.shape)
        positive_masses = unit_masses[:, POSITIVE, None] * points.tp.reshape(levels.shape)
        return np.asarray(negative_masses + positive_masses)

    lower_points, upper_points = find_brackets(unit_masses, levels)
    lower_masses = compute_masses(lower_points)
    upper_masses = compute_masses(upper_points)
    is_lower_nearer = levels - lower_masses < (upper_masses - levels) * _ROUNDING_FACTOR
    is_upper_last = upper_masses >= total_masses * _ROUNDING_FACTOR
    uses_lower = (lower_masses > 0) & (is_lower_nearer | is_upper_last)
    edge_masses = np.where(uses_lower, lower_masses, upper_masses)
    _, edge_points = find_brackets(unit_masses, edge_masses * _ROUNDING_FACTOR)
    return edge_points


def _compute_squared_fractions(
    edge_points: CurvePoints, counts_above: Array, fractions: Array, evaluator: MetricEvaluator
) -> Array:
    """Compute the argument `squares` of `Histogram.from_classes`."""
    population = evaluator.group_populations
    effective_sizes = _stack_classes(population.effective_size_neg, population.effective_size_pos)
    uniform_squares = np.asarray(fractions / effective_sizes)
    max_weights = evaluator.max_weights
    if max_weights is None:
        return uniform_squares

    class_weights = _stack_classes(population.weight_neg, population.weight_pos)
    weight_squares = _reshape_by_class(edge_points.sums[WEIGHT_SQUARES])
    # The mask clears the sum at an edge that was moved in front of a group's only score.
    squares_above = weight_squares / class_weights**2 * (counts_above > 0)
    nonuniform_squares = _compute_bin_sums(squares_above, 1.0 / effective_sizes)
    return np.where(max_weights[..., None] > 0, nonuniform_squares, uniform_squares)


def _stack_classes(negatives: float | Array, positives: float | Array) -> Array:
    """Stack two arrays of shape [group] as [group, class, 1]."""
    return np.column_stack([negatives, positives])[..., None]


def _reshape_by_class(sums: Array) -> Array:
    """Reshape [group * edge, class] to [group, class, edge]."""
    return sums.reshape(-1, EDGE_COUNT, len(CLASSES)).transpose(0, 2, 1)


def _compute_bin_sums(sums_above: Array, totals: Array) -> Array:
    """Convert cumulative sums at the edges to a sum for each bin."""
    return np.diff(sums_above, prepend=0.0, append=totals).clip(0.0)
