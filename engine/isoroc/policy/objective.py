"""The optimization problem: a criterion, and constraints on other metrics."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from isoroc.config.scalars import validate_number
from isoroc.config.types import ConstraintTargets
from isoroc.errors import InputError
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.metrics import HIGH, LOW, METRICS, get_metric
from isoroc.kernels.sweep.optimum import compute_metric, compute_tie_floor
from isoroc.kernels.sweep.points import CurvePoints


def validate_target(name: str, target: float, value_range: tuple[float, float]) -> None:
    """Raise InputError unless `target` is within `value_range`, the range of the metric `name`."""
    min_value, max_value = value_range
    if min_value <= target <= max_value:
        return
    message = (
        f"{name} ranges from {min_value:g} to {max_value:g}, "
        f"so the target {target:g} is out of range."
    )
    if max_value == 1 and 1 < target <= 100:
        message += f" It is a fraction: for {target:g}%, give {target / 100:g}."
    raise InputError(message)


class Constraint(NamedTuple):
    """An inclusive lower or upper bound on a metric."""

    metric: str
    sense: float  # HIGH for `at_least`, LOW for `at_most`.
    target: float

    @property
    def is_upper_bound(self) -> bool:
        """Whether the metric must be at most `target`."""
        return self.sense == LOW

    def is_satisfied(self, values: Array) -> Array:
        """Test the metric's `values` elementwise, within the tie tolerance. NaN fails."""
        relaxed_target = self.sense * compute_tie_floor(self.sense * self.target)
        if self.is_upper_bound:
            return values <= relaxed_target
        return values >= relaxed_target

    def __str__(self) -> str:
        symbol = "<=" if self.is_upper_bound else ">="
        return f"{self.metric} {symbol} {self.target:g}"


def _parse_constraints(option: str, targets: ConstraintTargets, sense: float) -> list[Constraint]:
    """Convert `targets`, the value of the option named `option`, to constraints."""
    if not targets:
        return []
    if not isinstance(targets, Mapping):
        raise InputError(
            f"{option} must map metric names to targets, such as {{'precision': 0.3}}, "
            f"not {targets!r}."
        )
    return [
        Constraint(name, sense, validate_number(f"{option}[{name!r}]", target))
        for name, target in targets.items()
    ]


class Objective(NamedTuple):
    """The metric to optimize, and the constraints that a threshold must satisfy."""

    criterion: str
    constraints: tuple[Constraint, ...]

    @classmethod
    def from_options(
        cls, criterion: str, at_least: ConstraintTargets = None, at_most: ConstraintTargets = None
    ) -> Objective:
        """Build an objective from user input, and validate its metric names and targets."""
        constraints = (
            *_parse_constraints("at_least", at_least, HIGH),
            *_parse_constraints("at_most", at_most, LOW),
        )
        objective = cls(criterion, constraints)
        for name in objective.metrics:
            get_metric(name)  # Raises UnknownNameError.
        for constraint in constraints:
            value_range = METRICS[constraint.metric].value_range
            validate_target(constraint.metric, constraint.target, value_range)
        return objective

    @property
    def metrics(self) -> list[str]:
        """The names of the criterion and of the constrained metrics."""
        return [self.criterion, *(constraint.metric for constraint in self.constraints)]

    @property
    def is_linear(self) -> bool:
        """Whether the objective is unconstrained, and linear in tp and fp at fixed costs."""
        return METRICS[self.criterion].is_linear and not self.constraints

    @property
    def is_monotone(self) -> bool:
        """Whether the objective is unconstrained, and never worse with more tp or fewer fp."""
        return METRICS[self.criterion].is_monotone and not self.constraints

    def get_targets(self, sense: float) -> dict[str, float]:
        """Return the `at_least` option if `sense` is HIGH, or the `at_most` option if it is LOW."""
        return {
            constraint.metric: constraint.target
            for constraint in self.constraints
            if constraint.sense == sense
        }

    def compute_values(self, points: CurvePoints, populations: Array) -> Array:
        """Return the objective value of each point: the criterion, signed so that higher is better.

        `populations` has shape [field, subarray]. The value is NaN where the criterion is
        undefined, or where a constraint is violated or undefined.
        """
        objective_values = compute_metric(self.criterion, points, populations)
        objective_values *= METRICS[self.criterion].sense
        for constraint in self.constraints:
            metric_values = compute_metric(constraint.metric, points, populations)
            np.copyto(objective_values, np.nan, where=~constraint.is_satisfied(metric_values))
        return objective_values
