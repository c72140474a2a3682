"""`Evaluation.plot`. Each chart displays in a notebook, and `.save` writes PNG, SVG or HTML."""

from collections.abc import Mapping
from functools import cached_property
from typing import Protocol

import polars as pl

from isoroc.config.types import ModelScale
from isoroc.errors import InputError
from isoroc.execution.report_data import DEFAULT_BAND_COUNT, compute_downsampled_hull
from isoroc.policy.decision import compute_model_thresholds
from isoroc.policy.optimize import find_iso_optimum
from isoroc.policy.provenance import Provenance
from isoroc.report.charts.calibration import build_calibration_chart
from isoroc.report.charts.curves import (
    build_gains_chart,
    build_lift_chart,
    build_precision_recall_chart,
)
from isoroc.report.charts.roc import build_roc_chart
from isoroc.report.charts.theme import Chart
from isoroc.report.charts.thresholds import (
    build_likelihood_ratio_chart,
    build_success_chart,
    build_threshold_by_prior_chart,
)
from isoroc.stats.bands import choose_cuts_by_count, compute_bands
from isoroc.stats.calibration import Calibration
from isoroc.stats.curve import Curve
from isoroc.stats.evaluator import build_frame
from isoroc.stats.iso_performance import compute_cost_ratio
from isoroc.stats.lookup import find_point_at


class SupportsOutline(Protocol):
    """An object with a downsampled curve, such as an `Evaluation`."""

    @property
    def outline(self) -> pl.DataFrame:
        """The rows of the threshold table that charts draw."""


class Plots:
    """The charts of one evaluation. Each method returns an Altair chart."""

    def __init__(self, curve: Curve, provenance: Provenance, outline: pl.DataFrame) -> None:
        self._curve = curve
        self._provenance = provenance
        self._outline = outline
        self._population_options = curve.evaluator.population_options
        self._optimum = find_iso_optimum(curve)

    @cached_property
    def _hull(self) -> pl.DataFrame:
        return compute_downsampled_hull(self._curve)

    def roc(
        self,
        others: Mapping[str, SupportsOutline] | None = None,
        *,
        name: str = "",
        log: bool = False,
    ) -> Chart:
        """Plot the ROC curve with its convex hull and the iso-performance line.

        Args:
            others: Evaluations to overlay, by legend label.
            name: The legend label of this evaluation. The default is the score's name.
            log: Whether the axis of the false positive rate is logarithmic.
        """
        other_outlines = {label: other.outline for label, other in (others or {}).items()}
        name = name or self._provenance.score
        if name in other_outlines:
            name = f"{name} (this)"
        outlines = {name: self._outline, **other_outlines}
        cost_ratio = compute_cost_ratio(self._population_options)
        return build_roc_chart(outlines, self._hull, self._optimum, cost_ratio, is_log_scale=log)

    def success(
        self, *, train_prior: float | None = None, scale: ModelScale | None = None
    ) -> Chart:
        """Plot the apparent and the prior-corrected accuracy against the threshold.

        `train_prior` and `scale` add a marker at the analytic threshold.
        """
        model_options = self._provenance.model.override(scale, train_prior)
        provenance = self._provenance.with_model(self._curve, model_options)
        model_thresholds = compute_model_thresholds(self._curve, provenance)
        analytic_point = None
        if model_thresholds:
            analytic_point = find_point_at(self._curve, model_thresholds["analytic"])
        return build_success_chart(self._outline, self._optimum, analytic_point)

    def lr(self, bands: pl.DataFrame | None = None) -> Chart:
        """Plot LR+ with its confidence interval, and the likelihood ratio of each risk band.

        `bands` is a result of `Evaluation.bands`. The default is four bands.
        """
        if bands is None:
            cuts = choose_cuts_by_count(self._curve, DEFAULT_BAND_COUNT)
            bands = build_frame(compute_bands(self._curve, cuts))
        return build_likelihood_ratio_chart(self._outline, bands, self._population_options.level)

    def calibration(self, table: pl.DataFrame | None = None) -> Chart:
        """Plot observed against expected risk.

        `table` is the table of `Evaluation.calibration`. The default has a row for each decile.
        """
        if table is None:
            correction = self._provenance.build_correction(self._curve, "Calibration")
            table = Calibration(self._curve, correction, None).table
        return build_calibration_chart(table, self._population_options.level)

    def lift(self) -> Chart:
        """Plot the lift chart beside the gains chart."""
        return build_lift_chart(self._outline) | self.gains()

    def gains(self) -> Chart:
        """Plot the true positive rate against the fraction of the population that is flagged."""
        return build_gains_chart(self._outline)

    def precision_recall(self) -> Chart:
        """Plot precision against recall, at the evaluation's prior."""
        return build_precision_recall_chart(self._outline, self._optimum.prior)

    def threshold_by_prior(self) -> Chart:
        """Plot the optimal threshold against the prior."""
        if self._population_options.has_row_costs:
            raise InputError(
                "threshold_by_prior requires constant costs: if cost_fn or cost_fp is a column, "
                "the optima are not on the ROC convex hull. Call with_prior(prior) for each prior."
            )
        return build_threshold_by_prior_chart(self._hull, self._optimum)
