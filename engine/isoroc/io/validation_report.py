"""The findings of input validation.

The reports of separate batches can be merged, so that one error message counts all invalid rows.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from isoroc.errors import InputError, format_count
from isoroc.io.scan import RawBatch
from isoroc.kernels.jit.compiler import Array

_SPREADSHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
_NULL_MARKERS = ("", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n", "?", ".")
MISSING_MARKERS = _NULL_MARKERS + _SPREADSHEET_ERRORS  # In lower case, without outer spaces.

MAX_EXACT_INTEGER = 2.0**53  # Above it, float64 does not represent every integer.
MAX_EXAMPLE_LENGTH = 60  # The number of characters of a value that an error message quotes.


class SeparatorUse(NamedTuple):
    """Evidence on whether a file uses a character as its decimal or thousands separator."""

    source_name: str
    has_semicolons: bool
    separator: str  # "." or ",".
    is_decimal: bool  # True if it cannot separate thousands, as in 0,5. False for 1,234.


class Occurrence(NamedTuple):
    """The number of rows with a finding, and the location and value of the first."""

    row_count: int
    location: str
    value: object


class Problem(NamedTuple):
    """A defect of a column, as the parts of its error message."""

    column: str
    description: str  # Continues the sentence "Column 'x' ...".
    hint: str


class LogitRange(NamedTuple):
    """Evidence on whether a column that is declared as log-odds holds probabilities."""

    row_count: int
    exceeds_unit_interval: bool


def add_occurrence[K](occurrences: dict[K, Occurrence], key: K, occurrence: Occurrence) -> None:
    """Add the rows of `occurrence` to `occurrences[key]`, which keeps its first example."""
    first = occurrences.get(key)
    if first is None:
        occurrences[key] = occurrence
    else:
        occurrences[key] = first._replace(row_count=first.row_count + occurrence.row_count)


def _merge_occurrences[K](target: dict[K, Occurrence], source: dict[K, Occurrence]) -> None:
    for key, occurrence in source.items():
        add_occurrence(target, key, occurrence)


def build_precision_problem(column: str) -> Problem:
    """Describe a `column` with values that the conversion to float64 would round."""
    hint = "Distinct values would merge. Subtract an offset, or convert the column to float."
    return Problem(column, "holds a number that float64 cannot hold exactly", hint)


@dataclass(slots=True)
class ValidationReport:
    """What validation found in one batch, or in all batches read so far.

    Attributes:
        problems: The defects, in order of discovery.
        labels: The distinct labels, by normalized value.
        separators: The uses of "." and "," in numbers that were parsed from text.
        dtypes: The pairs of a column name and a float type that the column has in some batch.
        class_weights: By score index and label, the weight of all rows, including those that
            `where` excludes.
        logit_ranges: The range of each score column whose scale is "logit".
    """

    problems: dict[Problem, Occurrence] = field(default_factory=dict)
    labels: dict[object, Occurrence] = field(default_factory=dict)
    separators: dict[SeparatorUse, Occurrence] = field(default_factory=dict)
    dtypes: set[tuple[str, str]] = field(default_factory=set)
    class_weights: dict[tuple[int, int], float] = field(default_factory=dict)
    logit_ranges: dict[str, LogitRange] = field(default_factory=dict)

    def record_problem(
        self, problem: Problem, batch: RawBatch, invalid_mask: Array, *, quote_value: bool = True
    ) -> None:
        """Record `problem` for the rows of `batch` at which `invalid_mask` is true, if any."""
        row_count = int(np.count_nonzero(invalid_mask))
        if not row_count:
            return
        first_row = int(invalid_mask.argmax())
        value = None
        if quote_value:
            value = str(batch.columns[problem.column][first_row])[:MAX_EXAMPLE_LENGTH]
        occurrence = Occurrence(row_count, batch.format_location(first_row), value)
        add_occurrence(self.problems, problem, occurrence)

    def merge(self, other: ValidationReport) -> None:
        """Add the findings of `other`, whose rows come after those of this report."""
        _merge_occurrences(self.problems, other.problems)
        _merge_occurrences(self.labels, other.labels)
        _merge_occurrences(self.separators, other.separators)
        self.dtypes |= other.dtypes
        for key, weight in other.class_weights.items():
            self.class_weights[key] = self.class_weights.get(key, 0.0) + weight
        for name, addition in other.logit_ranges.items():
            previous = self.logit_ranges.get(name, LogitRange(0, False))
            self.logit_ranges[name] = LogitRange(
                previous.row_count + addition.row_count,
                previous.exceeds_unit_interval or addition.exceeds_unit_interval,
            )

    def raise_first_problem(self) -> None:
        """Raise `InputError` for the problem that was recorded first, if there is any."""
        if not self.problems:
            return
        problem, occurrence = next(iter(self.problems.items()))
        example = "" if occurrence.value is None else f": {occurrence.value!r}"
        raise InputError(
            f"Column {problem.column!r} {problem.description} in "
            f"{format_count(occurrence.row_count)}, first at {occurrence.location}{example}. "
            f"{problem.hint}"
        )

    def get_dtype(self, column: str) -> str:
        """Return the widest float type that `column` has in any file."""
        return max((dtype for name, dtype in self.dtypes if name == column), default="float64")

    def validate_decimal_separators(self) -> None:
        """Raise `InputError` if a number such as 1,234 has two possible values.

        Its separator counts as decimal if another number of the file proves that, or if it is the
        default of the file's format; but never if the file has the other decimal separator too.
        """
        for use, occurrence in self.separators.items():
            if use.is_decimal:
                continue
            alternative = "," if use.separator == "." else "."
            is_proven = use._replace(is_decimal=True) in self.separators
            is_default = use.separator == ("," if use.has_semicolons else ".")
            has_conflict = use._replace(separator=alternative, is_decimal=True) in self.separators
            if has_conflict or not (is_proven or is_default):
                raise InputError(
                    f"The number {occurrence.value} at {occurrence.location} is ambiguous: "
                    f"{use.separator!r} may separate decimals or thousands. Set the decimal "
                    f"separator with decimal='{use.separator}' or decimal='{alternative}' "
                    "(--decimal)."
                )
