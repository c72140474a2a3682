"""The rows and the helper that the tests of `where` share."""

from datetime import datetime, timedelta

import polars as pl

import isoroc

NOON = datetime(2026, 1, 13, 12)
ROWS = pl.DataFrame(
    {
        "a": [5, 10, None],
        "c": [7.5, 9.5, 1.0],
        "zip": ["007", " 75 ", ""],
        "live": [True, False, None],
        "day": [NOON, NOON + timedelta(days=30), None],
    }
).with_columns(label=1, score=pl.row_index())


def select_rows(data, where, **options):
    """Return the sorted scores of the rows that `where` selects. Scores serve as row indices."""
    try:
        frame = isoroc.summarize("label", "score", data=data, where=where, by="score", **options)
    except isoroc.InputError as error:
        if "no rows" not in str(error):
            raise
        return []
    return sorted(map(int, frame["by_score"]))
