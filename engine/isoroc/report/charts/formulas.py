"""Metrics as expressions of the prior, so that a page can evaluate them at any prior.

The expressions are traced from the formulas in `kernels.metrics`, and are valid in both Vega and
JavaScript. Their variable `datum` is a row of `execution.report_data.compute_formula_columns`.
"""

import re
from typing import Self, cast

from isoroc.execution.report_data import is_precomputed_metric
from isoroc.formatting.numbers import MetricMapping
from isoroc.kernels.confusion import NO_MOMENTS, PRIOR_GIVEN, Population, compute_rates
from isoroc.kernels.metrics import METRICS
from isoroc.policy.expression import Expression


class _VegaExpression(Expression):
    """An expression in the syntax that Vega and JavaScript share."""

    def __str__(self) -> str:
        return self.text

    def sqrt(self) -> Self:
        """Record a square root. `np.sqrt` calls this method on an object."""
        return type(self)(f"sqrt({self.text})")


def build_metric_formula(metric_name: str, prior: str = "prior") -> str:
    """Build the expression of `metric_name`, a result of `get_plotted_metric`.

    `prior` is the expression of the prior.
    """
    if is_precomputed_metric(metric_name):
        return f"datum.{metric_name}"
    metric = METRICS[metric_name]
    if metric.uses_costs:
        # A cost is linear in the prior, even if each row has a different amount.
        return f"((1 - {prior}) * datum.{metric_name}_at_0 + {prior} * datum.{metric_name}_at_1)"

    # With class sizes of 1, the counts `tp` and `fp` equal the rates.
    population = Population(
        n_pos=1.0,
        n_neg=1.0,
        prior=_trace_variable(prior),
        cost_fn=1.0,
        cost_fp=1.0,
        effective_size_pos=1.0,
        effective_size_neg=1.0,
        z=0.0,
        prior_source=PRIOR_GIVEN,
        cost_flag=0.0,
    )
    tp = _trace_variable("datum.tpr")
    fp = _trace_variable("datum.fpr")
    is_empty_selection = False
    rates = compute_rates(tp, fp, population, is_empty_selection, NO_MOMENTS, NO_MOMENTS)
    return str(metric.formula(rates))


def substitute_datum(expression: str, datum: MetricMapping) -> str:
    """Replace each `datum.<field>` in `expression` with that field's value in `datum`."""
    return re.sub(r"datum\.(?P<field>\w+)", lambda match: repr(datum[match["field"]]), expression)


def _trace_variable(text: str) -> float:
    """Return a tracer for `text`, typed as the float that it replaces in a formula."""
    return cast(float, _VegaExpression(text))
