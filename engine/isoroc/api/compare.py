"""`compare`: champion against challenger, on the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from isoroc.api.evaluation import Evaluation
from isoroc.api.reports import build_comparison_report
from isoroc.config.job import COMPARE_OPTIONS, JobConfig
from isoroc.config.options import (
    DecisionOptions,
    ModelOptions,
    ReadOptions,
    ResamplingOptions,
    SamplingOptions,
)
from isoroc.config.population import PopulationOptions
from isoroc.config.types import (
    DEFAULT_DIRECTION,
    ColumnLike,
    ConstraintMode,
    ConstraintTargets,
    DateOrder,
    DecimalSeparator,
    Direction,
    GroupPrior,
    MissingPolicy,
    ModelScale,
    PathLike,
    RankBy,
    WeightKind,
)
from isoroc.execution.compare import PairedCurves, build_comparison_result, run_comparison
from isoroc.formatting.elements import render_html, render_text
from isoroc.io.writers.atomic import open_atomic
from isoroc.policy.checks import CheckOutcome
from isoroc.policy.comparison import ComparisonResult
from isoroc.policy.contrast import Contrast
from isoroc.policy.objective import Objective
from isoroc.report.json import Document, serialize_comparison
from isoroc.report.syntax import OptionSyntax
from isoroc.report.text import build_comparison_elements
from isoroc.stats.iso_performance import get_default_criterion


@dataclass(frozen=True, repr=False)
class Comparison:
    """Two models on the same rows, and DeLong's paired, two-sided test of their AUCs."""

    first: Evaluation
    second: Evaluation
    difference: float
    """The first AUC minus the second."""
    difference_low: float
    """The lower confidence limit of `difference`."""
    difference_high: float
    """The upper confidence limit of `difference`."""
    z: float
    """The difference over its standard error."""
    p_value: float
    _paired: PairedCurves

    def contrast(
        self,
        criterion: str | None = None,
        *,
        at_least: ConstraintTargets = None,
        at_most: ConstraintTargets = None,
        draws: int | None = None,
        seed: int | None = ResamplingOptions.seed,
    ) -> Contrast:
        """Test whether one model is better where it would operate.

        `criterion`, `at_least` and `at_most` are as for `Evaluation.best`. There are 1,000 `draws`
        by default, falling to 200 from two to ten million rows.
        """
        if criterion is None:
            criterion = get_default_criterion(self._paired.first.curve.evaluator.population_options)
        objective = Objective.from_options(criterion, at_least, at_most)
        return self._paired.compute_contrast(objective, ResamplingOptions(draws=draws, seed=seed))

    def to_dict(
        self,
        *,
        criterion: str | None = None,
        at_least: ConstraintTargets = None,
        at_most: ConstraintTargets = None,
        bounds: ConstraintMode = DecisionOptions.bounds,
        draws: int | None = None,
        seed: int | None = ResamplingOptions.seed,
    ) -> Document:
        """Return what `isoroc compare --json` prints."""
        options = DecisionOptions(
            criterion=criterion, at_least=at_least, at_most=at_most, bounds=bounds
        )
        resampling = ResamplingOptions(draws=draws, seed=seed)
        return serialize_comparison(build_comparison_result(self._paired, options, resampling))

    def report(
        self,
        path: PathLike,
        *,
        criterion: str | None = None,
        at_least: ConstraintTargets = None,
        at_most: ConstraintTargets = None,
        bounds: ConstraintMode = DecisionOptions.bounds,
        draws: int | None = None,
        seed: int | None = ResamplingOptions.seed,
    ) -> None:
        """Write a report to `path`, as one HTML page. The options are those of `to_dict`."""
        options = DecisionOptions(
            criterion=criterion, at_least=at_least, at_most=at_most, bounds=bounds
        )
        resampling = ResamplingOptions(draws=draws, seed=seed)
        result = build_comparison_result(self._paired, options, resampling)
        page = build_comparison_report(
            result, self._paired.curves, OptionSyntax.PYTHON, CheckOutcome()
        )
        with open_atomic(path, self._paired.first.provenance.input_paths) as file:
            file.write(page)

    def _build_default_result(self) -> ComparisonResult:
        return build_comparison_result(self._paired, DecisionOptions(), ResamplingOptions())

    def __repr__(self) -> str:
        return render_text(
            build_comparison_elements(self._build_default_result(), OptionSyntax.PYTHON)
        )

    def _repr_html_(self) -> str:
        return render_html(
            build_comparison_elements(self._build_default_result(), OptionSyntax.PYTHON)
        )


def compare(
    y_true: ColumnLike,
    first: ColumnLike,
    second: ColumnLike,
    *,
    data: object = None,
    cluster: ColumnLike | None = None,
    prior: float | None = None,
    negative_rate: float | ColumnLike | None = None,
    group_prior: GroupPrior | None = None,
    cost_fn: float | ColumnLike = PopulationOptions.cost_fn,
    cost_fp: float | ColumnLike | None = None,
    cost_flag: float = PopulationOptions.cost_flag,
    scale: ModelScale | None = None,
    train_prior: float | None = None,
    train_negative_rate: float | None = None,
    rank_by: RankBy = ModelOptions.rank_by,
    level: float = SamplingOptions.level,
    weight: ColumnLike | None = None,
    weight_kind: WeightKind = ReadOptions.weight_kind,
    positive: object = None,
    direction: Direction | Sequence[Direction] = DEFAULT_DIRECTION,
    missing: MissingPolicy = ReadOptions.missing,
    where: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool = ReadOptions.header,
    decimal: DecimalSeparator | None = None,
    date_order: DateOrder | None = None,
    storage_options: Mapping[str, object] | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Comparison:
    """Test which of two models is better, from their scores `first` and `second` for the same rows.

    It takes the options of `evaluate`, and `direction` may be a pair. A row needs both scores.
    Rows with the same `cluster`, such as one card's, are not independent. The test and the
    contrast then allow for that.

    >>> labels = [1, 1, 1, 0, 0, 0]
    >>> round(compare(labels, [6, 5, 4, 3, 2, 1], [6, 2, 4, 5, 3, 1]).difference, 3)
    0.333
    """
    config = _build_compare_config(**locals())
    paired = run_comparison(config)
    return Comparison(
        first=Evaluation(*paired.first),
        second=Evaluation(*paired.second),
        _paired=paired,
        **paired.test._asdict(),
    )


def _build_compare_config(
    y_true: object, first: object, second: object, **options: object
) -> JobConfig:
    return JobConfig.from_keywords(COMPARE_OPTIONS, label=y_true, scores=(first, second), **options)
