"""`apply` flags the rows that an evaluation counts."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings

import isoroc
from isoroc import InputError
from support import FIXTURES, TUNING, WEEKS, cases, run_cli


@settings(max_examples=60)
@given(cases())
def test_apply_flags_and_bands_match_evaluation(tmp_path_factory, case):
    labels, scores, options = case
    directory = tmp_path_factory.mktemp("apply")
    frame = pl.DataFrame({"label": labels, "s": scores})
    evaluation = isoroc.evaluate("label", "s", data=frame, **options | {"weight": None})
    rule = evaluation.to_dict(bands=3)
    point = evaluation.rule().point
    bands = evaluation.bands(3)
    expected_sizes = (bands["n_pos"] + bands["n_neg"]).to_list()

    frame.write_csv(directory / "in.csv")  # CSV loses the type float32, but the rule records it.
    for data in (frame, directory / "in.csv"):
        isoroc.apply(data, directory / "out.parquet", rule=rule, band=True)
        actual = pl.read_parquet(directory / "out.parquet")
        assert actual["flag"].sum() == point.tp + point.fp
        band_sizes = np.bincount(actual["band"], minlength=len(expected_sizes) + 1)
        assert band_sizes[1:].tolist() == expected_sizes


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_apply_loads_every_saved_rule_format(tmp_path, version):
    rule = FIXTURES / f"rule-format-{version}.json"
    output_path = tmp_path / "out.csv"
    result = run_cli(
        "apply", TUNING, "--rule", rule, "--band", "--probability", "--output", output_path
    )
    assert "43 of 100 rows" in result.stdout

    actual = pl.read_csv(output_path)
    assert actual.drop("flag", "band", "probability").equals(pl.read_csv(TUNING))
    expected = 1 / (1 + 0.65 / 0.35 * np.exp(-actual["score"].to_numpy()))
    np.testing.assert_allclose(actual["probability"], expected, rtol=1e-12)
    assert isoroc.summarize("label", "score", data=TUNING, rule=rule, metrics=["tp"])["tp"][0] == 34


def test_apply_rounds_threshold_for_float32_scores(tmp_path):
    frame = pl.DataFrame({"score": pl.Series([0.7, 0.6], dtype=pl.Float32)})
    output_path = tmp_path / "out.arrow"
    assert isoroc.apply(frame, output_path, threshold=0.7).flagged == 1
    assert isoroc.apply(frame, output_path, threshold=0.6, direction="lower").flagged == 1
    assert isoroc.apply(frame, output_path, threshold=math.nan).flagged == 0


def test_apply_rounds_threshold_for_each_file_separately(tmp_path):
    for dtype in (pl.Float32, pl.Float64):
        pl.DataFrame({"score": [0.7]}).cast(dtype).write_parquet(tmp_path / f"{dtype}.parquet")
    assert isoroc.apply(tmp_path / "*.parquet", tmp_path / "out.arrow", threshold=0.7).flagged == 2


def test_apply_never_assigns_flag_to_missing_score(tmp_path):
    input_path = tmp_path / "in.csv"
    input_path.write_text("score\n2\n\nNaN\n0\n")
    output_path = tmp_path / "out.parquet"
    with pytest.raises(InputError, match=r"missing .* 2 rows, first at row 2"):
        isoroc.apply(input_path, output_path, threshold=1)
    assert not output_path.exists()

    for missing, expected in (("keep", [True, None, None, False]), ("drop", [True, False])):
        assert isoroc.apply(input_path, output_path, threshold=1, missing=missing).missing == 2
        assert pl.read_parquet(output_path)["flag"].to_list() == expected


def test_apply_adds_ancestor_partitions_only_if_they_differ_between_files(tmp_path):
    input_paths = [tmp_path / "run=7" / f"k={key}" / "a.csv" for key in ("a%2Cb", "c")]
    for path in input_paths:
        path.parent.mkdir(parents=True)
        path.write_text("score\n1\n")
    output_path = tmp_path / "out.csv"

    isoroc.apply(input_paths[0], output_path, threshold=1)
    assert output_path.read_text() == "score,flag\n1,true\n"
    isoroc.apply(input_paths, output_path, threshold=1)
    assert output_path.read_text() == 'score,k,flag\n1,"a,b",true\n1,c,true\n'


def test_apply_writes_header_if_no_row_is_selected(tmp_path):
    isoroc.apply(WEEKS, tmp_path / "out.csv", threshold=1, where="country = 'XX'")
    assert (tmp_path / "out.csv").read_text() == "day,country,label,score,challenger,flag\n"


def test_apply_rejects_output_inside_input_directory(tmp_path):
    pl.DataFrame({"score": [1]}).write_parquet(tmp_path / "in.parquet")
    with pytest.raises(InputError, match="read twice"):
        isoroc.apply(tmp_path, tmp_path / "out.parquet", threshold=1)
