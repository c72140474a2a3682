"""`Evaluation`: the result of `evaluate`."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Literal, Self

lazy import polars as pl

from isoroc.api.reports import build_evaluation_report
from isoroc.config.job import JobConfig
from isoroc.config.options import (
    DecisionOptions,
    InputOptions,
    LabelOptions,
    ReadOptions,
)
from isoroc.config.types import (
    ColumnLike,
    ConstraintMode,
    ConstraintTargets,
    DateOrder,
    DecimalSeparator,
    MissingPolicy,
    ModelScale,
    PathLike,
    TableRows,
)
from isoroc.errors import InputError, validate_choice, validate_report_extra
from isoroc.execution.evaluate import iter_unlabelled_scores
from isoroc.execution.table import iter_table_batches, write_table
from isoroc.formatting.elements import render_html, render_text
from isoroc.io.writers.atomic import open_atomic
from isoroc.policy.checks import CheckOutcome
from isoroc.policy.decision import Decision, build_decision, choose_rule
from isoroc.policy.objective import Objective
from isoroc.policy.optimize import find_best_point
from isoroc.policy.provenance import Provenance
from isoroc.policy.rule import Rule
from isoroc.report.json import Document, serialize_decision
from isoroc.report.syntax import OptionSyntax
from isoroc.report.text import build_decision_elements
from isoroc.runtime.resources import ResourceManager
from isoroc.stats.bands import choose_cuts_by_count, choose_cuts_by_lr, compute_bands, compute_gains
from isoroc.stats.bootstrap import Bootstrap, compute_bootstrap
from isoroc.stats.calibration import Calibration
from isoroc.stats.curve import Curve, PartialAuc, compute_partial_auc
from isoroc.stats.curve_metrics import compute_curve_metric
from isoroc.stats.evaluator import build_frame, validate_columns
from isoroc.stats.iso_performance import get_default_criterion
from isoroc.stats.lookup import find_point_at
from isoroc.stats.point import Point
from isoroc.stats.prevalence import PriorEstimate, estimate_prior
from isoroc.stats.resampling import ResamplingPlan
from isoroc.stats.table import TableRequest, compute_hull_table, compute_outline, compute_table
lazy from isoroc.api.plots import Plots


class Evaluation:
    """A classifier's performance at every threshold.

    Counts describe the rows that were given. All other metrics describe the population.
    """

    def __init__(self, curve: Curve, provenance: Provenance, resources: ResourceManager) -> None:
        self._curve = curve
        self._provenance = provenance
        self._resources = resources

    @property
    def n_pos(self) -> float:
        """The number of positives. With weights, their total weight."""
        evaluator = self._curve.evaluator
        return evaluator.cast_count(evaluator.population.n_pos)

    @property
    def n_neg(self) -> float:
        """The number of negatives. With weights, their total weight."""
        evaluator = self._curve.evaluator
        return evaluator.cast_count(evaluator.population.n_neg)

    @property
    def n_dropped(self) -> int:
        """The number of rows that were dropped for a missing value."""
        return self._provenance.n_dropped

    @property
    def prior(self) -> float:
        """The population's share of positives: the prevalence."""
        return self._curve.evaluator.population.prior

    @property
    def auc(self) -> float:
        """The area under the ROC curve: the probability that a positive ranks above a negative."""
        return compute_curve_metric(self._curve, "auc")

    @property
    def ks(self) -> float:
        """The Kolmogorov-Smirnov statistic: the largest distance between tpr and fpr."""
        return compute_curve_metric(self._curve, "ks")

    @property
    def gini(self) -> float:
        """2 AUC - 1: the accuracy ratio of credit scoring."""
        return compute_curve_metric(self._curve, "gini")

    @cached_property
    def average_precision(self) -> float:
        """The area under the precision-recall curve, at the prior."""
        return compute_curve_metric(self._curve, "average_precision")

    def with_prior(self, prior: float) -> Self:
        """Return the same rows at another `prior`. Nothing is read again."""
        curve = self._curve.with_population(self._curve.evaluator.population_options, prior)
        return type(self)(curve, self._provenance, self._resources)

    def alike(self, other: Evaluation) -> Self:
        """Return the same rows, with the prior, costs and confidence level of `other`."""
        curve = self._curve.with_population_of(other._curve)
        return type(self)(curve, self._provenance, self._resources)

    def best(
        self,
        criterion: str | None = None,
        *,
        at_least: ConstraintTargets = None,
        at_most: ConstraintTargets = None,
    ) -> Point:
        """Find the best threshold on these rows by any metric, under constraints on others.

        For example, `best("tpr", at_least={"precision": 0.3})`. By default it is the highest
        accuracy (`success`), or with costs the lowest `cost`. To deploy a threshold, use `rule`.
        """
        if criterion is None:
            criterion = get_default_criterion(self._curve.evaluator.population_options)
        return find_best_point(self._curve, Objective.from_options(criterion, at_least, at_most))

    def rule(
        self,
        criterion: str | None = None,
        *,
        at_least: ConstraintTargets = None,
        at_most: ConstraintTargets = None,
        bounds: ConstraintMode = DecisionOptions.bounds,
    ) -> Rule:
        """Choose the rule to deploy: `best`, made stricter if the rows are too few to trust it.

        A constraint must hold at its confidence limit, unless `bounds` is "observed".
        """
        options = DecisionOptions(
            criterion=criterion, at_least=at_least, at_most=at_most, bounds=bounds
        )
        rule, _, _ = choose_rule(self._curve, self._provenance, options)
        return rule

    def at(self, threshold: float | None) -> Point:
        """Return the confusion matrix and every metric at `threshold`. None or NaN flags no row."""
        return find_point_at(self._curve, threshold)

    def table(
        self, columns: Iterable[str] | None = None, *, rows: TableRows = "all"
    ) -> pl.DataFrame:
        """Return a row for flagging nothing, then one for each threshold.

        Any metric can be among the `columns`. `rows="corners"` gives the same ROC curve without
        the rows that only add false positives.
        """
        request = TableRequest.from_options(self._curve, columns, rows)
        return build_frame(*compute_table(self._curve, request, self._resources))

    def table_batches(
        self, columns: Iterable[str] | None = None, *, rows: TableRows = "all"
    ) -> Iterable[pl.DataFrame]:
        """Return the table in consecutive batches, so that it need not fit in memory."""
        return iter_table_batches(self._curve, columns, rows)

    def write_table(
        self, path: PathLike, columns: Iterable[str] | None = None, *, rows: TableRows = "all"
    ) -> None:
        """Stream the table to Parquet, Arrow IPC, CSV or JSON, by the suffix of `path`."""
        with open_atomic(path, self._provenance.input_paths) as file:
            write_table(self._curve, file, path, columns, rows)

    def hull(self, columns: Iterable[str] | None = None) -> pl.DataFrame:
        """Return the ROC convex hull, each vertex with the range of priors where it is best."""
        return build_frame(compute_hull_table(self._curve, validate_columns(columns)))

    def auc_interval(self, method: Literal["score", "delong"] = "score") -> tuple[float, float]:
        """Return the AUC's confidence interval. "delong" is pROC's, too narrow in small samples."""
        validate_choice("method", method, ("score", "delong"))
        statistics = self._curve.auc_statistics
        population = self._curve.evaluator.population
        if method == "score":
            low, high = statistics.compute_auc_interval(population)
        else:
            low, high = statistics.compute_delong_interval(population)
        return float(low), float(high)

    def average_precision_interval(self) -> tuple[float, float]:
        """Return the confidence interval of the average precision."""
        return self._curve.compute_average_precision_interval()

    def partial_auc(self, max_fpr: float) -> PartialAuc:
        """Return the area under the ROC curve up to the false positive rate `max_fpr`."""
        return compute_partial_auc(self._curve, max_fpr)

    def bands(
        self,
        count: int | None = None,
        *,
        cuts: Iterable[float] | None = None,
        lr: Iterable[float] | None = None,
    ) -> pl.DataFrame:
        """Return ranges of scores, each with its risk and likelihood ratio, the highest first.

        Give the maximum `count` of bands, their `cuts`, or the likelihood ratios `lr` to cut at.
        A band includes its cut. To measure them on other rows, pass the column `cut` as `cuts`.
        """
        if sum(option is not None for option in (count, cuts, lr)) != 1:
            raise InputError("Give exactly one of: a number of bands, cuts, or lr.")
        if count is not None:
            cuts = choose_cuts_by_count(self._curve, count)
        if lr is not None:
            cuts = choose_cuts_by_lr(self._curve, lr)
        return build_frame(compute_bands(self._curve, () if cuts is None else cuts))

    def gains(self, bins: int = 10) -> pl.DataFrame:
        """Return the gains and lift table, in `bins` equal shares of the population."""
        return build_frame(compute_gains(self._curve, bins))

    def calibration(
        self,
        *,
        cuts: Iterable[float] | None = None,
        scale: ModelScale | None = None,
        train_prior: float | None = None,
        train_negative_rate: float | None = None,
    ) -> Calibration:
        """Compare the corrected probabilities with the labels, by population deciles or at `cuts`.

        The other options are those of `evaluate`, and are needed only if it was not given them.
        """
        provenance = self._override_model(scale, train_prior, train_negative_rate)
        correction = provenance.build_correction(self._curve, "Calibration")
        return Calibration(self._curve, correction, cuts)

    def bootstrap(self, draws: int = 1000, *, seed: int | None = 0) -> Bootstrap:
        """Resample the rows, to see how much the best threshold and the areas vary by chance."""
        resampling = ResamplingPlan.from_options(draws, seed)
        return compute_bootstrap(self._curve, resampling, self._resources)

    def estimate_prior(
        self,
        scores: ColumnLike,
        *,
        data: object = None,
        missing: MissingPolicy = ReadOptions.missing,
        where: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        header: bool = ReadOptions.header,
        decimal: DecimalSeparator | None = None,
        date_order: DateOrder | None = None,
        storage_options: Mapping[str, object] | None = None,
        threads: int | None = None,
    ) -> PriorEstimate:
        """Estimate the share of positives among unlabelled `scores`: an array, or a column name."""
        if self._provenance.gain:
            raise InputError("estimate_prior needs rows ranked by score, not by gain.")
        read_options = ReadOptions(
            missing=missing,
            where=where,
            sheet=sheet,
            encoding=encoding,
            header=header,
            decimal=decimal,
            date_order=date_order,
            storage_options=storage_options,
            threads=threads,
        )
        config = JobConfig(
            inputs=InputOptions(data=data, scores=(scores,)),
            read=read_options,
            labelling=LabelOptions(labels=False),
        )
        return estimate_prior(self._curve, iter_unlabelled_scores(config))

    def to_dict(
        self,
        *,
        criterion: str | None = None,
        at_least: ConstraintTargets = None,
        at_most: ConstraintTargets = None,
        bounds: ConstraintMode = DecisionOptions.bounds,
        thresholds: Iterable[float] | None = None,
        bands: int | None = None,
        cuts: Iterable[float] | None = None,
        train_prior: float | None = None,
        scale: ModelScale | None = None,
        test: Evaluation | None = None,
    ) -> Document:
        """Return what `isoroc evaluate --json` prints, which `apply` also takes as a rule.

        It takes the arguments of `rule`.

        Other Parameters:
            thresholds: Candidates to show beside the optimum.
            bands: A number of risk bands.
            cuts: Instead of `bands`, their cuts.
            train_prior: By default the evaluation's.
            scale: By default the evaluation's. It adds the calibration, and the standard and the
                analytic threshold.
            test: Other rows, on which the same thresholds are measured.
        """
        options = DecisionOptions(
            criterion=criterion,
            at_least=at_least,
            at_most=at_most,
            bounds=bounds,
            thresholds=thresholds,
            bands=bands,
            cuts=cuts,
        )
        provenance = self._override_model(scale, train_prior)
        test_split = _get_test_split(test)
        return serialize_decision(build_decision(self._curve, provenance, options, test_split))

    def report(
        self,
        path: PathLike,
        *,
        criterion: str | None = None,
        at_least: ConstraintTargets = None,
        at_most: ConstraintTargets = None,
        bounds: ConstraintMode = DecisionOptions.bounds,
        thresholds: Iterable[float] | None = None,
        bands: int | None = None,
        cuts: Iterable[float] | None = None,
        train_prior: float | None = None,
        scale: ModelScale | None = None,
        test: Evaluation | None = None,
    ) -> None:
        """Write a report to `path`, as one HTML page. The options are those of `to_dict`."""
        options = DecisionOptions(
            criterion=criterion,
            at_least=at_least,
            at_most=at_most,
            bounds=bounds,
            thresholds=thresholds,
            bands=bands,
            cuts=cuts,
        )
        provenance = self._override_model(scale, train_prior)
        test_split = _get_test_split(test)
        page = build_evaluation_report(
            self._curve, provenance, options, test_split, OptionSyntax.PYTHON, CheckOutcome()
        )
        with open_atomic(path, provenance.input_paths) as file:
            file.write(page)

    @cached_property
    def outline(self) -> pl.DataFrame:
        """About a thousand rows of the table: enough to draw any of its curves."""
        return build_frame(compute_outline(self._curve, self.best()))

    @property
    def plot(self) -> Plots:
        """The charts. They need the extra `report`."""
        validate_report_extra()
        return Plots(self._curve, self._provenance, self.outline)

    def _override_model(
        self,
        scale: ModelScale | None,
        train_prior: float | None,
        train_negative_rate: float | None = None,
    ) -> Provenance:
        """Return the provenance, with the model options that a later call gives."""
        model = self._provenance.model.override(scale, train_prior, train_negative_rate)
        return self._provenance.with_model(self._curve, model)

    def _build_default_decision(self) -> Decision:
        return build_decision(self._curve, self._provenance, DecisionOptions(), None)

    def __repr__(self) -> str:
        return render_text(
            build_decision_elements(self._build_default_decision(), OptionSyntax.PYTHON)
        )

    def _repr_html_(self) -> str:
        return render_html(
            build_decision_elements(self._build_default_decision(), OptionSyntax.PYTHON)
        )


def _get_test_split(test: Evaluation | None) -> tuple[Curve, Provenance] | None:
    """Return the curve and the provenance of `test`, or None if it was not given."""
    return None if test is None else (test._curve, test._provenance)
