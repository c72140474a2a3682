"""The result of comparing two models on the same rows."""

from typing import NamedTuple

from isoroc.policy.checks import MetricLookup, build_unqualified_lookup
from isoroc.policy.contrast import Contrast, SwapCounts
from isoroc.policy.decision import Decision, MetricValues


class ComparisonResult(NamedTuple):
    """The decision for each of two models, and the statistical tests between them."""

    paired_test: MetricValues  # DeLong's test of the difference in AUC.
    first: Decision
    second: Decision
    contrast: Contrast | None  # None unless a criterion, a constraint or a cost was given.
    swap_counts: SwapCounts  # Counted between the two rules. Empty without a contrast.
    cluster_column: str | None  # The name of the cluster column.

    def build_metric_lookup(self) -> MetricLookup:
        """Return the values that checks can name.

        `first_auc` and `second_auc` refer to one model each, and `auc` refers to both.
        """
        lookup = build_unqualified_lookup(self.paired_test)
        if self.contrast is not None:
            lookup |= build_unqualified_lookup(
                {
                    "contrast": self.contrast.difference,
                    "contrast_low": self.contrast.low,
                    "contrast_high": self.contrast.high,
                }
            )

        model_lookups = {
            "first": self.first.build_metric_lookup(),
            "second": self.second.build_metric_lookup(),
        }
        for name in model_lookups["first"]:
            combined_values = {}
            for model, model_lookup in model_lookups.items():
                lookup[f"{model}_{name}"] = model_lookup[name]
                for qualifier, value in model_lookup[name].items():
                    combined_values[f" for the {model} model{qualifier}"] = value
            lookup[name] = combined_values
        return lookup
