"""Removal of credentials from the source names that results display."""

import pytest

from isoroc.io.sources.locations import format_source_names


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("s3://key:se/cret@bucket/a.csv", "s3://bucket/a.csv"),
        ("s3://bucket/a?.csv", "s3://bucket/a?.csv"),
        ("az://box/a.csv?sig=secret", "az://box/a.csv"),
        (
            "abfss://box@account.dfs.core.windows.net/a",
            "abfss://box@account.dfs.core.windows.net/a",
        ),
    ],
)
def test_format_source_names_redacts_credentials(location, expected):
    assert format_source_names(location) == [expected]
