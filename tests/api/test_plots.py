"""The charts of `Evaluation.plot`."""

import math
import re

import numpy as np
import pytest

import isoroc
from support import FRAUD, TEST, generate_binormal, run_python

pytestmark = [pytest.mark.slow, pytest.mark.extended]

# Each case has a method of `plot`, a text in its chart, and two fields that it draws.
CHART_CASES = [
    ("roc", "False positive rate", ["fpr", "tpr"]),
    ("success", "flagging nobody", ["threshold", "success"]),
    ("lr", "LR within a risk band", ["threshold", "lr_pos_low"]),
    ("lift", "Share of the positives caught", ["flagged", "lift"]),
    ("gains", "Share of the population flagged", ["flagged", "tpr"]),
    ("precision_recall", "at a prior of 0.35", ["tpr", "precision"]),
    ("threshold_by_prior", "Best threshold by prior", ["threshold", "tpr"]),
]
CHART_NAMES = [name for name, _, _ in CHART_CASES]


@pytest.fixture(scope="module")
def evaluation():
    return isoroc.evaluate("label", "score", data=TEST, prior=0.35)


def get_plotted_values(chart, field_names):
    """Return the set of tuples of `field_names` in all datasets of `chart`."""
    rows = [row for dataset in chart.to_dict()["datasets"].values() for row in dataset]
    return {tuple(row.get(name) for name in field_names) for row in rows}


def render_svg(chart, directory):
    path = directory / "chart.svg"
    chart.save(path)
    return path.read_text()


@pytest.mark.parametrize(("name", "expected_text", "field_names"), CHART_CASES, ids=CHART_NAMES)
def test_chart_draws_table_points_and_saves(evaluation, tmp_path, name, expected_text, field_names):
    chart = getattr(evaluation.plot, name)()
    if name == "threshold_by_prior":
        points = evaluation.hull(field_names).select(field_names)
    else:
        points = evaluation.table(field_names)
    # A chart may omit the first two points and the last, at which a metric can be undefined.
    expected_points = points[2:-1]
    assert set(expected_points.rows()) <= get_plotted_values(chart, field_names)

    svg = render_svg(chart, tmp_path)
    line_paths = re.findall(r'aria-roledescription="line mark" d="([^"]+)"', svg)
    assert expected_text in svg
    assert max(path.count("L") for path in line_paths) >= expected_points.height

    chart.save(tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", CHART_NAMES)
def test_chart_has_no_nan_for_tied_or_infinite_scores(tmp_path, name):
    tied_evaluation = isoroc.evaluate([0, 1], [1, 1])
    infinite_evaluation = isoroc.evaluate([1, 0], [math.inf, -math.inf], direction="lower")
    for evaluation in (tied_evaluation, infinite_evaluation):
        chart = getattr(evaluation.plot, name)()
        assert "NaN" not in render_svg(chart, tmp_path)


def test_calibration_chart_draws_calibration_table():
    evaluation = isoroc.evaluate("label", "score", data=FRAUD, scale="probability")
    expected = set(evaluation.calibration().table.select("expected", "risk").rows())
    assert expected <= get_plotted_values(evaluation.plot.calibration(), ["expected", "risk"])


def test_roc_chart_distinguishes_overlay_with_same_name(evaluation):
    chart = evaluation.plot.roc({"score": evaluation}, log=True)
    assert {("score",), ("score (this)",)} <= get_plotted_values(chart, ["series"])


def test_threshold_by_prior_rejects_row_costs():
    evaluation = isoroc.evaluate([0, 1], [0.1, 0.9], cost_fn=[1.0, 2.0])
    with pytest.raises(isoroc.InputError, match="requires constant costs"):
        evaluation.plot.threshold_by_prior()


def test_outline_keeps_exact_points_optimum_and_low_fpr_region():
    evaluation = isoroc.evaluate(*generate_binormal(500_000), prior=0.001)
    outline = evaluation.outline
    assert 500 < outline.height < 1100
    matching_rows = outline.join(evaluation.table(), on=["threshold", "tp", "fp"])
    assert matching_rows.height == outline.height
    assert evaluation.best().threshold in outline["threshold"]
    assert set(range(10)) <= set(outline["fp"])
    assert np.diff(outline["tpr"] + outline["fpr"]).max() < 0.004


def test_missing_report_extra_is_reported_before_reading_input():
    # Disabling `os._exit` lets the interpreter exit with status 0, which `run_python` requires.
    code = """
import os, sys
sys.modules["altair"] = None
os._exit = lambda status: None
import isoroc.__main__
"""
    process = run_python(code, "evaluate", "missing.csv", "--report", "report.html")
    assert "pip install '.[report]'" in process.stderr
