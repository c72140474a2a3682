"""Data builders and shortcuts that the tests of `summarize` share."""

from datetime import date

import numpy as np
import polars as pl

import isoroc
from support import generate_binormal

DAILY = {"time": "day", "every": "1d"}
ROWS_PER_DAY = 40


def summarize(data, label="label", **options):
    """Summarize the column `score` of `data`."""
    return isoroc.summarize(label, "score", data=data, **options)


def build_score_frame(scores, **columns):
    return pl.DataFrame({"score": scores, **columns})


def build_daily_rows(**days_by_shop):
    """Give each shop the same `ROWS_PER_DAY` rows on each of its days of January 2026."""
    labels, scores = generate_binormal(ROWS_PER_DAY, signal=4)
    rows = pl.DataFrame({"label": labels, "score": scores})
    keys = [(shop, date(2026, 1, day)) for shop, days in days_by_shop.items() for day in days]
    return pl.DataFrame(keys, ["shop", "day"], orient="row").join(rows, how="cross")


def generate_sample(row_count, seed, prior=0.02, negative_rate=1.0, group_count=1):
    """Generate `row_count` binormal rows, and keep the negatives at `negative_rate`."""
    labels, scores = generate_binormal(row_count, prior, seed)
    is_kept = labels | (np.random.default_rng(seed + 99).random(row_count) < negative_rate)
    groups = np.arange(row_count) % group_count
    return build_score_frame(scores, label=labels, group=groups).filter(is_kept)


def count_failures(summary):
    """Return the number of checks that each row of `summary` fails."""
    return summary["failed"].list.len()


def count_rows_by_window(times, **options):
    """Return the number of `times` in each window that is not empty. Windows default to a day."""
    frame = pl.DataFrame({"label": 1, "score": 1, "time": times})
    summary = summarize(frame.lazy(), time="time", **{"every": "1d"} | options)
    return dict(summary.filter(pl.col("status") != "no_rows").select("time", "n_pos").rows())
