"""Checks on metrics, such as `auc_low>=0.8`. They are parsed, never evaluated as code."""

import math
import operator
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isoroc.config.scalars import parse_number
from isoroc.errors import InputError, UnknownNameError
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.metrics import METRICS, SIGNED_UNIT_RANGE, UNIT_RANGE
from isoroc.kernels.sweep.optimum import TIE_TOLERANCE
from isoroc.policy.objective import validate_target

# Values by metric name, then by qualifier: a suffix for failure messages that tells several values
# of one metric apart, such as " for the first model". A metric with one value has the qualifier "".
type MetricLookup = dict[str, dict[str, float]]

_CHECK_PATTERN = re.compile(
    r"\s*(?P<name>[\w.]+)\s*(?P<operator>>=|<=|==|!=|>|<|=)\s*(?P<target>[^\s<>=].*?)\s*"
)
_NAME_AFFIX_PATTERN = re.compile(r"^((first|second|test|best|rule)_)+|_(low|high)$")
_OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}
# The ranges of the values that can be checked but are not in METRICS.
_VALUE_RANGES = {
    "apparent_success": UNIT_RANGE,
    "auc": UNIT_RANGE,
    "average_precision": UNIT_RANGE,
    "brier": UNIT_RANGE,
    "difference": SIGNED_UNIT_RANGE,
    "gini": SIGNED_UNIT_RANGE,
    "ks": UNIT_RANGE,
    "p_value": UNIT_RANGE,
    "prior": UNIT_RANGE,
}
_NEAR_TARGET_TOLERANCE = 1e-3  # Within this, four digits could round a value to the target.
_MIN_EXPONENT_NOTATION = 1e4  # From this magnitude on, four digits would need an exponent.


def _get_value_range(name: str) -> tuple[float, float] | None:
    """Return the range of a name such as `test_best_tpr_low`, or None if it is unknown."""
    base_name = _NAME_AFFIX_PATTERN.sub("", name)
    if base_name in METRICS:
        return METRICS[base_name].value_range
    return _VALUE_RANGES.get(base_name)


class MetricCheck(NamedTuple):
    """A comparison of a named metric with a target. Only `status` has a string target."""

    name: str
    operator: str
    target: float | str

    @classmethod
    def parse(cls, text: str) -> MetricCheck:
        """Parse `text`, and validate that its target is within the range of its metric."""
        match = _CHECK_PATTERN.fullmatch(text)
        if match is None:
            raise InputError(
                f"Cannot parse the check {text!r}: expected a metric name, a comparison operator "
                "and a target. Write it like 'auc>=0.8'."
            )
        name = match["name"].lower().replace(".", "_")
        symbol = "==" if match["operator"] == "=" else match["operator"]
        if name == "status" and symbol in ("==", "!="):
            return cls(name, symbol, match["target"].strip("'\"").lower())

        target = parse_number(match["target"])
        value_range = _get_value_range(name)
        if value_range is not None:
            validate_target(name, target, value_range)
        return cls(name, symbol, target)

    def validate_name(self, names: Iterable[str]) -> None:
        """Raise UnknownNameError unless the check's metric is in `names`."""
        known_names = list(names)
        if self.name not in known_names:
            raise UnknownNameError.from_candidates("metric", self.name, known_names)

    def is_satisfied(self, values: ArrayLike) -> Array:
        """Test a scalar or an array elementwise.

        NaN and None fail. A value within the tie tolerance of the target counts as equal to it.
        """
        compare = _OPERATORS[self.operator]
        if isinstance(self.target, str):
            return np.asarray(compare(np.asarray(values), self.target))
        numbers = np.asarray(values, float)
        is_tied = np.isclose(numbers, self.target, rtol=TIE_TOLERANCE, atol=0)
        numbers = np.where(is_tied, self.target, numbers)
        return np.asarray(compare(numbers, self.target) & ~np.isnan(numbers))

    def format_value(self, value: float) -> str:
        """Format `value` with four digits, or with all if it is large or near the target."""
        is_near_target = isinstance(self.target, float) and math.isclose(
            value, self.target, rel_tol=_NEAR_TARGET_TOLERANCE
        )
        if is_near_target or abs(value) >= _MIN_EXPONENT_NOTATION:
            return str(value)
        return f"{value:.4g}"

    def __str__(self) -> str:
        return f"{self.name}{self.operator}{str(self.target).removesuffix('.0')}"


class CheckOutcome(NamedTuple):
    """The checks that were evaluated, and a message for each failure."""

    checks: Sequence[MetricCheck] = ()
    failures: Sequence[str] = ()


def build_unqualified_lookup(values: dict[str, float]) -> MetricLookup:
    """Return a lookup in which each name in `values` has a single value."""
    return {name: {"": value} for name, value in values.items()}


def evaluate_checks(checks: Sequence[MetricCheck], lookup: MetricLookup) -> list[str]:
    """Return a failure message for each value in `lookup` that fails one of `checks`."""
    for check in checks:
        check.validate_name(lookup)
    return [
        f"{check} fails: {check.name} is {check.format_value(value)}{qualifier}"
        for check in checks
        for qualifier, value in lookup[check.name].items()
        if not check.is_satisfied(value)
    ]
