"""What an editor, `help` and a type checker know of the public names."""

import inspect
import re

import pytest

import isoroc
from isoroc.config.job import APPLY_OPTIONS, COMPARE_OPTIONS, EVALUATE_OPTIONS, SUMMARIZE_OPTIONS
from isoroc.config.options import CorrectionOptions, DecisionOptions, ResamplingOptions
from isoroc.stats.point import POINT_FIELDS
from support import run_python

VALID_PROGRAM = """
import numpy as np
import polars as pl
import isoroc

ev = isoroc.evaluate([1, 0], np.array([0.9, 0.1]), prior=0.1, direction="lower", missing="drop")
point = ev.best("tpr", at_least={"precision": 0.3})
total: float = point.precision_low + point.threshold + ev.auc + ev.bootstrap(10).auc.low
sql: str = ev.rule("tpr", at_most={"fpr": 0.1}, bounds="observed").sql()
isoroc.summarize("y", "s", rule=isoroc.Rule.load("rule.json"))
frame: pl.DataFrame = isoroc.summarize("y", ["a", "b"], data="a.csv", by="k", group_prior="same")
p_value: float = isoroc.compare("y", "a", "b", data=frame, direction=["higher", "lower"]).p_value
rows: int = isoroc.apply("a.csv", "b.csv", rule=ev.to_dict(bands=3), missing="keep").flagged
area: float = isoroc.spark.evaluate("y", "s", data=object(), negative_rate="rate").auc
"""
INVALID_STATEMENTS = [
    'isoroc.evaluate([1], [1], direction="hihger")',
    "isoroc.evaluate([1], [1], piror=0.1)",
    'isoroc.evaluate([1], [1], prior="0.1")',
    "isoroc.evalute([1], [1])",
    "point.precission",
    "ev.curve",
    "ev.to_dict(band=3)",
    'isoroc.summarize("y", "s", group_prior="each")',
    'isoroc.apply("a.csv", "b.csv", treshold=1)',
    'isoroc.spark.summarize("y", "s", evrey="1d")',
    "name: str = point.tpr",
]
DECISION_OPTIONS = DecisionOptions.get_options()
MODEL_OVERRIDES = CorrectionOptions.get_options("scale", "train_prior")
CONTRAST_OPTIONS = DECISION_OPTIONS | ResamplingOptions.get_options()
# The options that a function may take, and the keywords that it has besides.
OPTIONS_BY_FUNCTION = {
    isoroc.evaluate: (EVALUATE_OPTIONS, set()),
    isoroc.compare: (COMPARE_OPTIONS, set()),
    isoroc.summarize: (SUMMARIZE_OPTIONS, {"by"}),
    isoroc.apply: (APPLY_OPTIONS, set()),
    isoroc.scorer: (EVALUATE_OPTIONS | DECISION_OPTIONS, set()),
    isoroc.Point.from_counts: (EVALUATE_OPTIONS, {"tp", "fn", "fp", "tn"}),
    isoroc.Evaluation.estimate_prior: (EVALUATE_OPTIONS, set()),
    isoroc.Evaluation.rule: (DECISION_OPTIONS, set()),
    isoroc.Evaluation.to_dict: (DECISION_OPTIONS | MODEL_OVERRIDES, {"test"}),
    isoroc.Evaluation.report: (DECISION_OPTIONS | MODEL_OVERRIDES, {"test"}),
    isoroc.Comparison.to_dict: (CONTRAST_OPTIONS, set()),
    isoroc.Comparison.report: (CONTRAST_OPTIONS, set()),
}
# These options default to None, so that a saved rule can supply them. Without one they mean this.
EFFECTIVE_DEFAULTS = {"cost_fn": 1.0, "cost_flag": 0.0, "direction": "higher"}


def get_keyword_defaults(function):
    parameters = inspect.signature(function).parameters.values()
    assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters)
    return {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.kind == parameter.KEYWORD_ONLY
    }


@pytest.mark.extended
@pytest.mark.slow
def test_mypy_accepts_valid_program_and_finds_each_mistake(tmp_path):
    (tmp_path / "valid.py").write_text(VALID_PROGRAM)
    invalid_lines = ["import isoroc; from valid import *", *INVALID_STATEMENTS]
    (tmp_path / "invalid.py").write_text("\n".join(invalid_lines))
    code = "from mypy import api; print(api.run(['--strict', 'valid.py', 'invalid.py'])[0])"
    actual = set(re.findall(r"(?m)^(\S+):(\d+): error", run_python(code, cwd=tmp_path).stdout))
    assert actual == {("invalid.py", str(line)) for line in range(2, 1 + len(invalid_lines))}


@pytest.mark.parametrize(
    "function", OPTIONS_BY_FUNCTION, ids=lambda function: function.__qualname__
)
def test_keyword_is_defined_option_with_its_default(function):
    options, other_keywords = OPTIONS_BY_FUNCTION[function]
    for name, default in get_keyword_defaults(function).items():
        if name not in other_keywords:
            assert default in (
                options[name].default,
                EFFECTIVE_DEFAULTS.get(name, options[name].default),
            )


@pytest.mark.parametrize(
    "function", [isoroc.evaluate, isoroc.compare, isoroc.summarize, isoroc.apply]
)
def test_function_has_keyword_for_each_option(function):
    options, _ = OPTIONS_BY_FUNCTION[function]
    assert options.keys() - get_keyword_defaults(function).keys() <= {"label", "scores", "data"}


def test_help_needs_no_extra():
    hide_extras = "import sys; sys.modules.update(pyspark=None, altair=None, deltalake=None)"
    assert "evaluate(" in run_python(f"{hide_extras}; import isoroc; help(isoroc)").stdout


def test_signatures_can_be_inspected():
    """Inspection evaluates annotations, and fails on a name that only a type checker imports."""
    evaluation = isoroc.evaluate([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1], scale="probability")
    results = [evaluation, evaluation.best(), evaluation.calibration(), evaluation.plot]
    for owner in [isoroc, isoroc.Rule, isoroc.Comparison, *map(type, results)]:
        for name, function in inspect.getmembers(owner, inspect.isfunction):
            if not name.startswith("_"):
                assert inspect.signature(function).return_annotation is not inspect.Signature.empty


def test_result_members_are_declared_and_documented():
    evaluation = isoroc.evaluate([1, 0], [2, 1])
    assert set(dir(evaluation.best())) >= set(POINT_FIELDS)
    for result in (evaluation, evaluation.best()):
        result_type = type(result)
        public_names = {name for name in dir(result) if not name.startswith("_")}
        members = public_names - result_type.__annotations__.keys()
        assert [name for name in members if not getattr(result_type, name).__doc__] == []
