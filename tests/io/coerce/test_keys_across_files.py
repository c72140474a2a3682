"""A group key is the same in every file, whatever its type and format there."""

from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from source_support import build_sample_table, count_group_rows

VALUES_BY_CANONICAL_KEY = {
    "1": [1, 1.0, "1", " 1 ", "1.0", Decimal("1.00"), np.float32(1)],
    "01": ["01"],
    "0.1": [0.1, np.float32(0.1), Decimal("0.10"), "0.1"],
    "1.10": ["1.10"],
    "Orl\u00e9ans": ["Orl\u00e9ans", "Orle\u0301ans "],
    "orl\u00e9ans": ["orl\u00e9ans"],
    "2026-01-05": [date(2026, 1, 5), datetime(2026, 1, 5), "2026-01-05T00:00:00"],
    "-9223372036854775808": [-(2**63), "-9223372036854775808"],
    "2026-01-05 10:00:00.5+00:00": [
        datetime(2026, 1, 5, 10, 0, 0, 500_000, UTC),
        "2026-01-05T10:00:00.500Z",
    ],
    "true": [True, "True", "TRUE"],
    "0.00001": [1e-5, "1e-05"],
    "None": [None, "", float("nan")],
}
key_value_pairs = st.sampled_from(
    [(key, value) for key, values in VALUES_BY_CANONICAL_KEY.items() for value in values]
)


@settings(max_examples=max(50, settings.default.max_examples - 100))
@given(st.lists(key_value_pairs, min_size=1, max_size=6))
def test_equal_keys_form_one_group_in_any_file_order(tmp_path_factory, pairs):
    directory = tmp_path_factory.mktemp("keys")
    expected = Counter()
    # The key "01" is not a canonical number, so the key column always has the string type.
    for file_index, (key, value) in enumerate([*pairs, ("01", "01")]):
        parquet.write_table(build_sample_table(k=[value] * 4), directory / f"{file_index}.parquet")
        expected[key] += 4

    paths = sorted(directory.iterdir())
    for ordered_paths in (paths, paths[::-1]):
        actual = {str(key): count for key, count in count_group_rows(ordered_paths).items()}
        assert actual == expected


def test_integer_keys_sort_numerically_across_formats(tmp_path):
    (tmp_path / "a.csv").write_text("label,score,k\n1,1,10.0\n0,1,9\n")
    parquet.write_table(build_sample_table(k=[10] * 4), tmp_path / "b.parquet")
    assert list(count_group_rows(tmp_path).items()) == [(9, 1), (10, 5)]


def test_key_with_decimal_comma_matches_float_key(tmp_path):
    (tmp_path / "a.csv").write_text("label;score;k\n1;1;1,5\n")
    parquet.write_table(build_sample_table(k=[1.5] * 4), tmp_path / "b.parquet")
    assert count_group_rows(tmp_path) == {"1.5": 5}
