"""Real Spark in local mode, bound to loopback, against the result of the local executor."""

import os
import re
import shutil
import sys
from importlib.util import find_spec

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
lazy from pyspark import TaskContext
lazy from pyspark.errors import AnalysisException
lazy from pyspark.ml.linalg import Vectors
lazy from pyspark.sql import SparkSession

import isoroc
from isoroc.kernels.batch import WEIGHT, Batch, as_readonly
from isoroc.kernels.keys import encode_score
from isoroc.kernels.partition.partitioner import Partitioner
from support import (
    FRAUD,
    ROOT,
    WEEKS,
    approx_value,
    assert_running_sums,
    generate_binormal,
    skip_unless,
)
lazy from isoroc.spark.shards import SparkShardSet
lazy from isoroc.spark.transport import MessageEncoder

pytestmark = [
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::Warning:pyspark"),
    pytest.mark.extended,
    pytest.mark.slow,
]


@pytest.fixture(scope="module")
def spark():
    has_spark = find_spec("pyspark") and shutil.which("java")
    skip_unless(has_spark, "needs the extra isoroc[spark], and Java 17")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "3",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setattr("isoroc.spark.shards.RUN_ROWS", 2048)
        builder = SparkSession.builder.master("local[2,3]")  # Each task gets three attempts.
        session = builder.config(map=settings).getOrCreate()
        session.sparkContext.setLogLevel("OFF")
        yield session
        session.stop()


@pytest.fixture
def tied_rows():
    """Half of the scores tie, and one is NaN."""
    labels, scores = generate_binormal(10_000)
    random = np.random.default_rng(1)
    scores[random.random(len(scores)) < 0.5] = 0.25
    scores[:3] = [np.inf, -np.inf, np.nan]
    weights = random.integers(4, size=len(scores)) / 2
    return pl.DataFrame({"label": np.where(labels, "yes", "no"), "my.score": scores, "w": weights})


def assert_same_evaluation(actual, expected):
    for name in ("n_pos", "n_neg", "n_dropped", "auc", "average_precision", "ks"):
        assert getattr(actual, name) == approx_value(getattr(expected, name))
    assert actual.auc_interval() == pytest.approx(expected.auc_interval())
    assert actual.average_precision_interval() == pytest.approx(
        expected.average_precision_interval()
    )
    assert actual.hull().equals(expected.hull())


@pytest.mark.parametrize("options", [{}, {"weight": "w", "direction": "lower"}])
def test_evaluate_handles_empty_partitions_and_large_tie(spark, tied_rows, options):
    frame = spark.createDataFrame(tied_rows.to_arrow()).repartition(6, "label")
    options = options | {"prior": 0.2, "missing": "drop"}
    actual = isoroc.spark.evaluate("label", "my.score", data=frame, **options)
    expected = isoroc.evaluate("label", "my.score", data=tied_rows, **options)
    assert len(actual._curve.shards.splitters) > 1
    assert_same_evaluation(actual, expected)
    for rows in ("all", "corners"):
        assert pl.DataFrame(actual.table(rows=rows).toArrow()).equals(expected.table(rows=rows))
    for find_point in (lambda ev: ev.at(0.25), lambda ev: ev.best("tpr", at_most={"flagged": 0.1})):
        expected_point = find_point(expected).to_dict()
        assert find_point(actual).to_dict() == pytest.approx(expected_point, nan_ok=True)
    assert_frame_equal(actual.with_prior(0.01).bands(3), expected.with_prior(0.01).bands(3))


def test_shard_set_carries_payloads_to_sweep(spark):
    labels, scores = generate_binormal(3000)
    payloads = {
        WEIGHT: as_readonly(1.0 + np.arange(3000) % 4),
        "cost": as_readonly(np.arange(3000.0)),
    }
    batch = Batch(
        as_readonly(scores.round(2)),
        as_readonly(labels),
        payloads=payloads,
        class_specific={"cost": 1},
    )
    runs = [
        Partitioner(-1.0).partition([batch.take(slice(start, start + 1000))], 1)
        for start in (0, 1000, 2000)
    ]
    encoder = MessageEncoder.from_frame(spark.range(1))
    messages = spark.createDataFrame(
        pa.Table.from_batches([encoder.encode(0, run) for run in runs])
    )
    splitters = encode_score(np.array([1.0, 0.0]), -1.0)
    assert_running_sums(SparkShardSet(messages, splitters), batch)


@pytest.mark.parametrize(
    "options",
    [{"negative_rate": "rate"}, {"prior": 0.1, "group_prior": "implied", "where": "s > 0"}],
)
def test_rule_and_summary_match_local_under_sampling(spark, options):
    labels, scores = generate_binormal(8000)
    rates = np.where(scores > 1, 1, 0.1)
    rows = pl.DataFrame({"y": labels, "s": scores, "rate": rates, "g": np.arange(8000) % 3})
    frame = spark.createDataFrame(rows.to_arrow())
    actual = isoroc.spark.evaluate("y", "s", data=frame, **options).rule(
        "tpr", at_most={"fpr": 0.05}
    )
    expected = isoroc.evaluate("y", "s", data=rows, **options).rule("tpr", at_most={"fpr": 0.05})
    assert actual.point.to_dict() == pytest.approx(expected.point.to_dict())

    options = options | {"threshold": 1.5, "metrics": ["precision_low", "fpr_high"]}
    options |= {"by": "g", "overall": True}
    assert_frame_equal(
        isoroc.spark.summarize("y", "s", data=frame, **options),
        isoroc.summarize("y", "s", data=rows, **options),
    )


def test_evaluate_counts_retried_task_once(spark, tied_rows, tmp_path):
    get_task_context = TaskContext.get

    def fail_first_attempt(batches):
        yield from batches
        if get_task_context().attemptNumber() == 0:
            (tmp_path / str(os.getpid())).touch()
            raise RuntimeError("lost")

    frame = spark.createDataFrame(tied_rows.to_arrow()).toDF("label", "s", "w").repartition(2)
    unreliable_frame = frame.mapInArrow(fail_first_attempt, frame.schema)
    actual = isoroc.spark.evaluate("label", "s", data=unreliable_frame, missing="drop")
    assert list(tmp_path.iterdir())
    assert_same_evaluation(
        actual, isoroc.evaluate("label", "my.score", data=tied_rows, missing="drop")
    )


def test_evaluate_validates_rows_as_local_executor_does(spark, tied_rows):
    frame = spark.createDataFrame(tied_rows.to_arrow())
    with pytest.raises(isoroc.InputError, match=r"'my.score' is missing .* 1 row"):
        isoroc.spark.evaluate("label", "my.score", data=frame)
    with pytest.raises(isoroc.InputError, match="two classes"):
        isoroc.spark.evaluate("w", "w", data=frame.repartition(4, "w"))
    with pytest.raises(isoroc.InputError, match=r"isoroc\.spark\.evaluate"):
        isoroc.evaluate("label", "my.score", data=frame)
    with pytest.raises(isoroc.InputError, match="must be a Spark DataFrame"):
        isoroc.spark.summarize("label", "my.score", data=tied_rows)


@pytest.mark.parametrize("day", [pl.col("day"), pl.col("day").dt.strftime("%d/%m/%Y")])
def test_summarize_matches_local_by_segment_and_window(spark, day):
    weeks = pl.read_csv(WEEKS, try_parse_dates=True).with_columns(day)
    options = {"by": "country", "time": "day", "every": "1w", "until": "2026-02-10", "threshold": 2}
    options |= {"prior": 0.05, "group_prior": "implied", "overall": True}
    frame = spark.createDataFrame(weeks.to_arrow())
    actual = isoroc.spark.summarize("label", "score", data=frame, **options)
    expected = isoroc.summarize("label", "score", data=weeks, **options)
    assert_frame_equal(actual, expected, rel_tol=1e-12)


@pytest.mark.parametrize("has_labels", [False, True])
def test_summarize_matches_local_with_reference_label_join_and_alarms(spark, has_labels):
    weeks = pl.read_csv(WEEKS, try_parse_dates=True).with_columns(id=pl.int_range(pl.len()))
    is_current = pl.col("day") >= pl.date(2026, 1, 19)
    current = weeks.filter(is_current, pl.col("country") != "DE", pl.col("day").dt.day() != 30)
    tables = {
        "data": current.drop("label"),
        "reference": weeks.filter(~is_current, pl.col("country") != "FR"),
    }
    options = {"by": "country", "time": "day", "every": "1d", "threshold": 2, "overall": True}
    options |= {"alarm": ["psi>0.01", "flagged_change<0"], "negative_rate": 0.1, "missing": "drop"}
    if has_labels:
        options["on"] = "id"
        tables["labels"] = current[50:].select("label", id=pl.format("{}.0", "id"))
    else:
        options["labels"] = False
    frames = {name: spark.createDataFrame(table.to_arrow()) for name, table in tables.items()}
    expected = isoroc.summarize("label", "score", **tables, **options)
    assert {"no_rows", "no_reference", "ok"} <= set(expected["status"])
    for sources in (frames, frames | {"reference": tables["reference"]}):
        assert_frame_equal(isoroc.spark.summarize("label", "score", **sources, **options), expected)
    if has_labels:
        frames["labels"] = frames["labels"].union(frames["labels"].limit(1))
        with pytest.raises(isoroc.InputError, match="more than once"):
            isoroc.spark.summarize("label", "score", **frames, **options)


def test_evaluate_does_not_reuse_cache_of_changed_files(spark, tmp_path):
    evaluations = []  # While an evaluation lives, so does its cache.
    for signal in (3, 0):
        labels, scores = generate_binormal(3000, signal=signal)
        pl.DataFrame({"y": labels, "s": scores}).write_parquet(tmp_path / "rows.parquet")
        evaluations.append(isoroc.spark.evaluate("y", "s", data=spark.read.parquet(str(tmp_path))))
        assert evaluations[-1].auc == approx_value(isoroc.evaluate(labels, scores).auc)


def test_executor_follows_session_settings_and_works_without_cache(spark, monkeypatch):
    def refuse_persist(*_):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE")

    weeks = pl.read_csv(WEEKS, try_parse_dates=True)
    weeks = weeks.with_columns(pl.col("day").cast(pl.Datetime("us", "UTC")))
    frame = spark.createDataFrame(weeks.to_arrow())
    where = "day < '2026-01-20 08:00:00'"
    monkeypatch.setattr(type(frame), "persist", refuse_persist)
    settings = {"execution.arrow.useLargeVarTypes": "true", "session.timeZone": "+09:00"}
    try:
        for name, value in settings.items():
            spark.conf.set(f"spark.sql.{name}", value)
        actual = isoroc.spark.evaluate("label", "score", data=frame, where=where)
        groups = isoroc.spark.summarize("label", "score", data=frame, where=where, by="country")
        assert actual.n_pos + actual.n_neg == frame.where(where).count()
        expected = isoroc.evaluate("label", "score", data=weeks, where="day < '2026-01-20'")
        assert_same_evaluation(actual, expected)
    finally:
        for name in settings:
            spark.conf.unset(f"spark.sql.{name}")
    assert groups["n_pos"].sum() == actual.n_pos


def test_ml_vectors_and_equivalent_keys_are_read_and_copied(spark, tmp_path):
    vectors = [Vectors.dense(0.1, 0.9), Vectors.sparse(2, {0: 1.0}), Vectors.sparse(2, {1: 0.5})]
    keys = ["Orl\u00e9ans", " Orle\u0301ans", "1", "1.0"]
    rows = list(zip([1, 0, 1] * 4, vectors * 4, keys * 3, strict=True))
    frame = spark.createDataFrame(rows, ["label", "probability", "key"])
    actual = isoroc.spark.summarize("label", "probability[1]", data=frame, by="key")
    assert actual.select("key", "n_pos", "auc").rows() == [("1", 4, 1), ("Orl\u00e9ans", 4, 1)]

    frame.write.parquet(str(tmp_path / "in"))
    isoroc.apply(tmp_path / "in", tmp_path / "out.parquet", score="probability[1]", threshold=0.5)
    copied_rows = spark.read.parquet(str(tmp_path / "out.parquet")).collect()
    expected_rows = [(label, vector, key, label == 1) for label, vector, key in rows]
    assert [tuple(row) for row in copied_rows] == expected_rows


def test_manual_example_matches_local_result(spark):
    page = (ROOT / "docs" / "scale.md").read_text("utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    namespace = {"spark_frame": spark.read.csv(str(WEEKS), header=True, inferSchema=True)}
    exec(code, namespace)
    expected = isoroc.evaluate("label", "score", data=WEEKS, negative_rate=0.1)
    assert namespace["best"].threshold == expected.best().threshold
    assert namespace["table"].count() == expected.table().height
    assert namespace["by_country"]["country"].to_list() == ["DE", "ES", "FR"]


@pytest.mark.parametrize("rank_by", ["score", "gain"])
def test_rule_with_row_costs_matches_local(spark, rank_by):
    rows = pl.read_csv(FRAUD).with_columns(g=pl.col("card") % 3)
    frame = spark.createDataFrame(rows.to_arrow()).repartition(3)
    options = {"negative_rate": 0.02, "cost_fn": "amount", "cost_flag": 3}
    options |= {"scale": "probability", "train_negative_rate": 0.02}
    actual = isoroc.spark.evaluate("label", "score", data=frame, rank_by=rank_by, **options)
    expected = isoroc.evaluate("label", "score", data=rows, rank_by=rank_by, **options)
    rule = actual.rule()
    assert rule == expected.rule()
    assert rule.point.to_dict() == pytest.approx(expected.rule().point.to_dict())
    assert frame.where(rule.sql().replace('"', "`")).count() == rule.point.tp + rule.point.fp
    if rank_by == "score":
        assert actual.calibration().to_dict() == pytest.approx(expected.calibration().to_dict())

    options |= {"by": "g", "rule": rule, "overall": True}
    assert_frame_equal(
        isoroc.spark.summarize("label", "score", data=frame, **options),
        isoroc.summarize("label", "score", data=rows, **options),
    )
