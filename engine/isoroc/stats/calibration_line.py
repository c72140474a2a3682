"""The calibration line: the logistic regression of the label on the corrected log-odds."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from isoroc.kernels.batch import CLASSES, POSITIVE, WEIGHT
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.sweep.points import Shard
from isoroc.kernels.sweep.shards import ShardSet
from isoroc.stats.losses import ProbabilityCorrection, compute_logistic_errors

_MAX_ITERATION_COUNT = 100
_MAX_STEP_SIZE = 4
_CONVERGED_STEP_SIZE = 1e-6  # The error that remains after such a step is about its square.
_RELATIVE_TOLERANCE = 1e-12


class CalibrationLine(NamedTuple):
    """The coefficients of the regression. A calibrated model has intercept 0 and slope 1."""

    intercept: float
    slope: float


UNDEFINED_LINE = CalibrationLine(math.nan, math.nan)


class _LossDerivatives(NamedTuple):
    """The log loss of a line, with its gradient and its Hessian in (intercept, slope)."""

    loss: float
    gradient_intercept: float
    gradient_slope: float
    hessian_intercept: float
    hessian_cross: float
    hessian_slope: float

    @property
    def is_invertible(self) -> bool:
        """Whether the determinant of the Hessian exceeds its rounding error. False for NaN."""
        determinant = (
            self.hessian_intercept * self.hessian_slope - self.hessian_cross * self.hessian_cross
        )
        return determinant > _RELATIVE_TOLERANCE * self.hessian_intercept * self.hessian_slope

    def compute_newton_step(self) -> Array:
        """Compute the change in (intercept, slope) that minimizes the quadratic approximation."""
        hessian = [
            [self.hessian_intercept, self.hessian_cross],
            [self.hessian_cross, self.hessian_slope],
        ]
        return -np.linalg.solve(hessian, [self.gradient_intercept, self.gradient_slope])


def fit_calibration_line(
    shards: ShardSet, correction: ProbabilityCorrection, class_scales: Array
) -> CalibrationLine:
    """Fit the line by Newton's method with step halving. Each iteration reads all `shards`.

    `class_scales` [class] converts row weights to fractions of the population. The result is
    `UNDEFINED_LINE` if the iteration does not converge.
    """
    coefficients = np.array(CalibrationLine(intercept=0.0, slope=1.0))
    step = np.zeros(2)
    min_loss = math.inf
    for _ in range(_MAX_ITERATION_COUNT):
        candidate = coefficients + step
        derivatives = _compute_derivatives(shards, correction, class_scales, candidate)
        is_improvement = derivatives.loss <= min_loss * (1 + _RELATIVE_TOLERANCE)
        if not is_improvement:
            step /= 2
            continue
        coefficients = candidate
        min_loss = derivatives.loss
        if not derivatives.is_invertible:
            break
        step = derivatives.compute_newton_step()
        step_size = np.abs(step).max()
        if step_size < _CONVERGED_STEP_SIZE:
            return CalibrationLine(*(coefficients + step).tolist())
        step /= max(step_size / _MAX_STEP_SIZE, 1.0)
    return UNDEFINED_LINE


def _compute_derivatives(
    shards: ShardSet, correction: ProbabilityCorrection, class_scales: Array, coefficients: Array
) -> _LossDerivatives:
    shard_sums = shards.map(partial(_sum_shard_derivatives, correction, coefficients))
    population_sums = class_scales @ np.sum(shard_sums, axis=0)
    return _LossDerivatives(*population_sums.tolist())


def _sum_shard_derivatives(
    correction: ProbabilityCorrection, coefficients: Array, shard_index: int, shard: Shard
) -> Array:
    """Sum the `_LossDerivatives` over the rows of `shard`, as an array [class, field]."""
    intercept, slope = coefficients
    sums = np.zeros((len(CLASSES), len(_LossDerivatives._fields)))
    for label, columns in enumerate(shard.rows.classes):
        logits = correction.compute_logits(columns.keys)
        # An infinite logit of the correct sign adds nothing to the loss or to its derivatives.
        is_finite = np.isfinite(logits)
        weights = columns.payloads.get(WEIGHT, np.ones(1)) * is_finite
        logits = np.where(is_finite, logits, 0.0)

        sign = 1.0 if label == POSITIVE else -1.0
        errors, log_losses = compute_logistic_errors(sign * (intercept + slope * logits))
        gradients = -sign * weights * errors
        hessians = weights * errors * (1.0 - errors)
        cross_hessians = hessians * logits
        sums[label] = _LossDerivatives(
            loss=(weights * log_losses).sum(),
            gradient_intercept=gradients.sum(),
            gradient_slope=(gradients * logits).sum(),
            hessian_intercept=hessians.sum(),
            hessian_cross=cross_hessians.sum(),
            hessian_slope=(cross_hessians * logits).sum(),
        )
    return sums
