"""Monitoring."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import isoroc
import released
from baselines import compute_mean_psi
from environments import create_drift_environment
from inputs import ROW_COUNT, generate_arrays
from processes import profile_command
from results import MAX_SLOWDOWN, Target
from timing import measure_jobs


def generate_period(seed, row_count=ROW_COUNT):
    labels, scores = generate_arrays(row_count=row_count, seed=seed)
    keys = np.random.default_rng(seed + 9).integers(10_000, size=row_count)
    return pl.DataFrame({"label": labels, "score": scores, "key": keys})


def compute_drift(library, current, reference, labels=False, **options):
    summary = library.summarize(
        "label", "score", data=current, reference=reference, labels=labels, **options
    )
    return summary["psi"].mean()


@pytest.mark.parametrize(
    ("work", "ratio", "options"),
    [
        ("drift in 10,000 groups", 3, {}),
        (
            "the same with labels, a rule, each metric's change and an alarm",
            None,
            {"labels": True, "threshold": 0.5, "alarm": ["auc_change<0"]},
        ),
    ],
)
def test_drift_by_group(bench, work, ratio, options):
    current = generate_period(1)
    reference = generate_period(2)
    bench.run(
        work,
        lambda library: compute_drift(library, current, reference, by="key", **options),
        Target(ratio, {"Polars, join": partial(compute_mean_psi, current, reference)}),
    )


def test_drift_of_one_group(bench, tmp_path):
    environment = create_drift_environment(tmp_path)
    current = generate_period(1, 1_000_000).select("score")
    reference = generate_period(2, 1_000_000).select("score")
    scores = (current["score"].to_numpy(), reference["score"].to_numpy())
    bench.run(
        "drift, a million rows",
        lambda library: compute_drift(library, current, reference),
        Target(None, {"NannyML": environment.measure("run_nannyml", *scores)}),
        Target(None, {"Evidently": environment.measure("run_evidently", *scores)}),
    )


@pytest.mark.parametrize("id_type", ["integer", "text"])
def test_label_join(bench, id_type):
    """The join's time is that of the summary with it, minus that of the summary of joined rows."""
    ids = pl.Series(7 * np.random.default_rng(0).permutation(ROW_COUNT))
    rows = generate_period(1).with_columns(
        id=ids if id_type == "integer" else "tx-" + ids.cast(str)
    )
    labels = rows["id", "label"].sample(fraction=0.9, shuffle=True, seed=0)
    scores = rows.drop("label")
    join_with_polars = partial(scores.join, labels, on="id", how="left")

    def summarize(library, **sources):
        return library.summarize("label", "score", by="key", missing="drop", **sources)

    with_join, release_with_join, without_join, polars_join = measure_jobs(
        partial(summarize, isoroc, data=scores, labels=labels, on="id"),
        partial(summarize, released.get_library(), data=scores, labels=labels, on="id"),
        partial(summarize, isoroc, data=join_with_polars()),
        join_with_polars,
    )
    assert with_join.answer.equals(without_join.answer)
    bench.add_ratio(
        f"joining labels by {id_type} ids",
        with_join.seconds - without_join.seconds,
        1 / 1.3,
        {"Polars' join": polars_join},
        release_with_join.seconds - without_join.seconds,
    )
    assert with_join.seconds <= MAX_SLOWDOWN * release_with_join.seconds


def test_monitor_command_under_memory_limit(bench, data_directory):
    scores_path = data_directory / "scores.parquet"
    labels_path = data_directory / "labels.parquet"
    rows = generate_period(1, 4 * ROW_COUNT).with_columns(id=pl.format("tx-{}", pl.row_index()))
    rows.write_parquet(scores_path, row_group_size=1 << 18)
    rows["id", "label"].reverse().write_parquet(labels_path, row_group_size=1 << 18)
    del rows
    sources = (scores_path, "--labels", labels_path, "--on", "id", "--reference", scores_path)
    profile = profile_command(isoroc, "monitor", *sources, "--by", "key", "--memory", "1GB")
    work = "40 million rows with a label join and a reference, under `--memory 1GB`"
    bench.add_quantity(f"{work}: time", profile.seconds, "s")
    bench.add_quantity("the same: peak", profile.peak_megabytes, "MB", 1100)
