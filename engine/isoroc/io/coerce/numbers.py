"""Conversion of Polars columns to numbers, including text in regional formats."""

import polars as pl

from isoroc.config.scalars import AMBIGUOUS_THOUSANDS_PATTERN
from isoroc.io.coerce.columns import build_type_error
from isoroc.io.scan import RawBatch
from isoroc.io.validation_report import (
    MAX_EXACT_INTEGER,
    MISSING_MARKERS,
    Occurrence,
    Problem,
    SeparatorUse,
    ValidationReport,
    add_occurrence,
    build_precision_problem,
)
from isoroc.kernels.jit.compiler import Array

_SEPARATOR_SAMPLE_ROWS = 100


def is_missing_text(text: pl.Series) -> pl.Series:
    """Return the mask of the values of `text` that are null, empty or a marker such as NA."""
    words = text.str.strip_chars().str.to_lowercase()
    return words.is_in([*MISSING_MARKERS, "none"]).fill_null(True)


def parse_numbers(text: pl.Series, decimal_separator: str | None = None) -> pl.Series:
    """Parse `text` as Float64, with null for each value that is not a number.

    With a `decimal_separator`, the other of "." and "," separates thousands. Without one, both
    are decimal separators. Outer spaces, a Unicode minus and a percent sign are accepted.
    """
    if decimal_separator:
        text = _remove_thousands_separators(text, decimal_separator)
    text = text.str.replace(",", ".", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        text = text.str.strip_chars().str.replace("\N{MINUS SIGN}", "-")
        numbers = text.str.replace(r"\s*%$", "e-2").cast(pl.Float64, strict=False)
    return numbers


def _remove_thousands_separators(text: pl.Series, decimal_separator: str) -> pl.Series:
    """Remove the separators, and set each value in which one is misplaced to null."""
    separator = "[.]" if decimal_separator == "," else "[,]"
    pattern = rf"^\s*[+-]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{decimal_separator}]\d*)?\s*$"
    is_malformed = text.str.contains(separator) & ~text.str.contains(pattern)
    return text.str.replace_all(separator, "").set(is_malformed.fill_null(False), None)


def _record_separator(
    text: pl.Series, separator: str, batch: RawBatch, report: ValidationReport
) -> None:
    """Record the first unambiguous and the first ambiguous use of `separator` in `text`."""
    # The first rows usually have an unambiguous use, which saves searching the other rows.
    for sample in (text.head(_SEPARATOR_SAMPLE_ROWS), text):
        row_indices = sample.str.contains(separator, literal=True).arg_true()
        candidates = text.gather(row_indices).str.strip_chars()
        is_ambiguous = candidates.str.contains(AMBIGUOUS_THOUSANDS_PATTERN)
        if not is_ambiguous.all():
            break
    for is_decimal, mask in ((True, ~is_ambiguous), (False, is_ambiguous)):
        if mask.any():
            row = row_indices.filter(mask)[0]
            use = SeparatorUse(batch.source_name, batch.has_semicolons, separator, is_decimal)
            occurrence = Occurrence(1, batch.format_location(row), text[row])
            add_occurrence(report.separators, use, occurrence)


def _convert_text(
    text: pl.Series,
    batch: RawBatch,
    name: str,
    decimal_separator: str | None,
    report: ValidationReport,
) -> pl.Series:
    """Parse `text`, the values of column `name`, and record its invalid values and separators."""
    numbers = text.cast(pl.Float64, strict=False)
    possible_separators = ["."]
    if decimal_separator == "," or numbers.null_count() > text.null_count():
        numbers = parse_numbers(text, decimal_separator)
        possible_separators = [".", ","]

    if numbers.null_count() > text.null_count():
        if isinstance(batch.columns[name].dtype, pl.Categorical | pl.Enum):
            hint = (
                "If the categories are ordered, pass their ranks: .cat.codes in pandas, "
                "or .to_physical() of a Polars Enum."
            )
        else:
            hint = (
                "Correct it, or empty the cell. "
                "If it has thousands separators, set decimal (--decimal)."
            )
        problem = Problem(name, "holds text that is not a number", hint)
        invalid_mask = numbers.is_null() & ~is_missing_text(text)
        report.record_problem(problem, batch, invalid_mask.to_numpy())

    if not decimal_separator:
        for separator in possible_separators:
            _record_separator(text, separator, batch, report)
    return numbers


def convert_to_numbers(
    batch: RawBatch, name: str, decimal_separator: str | None, report: ValidationReport
) -> pl.Series:
    """Return column `name` as floats, or as Int128 if it holds integers too large for float64.

    Invalid values become null and are recorded in `report`.
    """
    values = pl.Series(batch.columns[name])
    dtype = values.dtype
    if dtype.is_float():
        return values
    if dtype.is_integer() or dtype == pl.Boolean:
        numbers = values.cast(pl.Float64)
    elif dtype.is_temporal() or dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        raise build_type_error(name, "numbers", dtype)
    else:
        # A Decimal is also parsed from text, because that rounds it correctly.
        separator = "." if dtype.is_numeric() else decimal_separator
        numbers = _convert_text(values.cast(pl.String), batch, name, separator, report)
    if not (numbers.abs().fill_nan(None) >= MAX_EXACT_INTEGER).any():
        return numbers

    digits = values.cast(pl.String).str.strip_chars().str.replace(r"\.0*$", "")
    integers = digits.cast(pl.Int128, strict=False)
    if integers.null_count() == numbers.fill_nan(None).null_count():
        return integers
    return _cast_to_float64(integers, batch, name, report).fill_null(numbers)


def _cast_to_float64(
    integers: pl.Series, batch: RawBatch, name: str, report: ValidationReport
) -> pl.Series:
    """Cast `integers`, the values of column `name`, and record those that are rounded."""
    floats = integers.cast(pl.Float64)
    is_rounded = (integers != floats.cast(pl.Int128, strict=False)).fill_null(False)
    report.record_problem(build_precision_problem(name), batch, is_rounded.to_numpy())
    return floats


def convert_to_floats(
    batch: RawBatch, name: str, decimal_separator: str | None, report: ValidationReport
) -> Array:
    """Return column `name` as a float array with NaN for null, and record problems in `report`."""
    numbers = convert_to_numbers(batch, name, decimal_separator, report)
    if not numbers.dtype.is_float():
        numbers = _cast_to_float64(numbers, batch, name, report)
    return numbers.to_numpy()
