"""Validation of raw batches. Every row is validated here once, and later stages rely on that."""

from typing import NamedTuple

import numpy as np

from isoroc.config.options import ReadOptions
from isoroc.config.scalars import PROBABILITY_LIMIT
from isoroc.errors import InputError
from isoroc.io.binding import ColumnBinding
from isoroc.io.coerce.labels import decode_labels
from isoroc.io.payloads import Payloads, build_payloads
from isoroc.io.scan import RawBatch
from isoroc.io.validation_report import (
    MAX_EXACT_INTEGER,
    LogitRange,
    Problem,
    ValidationReport,
    build_precision_problem,
)
from isoroc.kernels.batch import NEGATIVE, NO_GROUP, NO_VALUES, POSITIVE, Batch, as_readonly
from isoroc.kernels.jit.compiler import Array
lazy from isoroc.io.coerce.numbers import convert_to_floats

# Within these limits, no sum of weights and no product of three sums leaves the range of float64.
MAX_WEIGHT = 1e60
MIN_TOTAL_WEIGHT = 1e-60

_FLOAT64_BYTES = 8
_MISSING_DESCRIPTION = "is missing (null or NaN)"


def union_masks(first: Array | None, second: Array | None) -> Array | None:
    """Return the element-wise OR of two Boolean masks. None stands for an all-false mask."""
    if first is None:
        return second
    if second is None:
        return first
    return first | second


class ValidatedBatch(NamedTuple):
    """The columns of a `RawBatch` as arrays, with all its rows. A mask is None if all false.

    Attributes:
        raw: The batch that was validated.
        scores: For each score column, the values that the rows are ranked by.
        drop_masks: For each score column, the rows with a missing value.
        zero_weight_mask: The rows of weight 0.
        label: True for positives.
        payloads: The weights and costs.
        observations: The number of observations in each row, or an empty array for 1.
        model_scores: The score columns before the score transform, if there is one.
        score_dtypes: For each of `scores`, the name of its float type in the input.
    """

    raw: RawBatch
    scores: list[Array]
    drop_masks: list[Array | None]
    zero_weight_mask: Array | None
    label: Array
    payloads: Payloads
    observations: Array
    model_scores: list[Array]
    score_dtypes: list[str]

    def get_all_rows(self, score_index: int, group: Array = NO_GROUP) -> tuple[Batch, Array]:
        """Return a `Batch` of all rows with the group ids `group`, and their `observations`."""
        batch = Batch(
            as_readonly(self.scores[score_index]),
            as_readonly(self.label),
            group,
            self.payloads.columns,
            self.payloads.class_specific,
            self.payloads.square_sources,
        )
        return batch, self.observations

    def select_kept_rows(self, score_index: int, group: Array = NO_GROUP) -> tuple[Batch, Array]:
        """Return `get_all_rows` without the rows that have a missing value or weight 0."""
        batch, observations = self.get_all_rows(score_index, group)
        excluded_mask = union_masks(self.drop_masks[score_index], self.zero_weight_mask)
        if excluded_mask is None:
            return batch, observations
        row_indices = np.flatnonzero(~excluded_mask)
        if len(observations):
            observations = as_readonly(observations[row_indices])
        return batch.take(row_indices), observations


def validate_batch(
    binding: ColumnBinding, options: ReadOptions, batch: RawBatch
) -> tuple[ValidatedBatch, ValidationReport]:
    """Convert the columns of `batch` that `binding` names. `batch` must have at least one row.

    Invalid values are recorded in the report and not raised, so that the caller can count them
    over all batches. The validated batch is usable only if the report has no problems.
    """
    report = ValidationReport()
    return _BatchValidator(binding, options, batch, report).validate(), report


def _find_nans(values: Array) -> Array | None:
    """Return the mask of NaN values, or None if there is none."""
    minimum = np.minimum.reduce(values)  # NaN propagates, and no mask is allocated.
    return None if minimum == minimum else np.isnan(values)


def _find_rounded(values: Array, floats: Array) -> Array:
    """Return the mask of the `values` that differ from their conversions in `floats`."""
    with np.errstate(invalid="ignore"):
        rounded_mask: Array = (floats.astype(values.dtype) != values) & (floats == floats)
    if values.dtype.kind != "f":
        # A float just above the integer range may be cast back to the maximum integer.
        rounded_mask |= values == np.iinfo(values.dtype).max
    return rounded_mask


class _BatchValidator:
    """The steps of `validate_batch`, and the masks that they pass to later steps."""

    def __init__(
        self,
        binding: ColumnBinding,
        options: ReadOptions,
        batch: RawBatch,
        report: ValidationReport,
    ) -> None:
        self._binding = binding
        self._options = options
        self._batch = batch
        self._report = report
        self._null_masks: dict[str, Array | None] = {}  # By column, except for the scores.
        self._zero_weight_mask: Array | None = None

    def validate(self) -> ValidatedBatch:
        """Run the steps. Their order decides which of several problems is raised."""
        binding = self._binding
        model_scores = [self._read_floats(name) for name in binding.scores]
        label = self._read_labels()
        weight, observations = self._read_weights(label)
        costs = self._read_cost_columns(label)
        drop_masks = self._build_drop_masks(model_scores)
        if binding.scale:
            for name, values in zip(binding.scores, model_scores, strict=True):
                self._validate_scale(name, values)

        fp_column, fn_column = binding.costs
        payloads = build_payloads(
            binding,
            binding.get_nonuniform_class_mask(self._options),
            label,
            weight,
            observations,
            fp_costs=costs[fp_column] if fp_column else None,
            fn_costs=costs[fn_column] if fn_column else None,
        )
        if binding.transform:
            scores = [binding.transform.transform_scores(values, costs) for values in model_scores]
            score_dtypes = ["float64"] * len(scores)
        else:
            scores = model_scores
            score_dtypes = [self._report.get_dtype(name) for name in binding.scores]
        return ValidatedBatch(
            self._batch,
            scores,
            drop_masks,
            self._zero_weight_mask,
            label,
            payloads,
            observations,
            model_scores,
            score_dtypes,
        )

    def _read_floats(self, name: str) -> Array:
        """Return column `name` as contiguous float32 or float64, and record its float type."""
        values = self._batch.columns[name]
        if not isinstance(values, np.ndarray) or values.dtype.kind in "US":
            values = convert_to_floats(self._batch, name, self._options.decimal, self._report)
        dtype_kind = values.dtype.kind
        item_size = values.itemsize
        if dtype_kind not in "fiub":
            raise InputError(f"Column {name!r} must hold numbers, but its type is {values.dtype}.")

        is_narrow = dtype_kind == "f" and item_size < _FLOAT64_BYTES
        self._report.dtypes.add((name, f"float{8 * item_size}" if is_narrow else "float64"))
        floats = np.ascontiguousarray(values, np.float32 if is_narrow else np.float64)
        is_int64 = dtype_kind in "iu" and item_size == _FLOAT64_BYTES
        if item_size > _FLOAT64_BYTES or (is_int64 and np.abs(floats).max() >= MAX_EXACT_INTEGER):
            self._record_problem(build_precision_problem(name), _find_rounded(values, floats))
        return floats if floats.flags.aligned else floats.copy()

    def _read_labels(self) -> Array:
        """Return the mask of positives, which is all false without a label column."""
        name = self._binding.label
        if name is None:
            return np.zeros(self._batch.row_count, bool)
        label, null_mask = decode_labels(self._batch, name, self._options.positive, self._report)
        self._null_masks[name] = null_mask
        return label

    def _get_unlabelled_mask(self) -> Array | None:
        name = self._binding.label
        return None if name is None else self._null_masks[name]

    def _read_weights(self, label: Array) -> tuple[Array, Array]:
        """Return each row's weight and number of observations. An empty array stands for 1."""
        weight = NO_VALUES
        observations = NO_VALUES
        if self._binding.weight is not None:
            weight = as_readonly(self._read_weight_column(self._binding.weight))
            if self._options.weight_kind == "frequency":
                observations = weight
        if self._binding.negative_rate is not None:
            rate = self._read_rate_column(self._binding.negative_rate, label)
            weight = as_readonly((weight if len(weight) else 1.0) / rate)
        return weight, observations

    def _read_weight_column(self, name: str) -> Array:
        weight = self._read_floats(name).astype(np.float64, copy=False)
        if weight.min() > 0 and weight.max() <= MAX_WEIGHT:
            self._null_masks[name] = None
            return weight
        hint = "A weight is the number of population rows that a row represents."
        self._record_problem(Problem(name, "holds a negative weight", hint), weight < 0)
        description = f"holds a weight that is infinite or above {MAX_WEIGHT}"
        self._record_problem(Problem(name, description, hint), weight > MAX_WEIGHT)
        self._zero_weight_mask = weight == 0
        self._null_masks[name] = _find_nans(weight)
        return weight

    def _read_rate_column(self, name: str, label: Array) -> Array:
        """Return each row's sampling rate.

        All positives were kept, so their cells are ignored. So are those of unlabelled rows.
        """
        unlabelled_mask = self._get_unlabelled_mask()
        ignored_mask = label if unlabelled_mask is None else label | unlabelled_mask
        rate = np.where(ignored_mask, 1.0, self._read_floats(name).astype(np.float64))
        invalid_mask = (rate < MIN_TOTAL_WEIGHT) | (rate > 1)
        hint = "negative_rate is the fraction of negatives that were kept."
        self._record_problem(Problem(name, "is not above 0 and at most 1", hint), invalid_mask)
        rate = np.where(invalid_mask, 1.0, rate)
        self._null_masks[name] = _find_nans(rate)
        return rate

    def _read_cost_columns(self, label: Array) -> dict[str, Array]:
        """Return the columns of the score transform and of the costs, by name."""
        costs: dict[str, Array] = {}
        if self._binding.transform:
            for name in self._binding.transform.columns:
                costs[name], self._null_masks[name] = self._read_costs(name, ignored_mask=None)
        for cost_label in (NEGATIVE, POSITIVE):
            column = self._binding.costs[cost_label]
            if column is not None and column not in costs:
                costs[column] = self._read_class_costs(column, cost_label, label)
        return costs

    def _read_class_costs(self, name: str, cost_label: int, label: Array) -> Array:
        """Return column `name`, which holds the costs of class `cost_label` or of both classes."""
        unlabelled_mask = self._get_unlabelled_mask()
        ignored_mask = union_masks(self._zero_weight_mask, unlabelled_mask)
        fp_column, fn_column = self._binding.costs
        if fp_column == fn_column:
            costs, self._null_masks[name] = self._read_costs(name, ignored_mask)
            return costs

        other_class_mask = ~label if cost_label == POSITIVE else label
        costs, null_mask = self._read_costs(name, union_masks(other_class_mask, ignored_mask))
        if null_mask is not None:
            hint = "Fill them in: dropping rows of only one class would bias the prior."
            problem = Problem(name, _MISSING_DESCRIPTION, hint)
            self._report.record_problem(problem, self._batch, null_mask, quote_value=False)
        return costs

    def _read_costs(self, name: str, ignored_mask: Array | None) -> tuple[Array, Array | None]:
        """Return cost column `name` and its null mask. No metric uses rows in `ignored_mask`."""
        costs = self._read_floats(name).astype(np.float64, copy=False)
        if costs.min() >= 0 and costs.max() <= MAX_WEIGHT:
            return costs, None
        if ignored_mask is not None:
            costs = np.where(ignored_mask, 0.0, costs)
        invalid_mask = (costs < 0) | (costs > MAX_WEIGHT)
        description = "holds a cost that is negative or infinite"
        self._record_problem(Problem(name, description, "A cost is 0 or more."), invalid_mask)
        return np.where(invalid_mask, 0.0, costs), _find_nans(costs)

    def _build_drop_masks(self, model_scores: list[Array]) -> list[Array | None]:
        """Return for each score the rows in which it, or a column that it needs, is missing."""
        binding = self._binding
        unlabelled_mask = None
        if binding.label is not None:
            null_mask = self._null_masks.pop(binding.label)
            unlabelled_mask = self._apply_missing_policy(binding.label, null_mask)
        common_mask = None
        for name, null_mask in self._null_masks.items():
            common_mask = union_masks(common_mask, self._apply_missing_policy(name, null_mask))

        drop_masks = []
        for index, name in enumerate(binding.scores):
            null_mask = self._apply_missing_policy(name, _find_nans(model_scores[index]))
            drop_mask = union_masks(common_mask, null_mask)
            if binding.labelled_score_count is None or index < binding.labelled_score_count:
                drop_mask = union_masks(drop_mask, unlabelled_mask)
            drop_masks.append(drop_mask)
        return drop_masks

    def _apply_missing_policy(self, name: str, null_mask: Array | None) -> Array | None:
        """Return `null_mask` without rows of weight 0, and record it if `missing` is "error"."""
        if null_mask is None:
            return None
        if self._zero_weight_mask is not None:
            null_mask = null_mask & ~self._zero_weight_mask
        if self._options.missing == "error":
            problem = self._build_missing_problem(name)
            self._report.record_problem(problem, self._batch, null_mask, quote_value=False)
        return null_mask

    def _build_missing_problem(self, name: str) -> Problem:
        option = "with missing='drop' (--missing drop)."
        join_key = self._binding.join_key
        if join_key and name == self._binding.label:
            description = f"is missing (no label matches the {join_key!r})"
            hint = f"To evaluate the other rows, count these in n_dropped {option}"
            return Problem(name, description, hint)
        return Problem(name, _MISSING_DESCRIPTION, f"Fill them in, or leave them out {option}")

    def _validate_scale(self, name: str, scores: Array) -> None:
        """Record probabilities outside 0 to 1, or the range of log-odds for a later check."""
        exceeds_unit_interval = bool(np.fmin.reduce(scores) < 0 or np.fmax.reduce(scores) > 1)
        if self._binding.scale == "logit":
            self._report.logit_ranges[name] = LogitRange(len(scores), exceeds_unit_interval)
        elif exceeds_unit_interval:
            too_high_mask = scores > 1 if self._binding.transform else scores >= PROBABILITY_LIMIT
            problem = Problem(name, "is outside 0 to 1", "Are the scores on the 'logit' scale?")
            self._record_problem(problem, (scores < 0) | too_high_mask)

    def _record_problem(self, problem: Problem, invalid_mask: Array) -> None:
        self._report.record_problem(problem, self._batch, invalid_mask)
