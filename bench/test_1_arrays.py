"""Arrays and frames."""

import sys
from functools import cache, partial
from importlib import import_module

import lightgbm
import numpy as np
import polars as pl
import polars_ds
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

import baselines
import isoroc
from inputs import PRIOR, ROW_COUNT, SHAPES, UNTUNED_SHAPES, build_frame, get_arrays
from isoroc.api.evaluate import build_evaluate_config
from isoroc.execution.evaluate import run_evaluation
from processes import run_process
from results import Target
from timing import Measurement

# A virtual machine reclaims idle memory during a baseline's round, so the next would not be warm.
INTERLEAVES_BASELINES = False


def compute_summary(library, *columns, **options):
    evaluation = library.evaluate(*columns, prior=PRIOR, **options)
    evaluation.best()
    return evaluation.auc


def compute_table(library, *columns, **options):
    evaluation = library.evaluate(*columns, prior=PRIOR, **options)
    evaluation.table()
    evaluation.best()
    return evaluation.auc


def build_polars_table_baselines(rows):
    jobs = {
        "Polars, sort": partial(baselines.compute_table_by_sort, rows),
        "Polars, merge": partial(baselines.compute_table_by_merge, rows),
    }
    if rows["score"].n_unique() < rows.height / 2:
        jobs["Polars, group_by"] = partial(baselines.compute_table_by_grouping, rows)
    return jobs


def build_polars_ds_frame(labels, scores):
    return pl.DataFrame({"label": labels.astype("uint32"), "score": scores})


def compute_polars_ds_table(rows):
    return rows.select(polars_ds.query_tpr_fpr("label", "score"))


def build_sort_target(min_speedup, scores):
    return Target(min_speedup, {"one `np.sort`": partial(np.sort, scores)})


def build_library_auc_baselines(ranking_libraries, labels, scores):
    rows = build_polars_ds_frame(labels, scores)
    return {
        "rapidstats": ranking_libraries.measure("run_rapidstats_auc", labels, scores),
        "scors": ranking_libraries.measure("run_scors_auc", labels, scores),
        "polars-ds": lambda: rows.select(polars_ds.query_roc_auc("label", "score")).item(),
        "scikit-learn": partial(roc_auc_score, labels, scores),
    }


def test_table(bench, ranking_libraries):
    labels, scores = get_arrays()
    libraries = {
        "rapidstats": ranking_libraries.measure("run_rapidstats_table", labels, scores),
        "polars-ds": partial(compute_polars_ds_table, build_polars_ds_frame(labels, scores)),
        "scikit-learn": partial(roc_curve, labels, scores, drop_intermediate=False),
    }
    bench.run(
        "table",
        lambda library: compute_table(library, labels, scores),
        Target(15, libraries),
        Target(5, build_polars_table_baselines(build_frame())),
    )


def test_table_matches_library_curves(ranking_libraries):
    labels, scores = get_arrays(row_count=100_000)
    actual = np.sort(isoroc.evaluate(labels, scores).table()["tpr"][1:])
    _, scikit_learn_tpr, _ = roc_curve(labels, scores, drop_intermediate=False)
    polars_ds_table = compute_polars_ds_table(build_polars_ds_frame(labels, scores))
    for expected in (
        ranking_libraries.measure("list_rapidstats_tpr", labels, scores).answer,
        polars_ds_table.to_series().struct.field("tpr"),
        scikit_learn_tpr,
    ):
        np.testing.assert_allclose(actual, np.sort(expected)[-len(actual) :])


def test_summary(bench, ranking_libraries):
    labels, scores = get_arrays()
    bench.run(
        "summary",
        lambda library: compute_summary(library, labels, scores),
        Target(22, build_library_auc_baselines(ranking_libraries, labels, scores)),
        Target(
            3, {"NumPy, the AUC alone": partial(baselines.compute_auc_with_numpy, labels, scores)}
        ),
        build_sort_target(2.2, scores),
    )


@pytest.mark.parametrize(
    ("shape", "min_speedup"), [("0.1% positives", 3), ("float32", 1.3), ("50% positives", None)]
)
def test_summary_by_shape(bench, shape, min_speedup):
    labels, scores = get_arrays(shape)
    bench.run(
        f"summary, {shape}",
        lambda library: compute_summary(library, labels, scores),
        build_sort_target(min_speedup, scores),
    )


def evaluate_with_intervals(library, labels, scores):
    """Sweep as the command line does, which has no public equivalent."""
    if library is isoroc:
        config = build_evaluate_config(labels, scores, prior=PRIOR)
        return isoroc.Evaluation(*run_evaluation(config, with_intervals=True))
    # These are the internal names of the release that `released.py` loads.
    job = import_module(f"{library.__name__}.api.job").Job(labels, [scores], {"prior": PRIOR})
    return import_module(f"{library.__name__}.api.evaluate").evaluated(job, with_limits=True)


def test_summary_with_decision(bench, ranking_libraries):
    labels, scores = get_arrays()
    bench.run(
        "summary with intervals and rule, as the command line makes it",
        lambda library: evaluate_with_intervals(library, labels, scores).to_dict()["auc"],
        Target(22, build_library_auc_baselines(ranking_libraries, labels, scores)),
        build_sort_target(2.2, scores),
    )


@pytest.mark.parametrize("frame_library", ["Polars", "pandas", "Arrow"])
def test_table_from_frame(bench, frame_library):
    rows = build_frame().cast({"label": pl.Int64})
    data = {"Polars": rows.clone, "pandas": rows.to_pandas, "Arrow": rows.to_arrow}[frame_library]()
    bench.run(
        f"table, from {frame_library} with int64 labels",
        lambda library: compute_table(library, "label", "score", data=data),
        Target(4, {"Polars, merge": partial(baselines.compute_table_by_merge, build_frame())}),
    )


@pytest.mark.parametrize("shape", [*list(SHAPES)[1:], *UNTUNED_SHAPES])
def test_table_by_shape(bench, shape):
    labels, scores = get_arrays(shape)
    is_easy_for_polars = shape in ("sorted by score", "5 decimals", "90% positives, rising order")
    bench.run(
        f"table, {shape} (untuned)" if shape in UNTUNED_SHAPES else f"table, {shape}",
        lambda library: compute_table(library, labels, scores),
        Target(2.5 if is_easy_for_polars else 4, build_polars_table_baselines(build_frame(shape))),
    )


def test_table_with_weights(bench, ranking_libraries):
    labels, scores = get_arrays()
    weights = np.random.default_rng(1).lognormal(size=ROW_COUNT)
    libraries = {
        "rapidstats": ranking_libraries.measure("run_rapidstats_table", labels, scores, weights),
        "scikit-learn": partial(
            roc_curve, labels, scores, sample_weight=weights, drop_intermediate=False
        ),
    }
    auc_alone = ranking_libraries.measure("run_rapidstats_auc", labels, scores, weights)
    bench.run(
        "table, with weights",
        lambda library: compute_table(library, labels, scores, weight=weights),
        Target(
            3,
            {
                "Polars, sort": partial(
                    baselines.compute_weighted_table, build_frame(weight=weights)
                )
            },
        ),
        Target(5, libraries),
        Target(None, {"rapidstats, the AUC alone": auc_alone}),
    )


# Polars reads its thread count once, so this needs a process of its own.
MEASURE_POLARS_TABLE = """
import sys, baselines, inputs, timing
rows = inputs.build_frame()
(measurement,) = timing.measure_jobs(lambda: getattr(baselines, sys.argv[1])(rows))
print(*measurement)
"""


def measure_on_one_thread(function):
    output = run_process(
        sys.executable, "-c", MEASURE_POLARS_TABLE, function.__name__, POLARS_MAX_THREADS="1"
    )
    return Measurement(*map(float, output.split()))


def test_table_on_one_thread(bench):
    labels, scores = get_arrays()
    measurements = {
        "Polars, sort": measure_on_one_thread(baselines.compute_table_by_sort),
        "Polars, merge": measure_on_one_thread(baselines.compute_table_by_merge),
    }
    bench.run(
        "table, one thread each",
        lambda library: compute_table(library, labels, scores, threads=1),
        Target(4, measurements),
    )


@pytest.mark.parametrize(
    ("row_count", "min_speedup"), [(1000, 1.5), (10_000, 3), (100_000, 5), (1_000_000, None)]
)
def test_scorer(bench, ranking_libraries, row_count, min_speedup):
    labels, scores = get_arrays(row_count=row_count)
    get_scorer = cache(lambda library: library.scorer("auc"))
    dataset = lightgbm.Dataset(scores[:, None], labels, init_score=scores)
    booster = lightgbm.Booster({"objective": "binary", "metric": "auc", "verbose": -1}, dataset)

    def compute_lightgbm_auc():
        ((_, _, auc, *_),) = booster.eval_train()
        return float(auc)

    bench.run(
        f'`scorer("auc")`, {row_count:,} rows',
        lambda library: get_scorer(library)(labels, scores),
        Target(min_speedup, {"scors": ranking_libraries.measure("run_scors_auc", labels, scores)}),
        Target(None, {"LightGBM's metric": compute_lightgbm_auc}),
        Target(None, {"NumPy": partial(baselines.compute_auc_with_numpy, labels, scores)}),
    )


def test_summary_of_few_rows(bench):
    labels, scores = get_arrays(row_count=1000)
    bench.run(
        "summary, 1,000 rows",
        lambda library: compute_summary(library, labels, scores),
        Target(None, {"scikit-learn": partial(roc_auc_score, labels, scores)}),
    )
