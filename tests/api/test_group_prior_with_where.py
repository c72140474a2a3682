"""The meaning of `prior` when `where` selects some of the rows."""

import polars as pl
import pytest

import isoroc
from support import WEEKS, approx_value

OPTIONS = {"prior": 0.05, "where": "country = 'ES'"}


@pytest.fixture(scope="module")
def weeks():
    return pl.read_csv(WEEKS)


def test_prior_with_where_requires_group_prior(weeks):
    with pytest.raises(isoroc.InputError, match="group_prior"):
        isoroc.evaluate("label", "score", data=weeks, **OPTIONS)


def test_group_prior_same_applies_prior_to_selected_rows(weeks):
    evaluation = isoroc.evaluate("label", "score", data=weeks, **OPTIONS, group_prior="same")
    assert evaluation.prior == 0.05


def test_group_prior_implied_applies_prior_to_all_rows(weeks, tmp_path):
    labels = weeks["label"]
    selected_labels = weeks.filter(country="ES")["label"]
    positive_fraction = selected_labels.sum() / labels.sum()
    negative_fraction = (1 - selected_labels).sum() / (1 - labels).sum()
    odds = 0.05 / 0.95 * positive_fraction / negative_fraction
    expected = approx_value(odds / (1 + odds))

    options = OPTIONS | {"group_prior": "implied"}
    partitioned_directory = tmp_path / "weeks"
    weeks.write_parquet(partitioned_directory, partition_by="country")
    for data in (weeks.to_arrow().to_reader(), partitioned_directory):
        assert isoroc.evaluate("label", "score", data=data, **options).prior == expected
    summary = isoroc.summarize("label", "score", data=weeks, by="country", **options)
    assert summary["prior"][0] == expected
