import pytest

from isoroc import InputError
from source_support import (
    SAMPLE_AUC,
    assert_matches_sample,
    evaluate_source,
    format_sample_text,
    write_content,
)
from support import run_cli, run_cli_json


def test_find_header_does_not_mistake_decimal_comma_for_row_name(tmp_path):
    path = write_content(tmp_path, "id,label,score\n1,1,0,5\n2,0,0,3\n3,1,0,1\n")
    with pytest.raises(InputError, match="has 4 fields"):
        evaluate_source(path)


@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
def test_find_header_numbers_columns_of_headerless_file(tmp_path, separator):
    path = write_content(tmp_path, format_sample_text("{score}" + separator + "{label}\n"))
    assert_matches_sample(path, label="column_2", score="column_1", header=False, decimal=".")


@pytest.mark.slow
def test_command_suggests_and_accepts_no_header_flag(tmp_path):
    path = write_content(tmp_path, format_sample_text("{score},{label}\n"))
    assert "--no-header" in run_cli("evaluate", path, status=2).stderr
    result = run_cli_json("evaluate", path, "--no-header", "--label=column_2", "--score=column_1")
    assert result["auc"] == SAMPLE_AUC
