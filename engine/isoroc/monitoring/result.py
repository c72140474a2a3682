"""The result of a monitoring job."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from isoroc.config.options import GroupOptions, ModelOptions
from isoroc.config.population import PopulationOptions
from isoroc.config.types import Direction
from isoroc.io.scan import InputDescription
from isoroc.monitoring.checks import CheckResult
from isoroc.monitoring.schema import SummarySchema
from isoroc.policy.provenance import WeightInfo
from isoroc.policy.transforms import Gain


class CheckSummary(NamedTuple):
    """The outcome of all requirements and alarms.

    Attributes:
        results: A result for each check.
        min_rows: Smaller groups are exempt.
        exempt_count: The number of exempt groups.
    """

    results: Sequence[CheckResult]
    min_rows: int
    exempt_count: int


class ReferenceInfo(NamedTuple):
    """A description of the reference.

    Attributes:
        row_count: The number of its rows.
        prior: The prior that was given for it, if any.
        negative_rate: The sampling rate of its negatives, or the column that holds it, if any.
        input_description: The files or the table that it was read from.
    """

    row_count: int
    prior: float | None
    negative_rate: float | str | None
    input_description: InputDescription


class SummaryResult(NamedTuple):
    """A summary, and everything that a report states about it.

    Attributes:
        frame: A row for each group and score.
        chart_frame: The same rows, with any additional confidence bounds that charts need.
        schema: The columns of `frame`.
        by: The key columns that identify a segment.
        window: The key column that holds each window's start, if there are windows.
        window_origin: The date from which windows of several time units are counted.
        input_description: The source of the rows.
        label_description: The source of the joined labels.
        label: The label column.
        positive: The label value of the positive class.
        directions: The direction of each score column.
        thresholds: The deployed rule's threshold for each score, in the order of `directions`.
        population_options: The prior, the costs and the confidence level.
        model: The scale of the scores and the sampling of the training data.
        gain: The score transform, if rows are ranked by gain.
        weight_info: Describes any weights. Their row counts are in `frame`.
        grouping: The options for groups and windows.
        reference: Describes the reference, if there is one.
        checks: The outcome of the requirements and alarms.
        omitted_segment_count: The segments whose empty windows have no rows in `frame`.
    """

    frame: pl.DataFrame
    chart_frame: pl.DataFrame
    schema: SummarySchema
    by: list[str]
    window: str | None
    window_origin: date | None
    input_description: InputDescription
    label_description: InputDescription
    label: str
    positive: str
    directions: dict[str, Direction]
    thresholds: list[float | None]
    population_options: PopulationOptions
    model: ModelOptions
    gain: Gain | None
    weight_info: WeightInfo | None
    grouping: GroupOptions
    reference: ReferenceInfo | None
    checks: CheckSummary
    omitted_segment_count: int
