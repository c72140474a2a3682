"""`ScanResult`: what follows from a plan once all its rows have been read."""

from dataclasses import dataclass

import numpy as np

from isoroc.execution.plan import QueryPlan
from isoroc.execution.totals import GroupTotals
from isoroc.io.coerce.labels import get_positive_label
from isoroc.io.validation_report import ValidationReport
from isoroc.kernels.batch import AMOUNT, AMOUNT_CROSS, CLASSES, NEGATIVE, POSITIVE, WEIGHT
from isoroc.kernels.jit.compiler import Array
from isoroc.policy.provenance import WeightInfo
from isoroc.runtime.resources import ResourceManager
from isoroc.stats.evaluator import MetricEvaluator
from isoroc.stats.population import ClassSizes, build_populations, compute_implied_rate
from isoroc.stats.score_order import ScoreOrder


@dataclass(frozen=True)
class ScanResult:
    """A finished scan.

    Attributes:
        plan: The job.
        report: The types, labels and weights that validation saw.
        resources: The threads and memory for further work on the rows.
    """

    plan: QueryPlan
    report: ValidationReport
    resources: ResourceManager

    @property
    def positive_label(self) -> str:
        """The positive label, as the data writes it."""
        return get_positive_label(self.plan.scan.options.positive, self.report)

    def get_score_order(self, score_index: int) -> ScoreOrder:
        """Return the direction and the precision of the values that the rows are ranked by."""
        direction = self.plan.directions[score_index]
        if self.plan.gain:
            return ScoreOrder(direction, "float64")
        return ScoreOrder(direction, self.report.get_dtype(self.plan.binding.scores[score_index]))

    def get_deployed_threshold(self, score_index: int) -> float | None:
        """Return the deployed rule's threshold at the score's precision, or None without a rule."""
        rule = self.plan.groups.rule
        return self.get_score_order(score_index).round_threshold(rule.cut) if rule else None

    def build_class_sizes(self, totals: GroupTotals, row_counts: Array) -> ClassSizes:
        """Return the size of each class. `row_counts`, [class, group], serves without weights."""
        binding = self.plan.binding
        weight_totals = totals.weight_totals
        if binding.is_weighted:
            nonuniform_class_mask = binding.get_nonuniform_class_mask(self.plan.scan.options)
            class_sizes = ClassSizes.from_weight_totals(
                weight_totals[WEIGHT], binding.negative_rate is not None, nonuniform_class_mask
            )
        else:
            class_sizes = ClassSizes.from_counts(row_counts)
        if AMOUNT not in weight_totals:
            return class_sizes
        amounts = weight_totals[AMOUNT]
        return class_sizes.with_amounts(amounts, weight_totals.get(AMOUNT_CROSS, amounts))

    def compute_implied_rate(self, score_index: int, class_sizes: ClassSizes) -> float | None:
        """Return the negative rate that `group_prior="implied"` stands for, or else None."""
        population_options = self.plan.population_options
        if population_options.group_prior != "implied":
            return None
        unfiltered_weights = self.report.class_weights
        if unfiltered_weights:
            weights = np.array([unfiltered_weights[score_index, label] for label in CLASSES])
        else:
            weights = class_sizes.weight.sum(axis=1)
        return compute_implied_rate(population_options, weights)

    def build_evaluator(
        self, score_index: int, class_sizes: ClassSizes, implied_rate: float | None
    ) -> MetricEvaluator:
        """Return the evaluator of one score, for groups of these `class_sizes`."""
        population_options = self.plan.population_options
        return MetricEvaluator(
            population_options=population_options,
            populations=build_populations(population_options, class_sizes, implied_rate),
            score_order=self.get_score_order(score_index),
            is_weighted=self.plan.binding.is_weighted,
            is_nonuniform=class_sizes.max_weight is not None,
        )

    def build_weight_info(self, row_counts: Array) -> WeightInfo | None:
        """Describe the weights, if there are any. `row_counts` is [class, group]."""
        binding = self.plan.binding
        if not binding.is_weighted:
            return None
        return WeightInfo(
            rows_pos=int(row_counts[POSITIVE].sum()),
            rows_neg=int(row_counts[NEGATIVE].sum()),
            weight=binding.weight,
            weight_kind=self.plan.scan.options.weight_kind,
            negative_rate=binding.negative_rate,
        )
