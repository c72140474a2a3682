"""Groups."""

from functools import partial

import numpy as np
import polars as pl
import polars_ds
import pytest

from baselines import compute_mean_auc_by_ranks
from inputs import ROW_COUNT, build_frame
from results import Target


def generate_keys(key_count):
    return pl.Series(np.random.default_rng(1).integers(key_count, size=ROW_COUNT))


# By name, the target ratio and a function that generates the keys.
GROUPINGS = {
    "20 groups": (4, lambda: generate_keys(20)),
    "10,000 groups": (5, lambda: generate_keys(10_000)),
    "1,000,000 groups": (3.5, lambda: generate_keys(1_000_000)),
    "10,000 text keys": (None, lambda: "segment " + generate_keys(10_000).cast(str)),
    "one group of 90%, and 10,000 small ones": (
        None,
        lambda: generate_keys(100_000).clip(0, 10_000),
    ),
}


def compute_mean_auc(library, rows, **options):
    return library.summarize("label", "score", data=rows, **options)["auc"].mean()


def compute_mean_auc_with_polars_ds(rows):
    label = pl.col("label")
    groups = rows.group_by("key").agg(
        auc=polars_ds.query_roc_auc(label.cast(pl.UInt32), "score"),
        has_both_classes=label.any() & ~label.all(),
    )
    return groups.filter("has_both_classes")["auc"].mean()


@pytest.mark.parametrize("work", GROUPINGS)
def test_summarize_by_key(bench, work):
    ratio, generate = GROUPINGS[work]
    rows = build_frame(key=generate())
    baselines = {"Polars, rank": partial(compute_mean_auc_by_ranks, rows, "key")}
    if work in ("20 groups", "10,000 groups"):  # With more groups it is far slower than the ranks.
        baselines["polars-ds"] = partial(compute_mean_auc_with_polars_ds, rows)
    bench.run(work, partial(compute_mean_auc, rows=rows, by="key"), Target(ratio, baselines))


def test_summarize_by_key_and_window(bench):
    microseconds = generate_keys(180 * 86_400) * 10**6
    rows = build_frame(key=generate_keys(20), time=microseconds.cast(pl.Datetime))
    keys = ["key", pl.col("time").dt.truncate("1d")]
    bench.run(
        "20 groups by 180 days",
        partial(compute_mean_auc, rows=rows, by="key", time="time", every="1d"),
        Target(None, {"Polars, rank": partial(compute_mean_auc_by_ranks, rows, keys)}),
    )
