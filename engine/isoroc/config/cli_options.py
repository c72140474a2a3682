"""The options that only the command line has. In Python they are methods or their arguments."""

from collections.abc import Mapping, Sequence

from isoroc.config import flags
from isoroc.config.definition import OptionGroup, define_option
from isoroc.config.flags import Flag, ValueType
from isoroc.config.types import TableRows
from isoroc.errors import InputError


def _define_count(help_text: str) -> float:
    return define_option(0.0, Flag(help_text, flags.NUMBER, is_required=True))


class MatrixOptions(OptionGroup):
    """The counts of a confusion matrix."""

    tp: float = _define_count("True positives: positives that were flagged.")
    fn: float = _define_count("False negatives: positives that were missed.")
    fp: float = _define_count("False positives: false alarms.")
    tn: float = _define_count("True negatives: negatives that were not flagged.")


class HoldoutOptions(OptionGroup):
    """The test rows on which `evaluate` measures the rule that it chose."""

    test: tuple[str, ...] = define_option(
        (),
        Flag(
            "Other rows, on which to measure the chosen threshold.", flags.INPUT_PATH, collect=tuple
        ),
    )
    test_prior: float | None = define_option(
        None, Flag("The prior of the test rows, if it is not the same.", flags.NUMBER)
    )
    test_negative_rate: float | str | None = define_option(
        None,
        Flag(
            "The share of negatives that the test file kept, if it is not the same.",
            flags.NUMBER_OR_COLUMN,
        ),
    )

    def __post_init__(self) -> None:
        if self.has_sampling and not self.test:
            raise InputError("--test-prior and --test-negative-rate require --test.")

    @property
    def has_sampling(self) -> bool:
        """Whether the test rows have a prior or a negative rate of their own."""
        return self.test_prior is not None or self.test_negative_rate is not None


class OutputOptions(OptionGroup):
    """What a command writes and prints."""

    table: str | None = define_option(
        None,
        Flag(
            "Write a row for every threshold to .parquet, .csv, .arrow or .json.", flags.OUTPUT_PATH
        ),
    )
    columns: Sequence[str] | None = define_option(
        None, Flag("The metrics to put in that table.", flags.NAMES)
    )
    rows: TableRows | None = define_option(
        None,
        Flag("corners gives the same ROC curve in far fewer rows. [default: all]"),
        choices=TableRows,
    )
    paths: tuple[str, ...] = define_option(
        (),
        Flag(
            "Write every metric to .parquet, .csv, .json or .prom. Repeatable.",
            flags.OUTPUT_PATH,
            name="output",
            collect=tuple,
        ),
    )
    prom_labels: Mapping[str, str] | None = define_option(
        None,
        Flag(
            "A label for every series of a .prom file. [default: file=its name]",
            flags.KEY_VALUE,
            name="prom-label",
            collect=dict,
        ),
    )
    report: str | None = define_option(
        None, Flag("Also write a report, as one page that works offline.", ValueType("OUT.html"))
    )
    sql: bool = define_option(False, Flag("Print it as an SQL condition."))
    json: bool = define_option(False, Flag("Print JSON instead of text."))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rows is not None and self.table is None:
            raise InputError("--rows requires --table, the file to write those rows to.")
