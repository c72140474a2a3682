"""The conventions of `evaluate`, with one small case for each known defect of other ROC tools."""

import math
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import isoroc
from isoroc import InputError, evaluate
from support import TUNING, approx_value

INF = math.inf
LABELS = [1, 0, 1, 0]
SCORES = [4.0, 3.0, 2.0, 1.0]


# Ties and special scores


def test_tied_scores_form_one_step_and_count_half():
    evaluation = evaluate([1, 0, 0, 1], [2, 2, 1, 1])
    assert evaluation.auc == 0.5
    assert evaluation.average_precision == 0.5
    assert evaluation.table().height == 3


def test_adjacent_floats_are_distinct_and_print_exactly():
    lower_score = 0.7
    upper_score = math.nextafter(lower_score, 1)
    evaluation = evaluate([0, 1], [lower_score, upper_score])
    assert evaluation.auc == 1
    assert f"y_score >= {upper_score!r}\n" in repr(evaluation)
    assert evaluation.at(evaluation.best().threshold).fp == 0
    assert evaluation.at(lower_score).fp == 1


def test_infinite_score_makes_empty_selection_threshold_nan():
    evaluation = evaluate([0, 1, 1, 0], [INF, INF, -INF, -INF], prior=0.1)
    assert evaluation.table()["threshold"].to_list() == [None, INF, -INF]
    assert math.isnan(evaluation.best().threshold)
    assert evaluation.at(evaluation.best().threshold).tp == 0
    assert evaluation.at(INF).tp == 1


def test_negative_zero_equals_zero():
    thresholds = evaluate([1, 0], [-0.0, 0.0]).table()["threshold"]
    assert [str(threshold) for threshold in thresholds] == ["inf", "0.0"]


def test_curve_starts_at_origin_if_top_score_is_tied():
    evaluation = evaluate([1, 0, 0], [5, 5, 1])
    assert evaluation.auc == 0.75
    assert evaluation.table().row(0)[:3] == (INF, 0, 0)


def test_direction_is_not_inferred():
    evaluation = evaluate([0, 0, 1], [3, 2, 1])
    assert evaluation.auc == 0
    assert 'direction="lower"' in repr(evaluation)


# Thresholds


def test_threshold_is_inclusive():
    assert evaluate(LABELS, SCORES).at(2.0).tp == 2
    assert evaluate(LABELS, SCORES, direction="lower").at(2.0).tp == 1


def test_best_breaks_ties_by_fewest_flags():
    assert evaluate([1, 0] * 7, np.arange(14)[::-1], prior=0.5).best().threshold == 13


def test_best_can_be_empty_selection_and_prints_hints():
    evaluation = evaluate([0, 1, 1, 0], SCORES, prior=0.01)
    assert evaluation.best().threshold == INF
    assert evaluation.best().success == 0.99
    for fragment in ("flag nobody", "cost_fn", "at_most"):
        assert fragment in repr(evaluation)


def test_lr_pos_is_null_without_flags_and_infinite_without_false_positives():
    assert evaluate(LABELS, SCORES).table()["lr_pos"].to_list()[:2] == [None, INF]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_threshold_is_rounded_to_score_precision(dtype):
    evaluation = evaluate([1, 1, 0], np.array([0.7, 0.1, 0.05], dtype))
    assert evaluation.at(0.7).tp == 1
    assert evaluation.at(0.1).tp == 2
    assert evaluation.to_dict()["score_precision"] == dtype


def test_float32_threshold_flags_same_rows_after_csv_round_trip(tmp_path):
    frame = pl.DataFrame({"label": [1, 1, 0, 0], "score": np.float32([0.3, 0.3, 0.1, 0.1])})
    path = tmp_path / "rows.csv"
    frame.write_csv(path)
    tuning = evaluate("label", "score", data=frame)
    result = tuning.to_dict(test=evaluate("label", "score", data=path), bands=2)
    assert result["test"]["best"]["tp"] == 2
    assert result["test"]["bands"][0]["n_pos"] == 2
    assert isoroc.summarize("label", "score", data=path, rule=result)["tpr"][0] == 1
    assert tuning.estimate_prior([0.3, 0.1]).prior == approx_value(0.5)

    # The precision of the rule applies to its threshold, and does not round the scores.
    assert isoroc.summarize([1, 0], [0.3 + 1e-12, 0.3], rule=result)["auc"][0] == 1


# Priors and weights


def test_prior_defaults_to_sample_prevalence():
    evaluation = evaluate([1, 0, 0, 0], SCORES)
    assert evaluation.prior == 0.25
    assert "nothing was corrected" in repr(evaluation)


def test_negative_rate_determines_prior():
    assert evaluate(LABELS, SCORES, negative_rate=0.1).prior == approx_value(2 / 22)


def test_negative_rate_column_weights_negatives_and_keeps_row_counts():
    evaluation = evaluate(LABELS, SCORES, negative_rate=[None, 0.5, None, 0.125])
    assert evaluation.n_neg == 2
    assert evaluation.prior == approx_value(2 / 12)
    assert evaluation.at(3).fpr == approx_value(0.2)


def test_zero_weight_rows_are_ignored():
    evaluation = evaluate([1, 1, 0, None], [9, 2, 1, None], weight=[0, 2, 1, 0])
    assert evaluation.table()["threshold"].to_list() == [INF, 2, 1]
    assert evaluation.n_dropped == 0


def test_hull_of_collinear_points_has_two_vertices_with_fractional_weights():
    evaluation = evaluate([1, 0] * 10, np.arange(10).repeat(2), weight=[0.1, 0.3] * 10)
    assert evaluation.hull().height == 2


# Input types


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        ([True, False, True, False], None),
        ([1, -1, 1, -1], None),
        ([1.0, 0.0, 1.0, -0.0], None),
        (["TRUE", "false", " True", "False "], None),
        (["Yes", "no", "YES", "No"], None),
        (["positive", "Negative"] * 2, None),
        (["+", "-"] * 2, None),
        (["1", "0", "1.0", "0"], None),
        ([b"yes", b"no"] * 2, None),
        ([1, 2, 1, 2], "1"),
        (["1", "2"] * 2, 1),
        ([False, True] * 2, False),
        (["bad", "good", "Bad", "good"], "bad"),
        (["None", "Some"] * 2, "None"),
    ],
)
def test_evaluate_accepts_label_encodings(labels, positive):
    assert evaluate(labels, SCORES, positive=positive).auc == 0.75
    assert evaluate(pl.Series(labels), SCORES, positive=positive).auc == 0.75


def build_unaligned_scores():
    array = np.frombuffer(bytearray(33), np.float64, 4, offset=1)
    array[:] = SCORES
    return array


@pytest.mark.parametrize(
    "scores",
    [
        np.array([4, 9, 3, 9, 2, 9, 1, 9.0])[::2],
        np.array(SCORES, ">f8"),
        np.array(SCORES, "uint8"),
        np.array(SCORES, "longdouble"),
        np.array([2**60, 3, 2, 1]),
        np.array(SCORES)[:, None],
        np.frombuffer(np.array(SCORES).tobytes()),
        build_unaligned_scores(),
        np.ma.array(SCORES),
        [Decimal(score) for score in SCORES],
        pl.Series(SCORES).cast(pl.Decimal(10, 2)),
        pl.Series(SCORES).cast(pl.Float16),
        pl.Series(SCORES).cast(pl.Int128),
        pa.chunked_array([[9.0, 4.0], [3.0, 2.0, 1.0]])[1:],
        pa.array(SCORES).dictionary_encode(),
        pd.Series(SCORES, dtype="Float32"),
        pd.Series(SCORES, dtype="category"),
        pd.Series(SCORES, dtype="double[pyarrow]"),
    ],
)
def test_evaluate_accepts_array_types_without_modifying_them(scores):
    original_text = str(scores)
    assert evaluate(LABELS, scores).table()["tp"].to_list() == [0, 1, 1, 2, 2]
    assert str(scores) == original_text


def test_single_column_matrix_keeps_mask_and_index():
    with pytest.raises(InputError, match="missing"):
        evaluate(LABELS, np.ma.array(SCORES, mask=[0, 1, 0, 0])[:, None])
    with pytest.raises(InputError, match="indexes differ"):
        evaluate(pd.DataFrame({"label": LABELS}), pd.Series(SCORES).sort_values())


# Missing values


def test_missing_values_are_dropped_and_counted():
    evaluation = evaluate(
        [*LABELS, None, 1, 0], [*SCORES, 1, math.nan, 1], weight=[1] * 6 + [None], missing="drop"
    )
    assert evaluation.n_dropped == 3
    assert (evaluation.n_pos, evaluation.n_neg) == (2, 2)
    assert evaluation.auc == 0.75


@pytest.mark.parametrize(
    "column",
    [
        np.ma.array([*LABELS, 1], mask=[0, 0, 0, 0, 1]),
        pd.Series([*LABELS, pd.NA], dtype="Int64"),
        pd.Series([*LABELS, pd.NA], dtype=object),
        pd.Series([True, False, True, False, None], dtype="boolean"),
        pd.Series(["1", "0", "1", "0", None], dtype="category"),
        pl.Series([*LABELS, math.nan], dtype=pl.Float32),
        pl.Series([*LABELS, None], dtype=pl.Decimal(5, 1)),
        pa.array([*LABELS, None]),
    ],
)
def test_missing_value_is_recognized_in_labels_and_scores(column):
    assert evaluate(column, [*SCORES, 0], missing="drop").n_dropped == 1
    assert evaluate([*LABELS, 1], column, missing="drop").n_dropped == 1


# Errors


@pytest.mark.parametrize(
    ("labels", "scores", "options", "message"),
    [
        (LABELS, [1, math.nan, 2, None], {}, "'y_score' is missing.* 2 rows, first at row 2.*drop"),
        ([1, 0, None, 0], SCORES, {}, "'y_true' is missing.* 1 row, first at row 3"),
        (LABELS, SCORES, {"weight": [1, 1, -1, 1]}, "'weight' holds a negative"),
        (LABELS, SCORES, {"weight": [1, INF, 1, 1]}, "infinite"),
        (LABELS, SCORES, {"weight": [0, 1, 0, 1]}, "no positive rows"),
        ([1, 1, 1, 1], SCORES, {}, "no negative rows"),
        (["a", "b", "a", "b"], SCORES, {}, "'a' .2 rows., 'b' .*positive="),
        ([1, 2, 1, 2], SCORES, {}, "positive="),
        ([0, -1, 0, -1], SCORES, {}, "positive="),
        (["yes", "0", "yes", "0"], SCORES, {}, "positive="),
        ([1, 0, 2, 0], SCORES, {"positive": 1}, "two classes.*2 .1 row"),
        (LABELS, SCORES, {"positive": "fraud"}, "No row .* 'fraud'"),
        (range(50), range(50), {}, "two classes.* and more"),
        (LABELS, [*SCORES, 5], {}, "y_true has 4, y_score has 5"),
        (None, SCORES, {}, "y_true must hold one value for each row"),
        ([], [], {}, "no rows"),
        (LABELS, [None] * 4, {"missing": "drop"}, "No rows are left: 4"),
        (LABELS, np.array([2**53 + 1, 1, 2, 3]), {}, "cannot hold exactly"),
        (LABELS, np.array([2**63 - 1, 1, 2, 3]), {}, "cannot hold exactly"),
        (LABELS, [2**70 + 1, 1, 2, 3], {}, "cannot hold exactly"),
        (LABELS, [2**53 + 1, 0.5, 2, 3], {}, "cannot hold exactly"),
        (LABELS, pl.Series([2**53 + 1, 1, None, 3]), {"missing": "drop"}, "cannot hold exactly"),
        (LABELS, ["1", "2", "high", "3"], {}, "not a number .* row 3: 'high'"),
        (LABELS, np.arange(4).astype("M8[D]"), {}, "must hold numbers"),
        (LABELS, np.ones((4, 2)), {}, "predict_proba"),
        (pd.Series(LABELS), pd.Series(SCORES, index=[3, 2, 1, 0]), {}, "indexes differ"),
        ("label", "score", {}, "data="),
        (LABELS, SCORES, {"data": TUNING}, "column name"),
        (LABELS, SCORES, {"prior": 35}, "For 35%, give 0.35"),
        (LABELS, SCORES, {"prior": 0}, "strictly between"),
        (LABELS, SCORES, {"prior": math.nan}, "strictly between"),
        (LABELS, SCORES, {"prior": 0.1, "negative_rate": 0.1}, "not both"),
        (LABELS, SCORES, {"negative_rate": 0.1, "weight": SCORES}, "correct twice"),
        (LABELS, SCORES, {"negative_rate": [1, 0, 1, 1]}, "above 0 and at most 1"),
        (LABELS, SCORES, {"cost_fn": 0}, "above 0"),
        (LABELS, SCORES, {"direction": "up"}, "'higher', 'lower'"),
        (LABELS, SCORES, {"memory": "lots"}, "4GB"),
    ],
)
def test_invalid_input_error_names_cause(labels, scores, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(labels, scores, **options)


def test_unknown_name_error_suggests_closest_match():
    with pytest.raises(InputError, match="Did you mean 'precision'"):
        evaluate(LABELS, SCORES).best("precison")
    with pytest.raises(InputError, match=r"Did you mean 'score'.*'label', 'score'"):
        evaluate("label", "scroe", data=TUNING)
    with pytest.raises(TypeError, match="piror"):
        evaluate(LABELS, SCORES, piror=0.1)


@pytest.mark.parametrize(
    "call_method",
    [
        lambda evaluation: evaluation.bootstrap(5, seed=-1),
        lambda evaluation: evaluation.best("tpr", at_least=0.3),
        lambda evaluation: evaluation.best(["tpr"]),
        lambda evaluation: evaluation.table(3),
        lambda evaluation: evaluation.at("high"),
        lambda evaluation: evaluation.to_dict(thresholds=0.5),
        lambda evaluation: evaluation.estimate_prior(SCORES, missing="keep"),
        lambda evaluation: evaluation.partial_auc(0),
        lambda evaluation: evaluation.gains(2.5),
        lambda evaluation: evaluation.bands(cuts=[math.nan]),
    ],
)
def test_evaluation_methods_reject_invalid_arguments(call_method):
    evaluation = evaluate(LABELS, SCORES)
    with pytest.raises(InputError):
        call_method(evaluation)


# Results


def test_results_support_pickle_and_repr_without_printing(capfd):
    evaluation = evaluate("label", "score", data=TUNING, prior=0.35)
    optimum = evaluation.best()
    assert pickle.loads(pickle.dumps(evaluation)).table().equals(evaluation.table())
    assert pickle.loads(pickle.dumps(optimum)) == evaluation.best()
    assert repr(optimum).startswith("Point(threshold=0.557, tp=34, fp=9, fn=16, tn=41")
    assert "score &gt;= 0.557" in evaluation._repr_html_()
    assert capfd.readouterr() == ("", "")


def test_package_defines_all_exported_names():
    assert all(hasattr(isoroc, name) for name in isoroc.__all__)


def test_repr_html_escapes_names_and_omits_cli_flags():
    columns = {"label": [0, 1] * 9, "<b>": [1, 2] * 9}
    evaluation = evaluate("label", "<b>", data=columns)
    comparison = isoroc.compare("label", "<b>", "<b>", data=columns)
    rule = evaluation.rule("youden", at_least={"tpr": 0.1})
    for result in (evaluation, comparison, rule):
        html = result._repr_html_()
        assert "<table>" in html
        assert "&lt;b&gt;" in html
        assert "--" not in html + repr(result)
