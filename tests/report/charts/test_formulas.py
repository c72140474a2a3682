"""The metric formulas that a page evaluates."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import isoroc
from isoroc.execution.report_data import compute_formula_columns, get_plotted_metric
from isoroc.kernels.metrics import METRICS
from isoroc.report.charts.formulas import build_metric_formula, substitute_datum
from isoroc.stats.table import downsample_curve
from support import cases


@given(cases(), st.sampled_from(list(METRICS)), st.sampled_from([0.001, 0.3]), st.booleans())
def test_metric_formula_matches_table_at_other_prior(case, metric_name, prior, has_row_costs):
    labels, scores, options = case
    if has_row_costs:
        options = options | {"cost_fn": np.arange(len(labels)) + 1, "cost_flag": 0.5}
    evaluation = isoroc.evaluate(labels, scores, **options)
    plotted_name = get_plotted_metric(metric_name)

    curve = evaluation._curve
    points = downsample_curve(curve, evaluation.best())
    columns = compute_formula_columns(curve.evaluator, points, [plotted_name])
    variables = {"datum": SimpleNamespace(**columns), "prior": prior, "sqrt": np.sqrt}
    with np.errstate(all="ignore"):
        actual = eval(build_metric_formula(plotted_name), variables)

    expected = evaluation.with_prior(prior).table([plotted_name])[plotted_name].to_numpy()
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)


def test_substitute_datum_replaces_only_datum_fields():
    actual = substitute_datum("prior * datum.tpr + datum.tp", {"tp": 3, "tpr": 0.25})
    assert actual == "prior * 0.25 + 3"
