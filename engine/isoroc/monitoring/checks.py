"""Checks on every group: a requirement must be shown to hold, and an alarm fires on evidence."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from isoroc.errors import InputError, validate_choice
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.metrics import is_interval_bound, strip_bound_suffix
from isoroc.monitoring.schema import STATUS_NAMES, GroupStatus, SummarySchema, has_interval
from isoroc.policy.checks import MetricCheck
from isoroc.stats.point import COUNT_NAMES

# Internal columns stay in the frame until the checks are evaluated. No key starts with this prefix.
INTERNAL_PREFIX = "\0"
# The size of a group. For a missing group, it is the expected size.
GROUP_SIZE_COLUMN = f"{INTERNAL_PREFIX}size"
# The number of a group's rows that have no score.
UNSCORED_COUNT_COLUMN = f"{INTERNAL_PREFIX}unscored"
# For a missing group, the negative logarithm of the probability that it has no rows by chance.
NEG_LOG_PROBABILITY_COLUMN = f"{INTERNAL_PREFIX}neg_log_probability"

# These have no sampling error, so an alarm compares their values directly.
_EXACT_COLUMNS = (
    "status",
    "n_rows",
    "n_pos",
    "n_neg",
    "n_dropped",
    "rows_pos",
    "rows_neg",
    *COUNT_NAMES,
)


class GroupCheck(NamedTuple):
    """A requirement or an alarm.

    Attributes:
        check: The parsed comparison.
        text: The comparison as the user wrote it.
        is_alarm: A group fails if the comparison holds, and not if it does not hold.
    """

    check: MetricCheck
    text: str
    is_alarm: bool

    @classmethod
    def parse_all(cls, texts: Iterable[str] | None, is_alarm: bool) -> list[Self]:
        """Parse a single text or an iterable of them, and drop duplicates."""
        if not texts:
            return []
        if isinstance(texts, str) or not isinstance(texts, Iterable):
            texts = [texts]
        distinct_texts = dict.fromkeys(map(str, texts))
        return [cls._parse_text(text.strip(), is_alarm) for text in distinct_texts]

    @classmethod
    def _parse_text(cls, text: str, is_alarm: bool) -> Self:
        if text.lower().startswith("moved"):
            raise InputError(
                f"{text!r} cannot be checked, because 'moved' is a text column. "
                "To check the direction of the drift, write 'shift<0' or 'shift>0'."
            )
        check = MetricCheck.parse(text)
        if isinstance(check.target, str):
            validate_choice("status", check.target, STATUS_NAMES)
        return cls(check, text, is_alarm)

    @property
    def uses_interval(self) -> bool:
        """Whether the check compares a confidence bound, and not the estimate."""
        return self.is_alarm and self.check.name not in _EXACT_COLUMNS

    @property
    def bound_name(self) -> str:
        """The confidence bound that satisfies the comparison only if the entire interval does."""
        suffix = "_high" if "<" in self.check.operator else "_low"
        return self.check.name + suffix

    @property
    def column(self) -> str:
        """The column whose values are compared with the target."""
        return INTERNAL_PREFIX + self.text if self.uses_interval else self.check.name

    def validate_against(self, schema: SummarySchema) -> None:
        """Raise `InputError` unless the check can be evaluated on a summary with `schema`."""
        if self.check.name not in schema.columns:
            self._raise_missing_column_error(schema)
        if self.uses_interval:
            self._validate_interval_alarm()

    def _raise_missing_column_error(self, schema: SummarySchema) -> None:
        """Name the option that would add the check's column, or else suggest similar columns."""
        with_labels = schema._replace(has_labels=True, has_rule_intervals=True)
        with_rule = with_labels._replace(has_rule=True)
        with_reference = with_rule._replace(has_reference=True)
        with_all_options = with_reference._replace(has_scale=True)
        schemas_by_hint = {
            "labels": with_labels,
            "the deployed rule: give threshold or rule (--threshold, --rule)": with_rule,
            "reference rows (--reference)": with_reference,
            "scale (--scale)": with_all_options,
        }
        for hint, extended_schema in schemas_by_hint.items():
            if self.check.name in extended_schema.columns:
                raise InputError(f"{self.text!r} needs {hint}.")
        self.check.validate_name(name for name in with_all_options.columns if name != "moved")

    def _validate_interval_alarm(self) -> None:
        name = self.check.name
        if is_interval_bound(name):
            raise InputError(
                f"The alarm {self.text!r} names a confidence bound, but an alarm computes its own "
                f"interval. Name {strip_bound_suffix(name)!r} instead."
            )
        if not has_interval(name):
            raise InputError(
                f"{name!r} has no confidence interval, which an alarm needs. "
                f"Choose a metric that has one, or check {name!r} with require (--require)."
            )
        if self.check.operator in ("==", "!="):
            raise InputError(f"The alarm {self.text!r} needs an inequality: write < or >.")


class CheckResult(NamedTuple):
    """The outcome of one check, with a value for each row of the summary.

    Attributes:
        group_check: The check.
        failed: Whether the row fails it.
        evaluated: Whether the row is not exempt and, for an alarm, has a defined value.
        values: The values that were compared with the target.
    """

    group_check: GroupCheck
    failed: Array
    evaluated: Array
    values: pl.Series


def compute_tail_probability(level: float, test_count: int) -> float:
    """Compute the error probability of each of `test_count` tests, by Bonferroni's correction.

    Half of `1 - level` is for the confidence bounds, and the other half is for missing groups.
    """
    return (1.0 - level) / (2 * max(test_count, 1))


def evaluate_group_checks(
    frame: pl.DataFrame, group_checks: Sequence[GroupCheck], min_rows: int, level: float
) -> list[CheckResult]:
    """Evaluate `group_checks` on a summary `frame` that still has its internal columns.

    Groups smaller than `min_rows` are exempt. A missing group fails every requirement, and fires
    an alarm only if its absence is significant at `level`. A check that can be evaluated on no
    row fails in every row.
    """
    if not group_checks:
        return []
    is_large_enough = (frame[GROUP_SIZE_COLUMN] >= min_rows).to_numpy()
    is_missing, is_significantly_missing = _find_missing_groups(frame, level)

    results = []
    for group_check in group_checks:
        values = frame[group_check.column]
        is_satisfied = group_check.check.is_satisfied(values.to_numpy())
        if group_check.is_alarm:
            failed = is_satisfied | is_significantly_missing
            is_defined = frame[group_check.check.name].is_not_null().to_numpy() & ~is_missing
            evaluated = is_large_enough & (failed | is_defined)
        else:
            failed = ~is_satisfied | is_missing
            evaluated = is_large_enough
        failed = failed & evaluated if evaluated.any() else np.ones(frame.height, bool)
        results.append(CheckResult(group_check, failed, evaluated, values))
    return results


def build_failed_column(results: Sequence[CheckResult]) -> pl.Series:
    """Build the column `failed`, which lists the texts of the checks that each row fails."""
    texts = [
        pl.when(pl.Series(result.failed)).then(pl.lit(result.group_check.text))
        for result in results
    ]
    return pl.select(failed=pl.concat_list(texts).list.drop_nulls()).to_series()


def _find_missing_groups(frame: pl.DataFrame, level: float) -> tuple[Array, Array]:
    """Return a mask of the missing groups, and a mask of those that chance does not explain.

    A group is missing if it has no rows, or if none of its rows has a score.
    """
    group_sizes = frame[GROUP_SIZE_COLUMN].fill_null(0).to_numpy()
    unscored_counts = frame[UNSCORED_COUNT_COLUMN].fill_null(0).to_numpy()
    is_all_dropped = (frame["status"] == GroupStatus.ALL_DROPPED.text).to_numpy()
    has_no_rows = (frame["status"] == GroupStatus.NO_ROWS.text).to_numpy()
    has_no_scores = is_all_dropped & (unscored_counts == group_sizes)
    is_missing = has_no_rows | has_no_scores

    # Laplace's rule of succession keeps the rate above 0 when every other row has a score.
    unscored_rate = (unscored_counts[~is_missing].sum() + 1) / (group_sizes[~is_missing].sum() + 2)
    no_rows_column = frame.get_column(NEG_LOG_PROBABILITY_COLUMN, default=pl.Series([0.0]))
    neg_log_probabilities = np.where(
        has_no_scores,
        -group_sizes * np.log(unscored_rate),
        no_rows_column.fill_null(0.0).to_numpy(),
    )
    critical_value = -np.log(compute_tail_probability(level, frame.height))
    return is_missing, is_missing & (neg_log_probabilities > critical_value)
