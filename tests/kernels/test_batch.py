"""Batches, their payloads, and weight totals."""

import numpy as np
import pytest

import isoroc
from isoroc.kernels.batch import (
    CLASSES,
    MAX_WEIGHT_COLUMN,
    NEGATIVE,
    NO_GROUP,
    NO_VALUES,
    OBSERVATION_COUNT_COLUMN,
    POSITIVE,
    ROW_COUNT_COLUMN,
    SQUARE_SUM_COLUMN,
    WEIGHT,
    WEIGHT_SQUARES,
    WEIGHT_SUM_COLUMN,
    WEIGHT_TOTALS_COLUMN_COUNT,
    Batch,
    accumulate_weight_totals,
    as_readonly,
)


@pytest.fixture
def batch():
    return Batch(
        score=as_readonly(np.array([0.1, 0.2, 0.3])),
        label=as_readonly(np.array([True, False, False])),
        payloads={WEIGHT: as_readonly(np.array([1.0, 2.0, 3.0]))},
        class_specific={WEIGHT_SQUARES: NEGATIVE},
        square_sources={WEIGHT_SQUARES: WEIGHT},
    )


def test_take_selects_readonly_rows_of_every_column(batch):
    actual = batch.take(np.array([2, 0]))
    assert actual.score.tolist() == [0.3, 0.1]
    assert actual.label.tolist() == [False, True]
    assert actual.payloads[WEIGHT].tolist() == [3.0, 1.0]
    assert actual.group is NO_GROUP
    assert not actual.score.flags.writeable


def test_class_specific_payload_is_absent_from_other_class(batch):
    assert batch.get_square_sources(NEGATIVE) == {WEIGHT_SQUARES: WEIGHT}
    assert batch.get_square_sources(POSITIVE) == {}
    assert batch.list_materialized_payloads(NEGATIVE) == [WEIGHT]


def test_materialize_squares_moves_squares_to_payloads(batch):
    actual = batch.materialize_squares()
    assert actual.payloads[WEIGHT_SQUARES].tolist() == [1.0, 4.0, 9.0]
    assert actual.square_sources == {}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[], []]),
        ({"negative_rate": [1, 0.5]}, [[WEIGHT, WEIGHT_SQUARES], []]),
        ({"weight": [1, 2], "weight_kind": "frequency"}, [[WEIGHT], [WEIGHT]]),
    ],
)
def test_class_carries_only_required_payloads(options, expected):
    def list_payload_names(_, shard):
        return [list(columns.payloads) for columns in shard.rows.classes]

    shards = isoroc.evaluate([1, 0], [2, 1], **options)._curve.shards
    assert shards.map(list_payload_names)[0] == expected


@pytest.mark.parametrize("has_observations", [False, True])
@pytest.mark.parametrize("group_count", [1, 3])
def test_weight_totals_match_numpy(group_count, has_observations):
    row_count = 200
    random = np.random.default_rng(0)
    labels = as_readonly(random.random(row_count) < 0.4)
    groups = as_readonly(random.integers(group_count, size=row_count, dtype=np.uint32))
    unit_weights = random.choice([0.25, 1.0, 3.5], row_count)
    counts = random.choice([1.0, 2.0, 4.0], row_count) if has_observations else np.ones(row_count)
    weights = as_readonly(unit_weights * counts)
    batch = Batch(weights, labels, groups if group_count > 1 else NO_GROUP, {WEIGHT: weights})
    observations = as_readonly(counts) if has_observations else NO_VALUES

    totals = np.zeros((group_count, len(CLASSES), WEIGHT_TOTALS_COLUMN_COUNT))
    accumulate_weight_totals(batch, WEIGHT, observations, totals)

    for group, label in np.ndindex(group_count, len(CLASSES)):
        mask = (groups == group) & (labels == label)
        actual = totals[group, label]
        assert actual[OBSERVATION_COUNT_COLUMN] == counts[mask].sum()
        assert actual[WEIGHT_SUM_COLUMN] == weights[mask].sum()
        assert actual[SQUARE_SUM_COLUMN] == (counts * unit_weights**2)[mask].sum()
        assert actual[ROW_COUNT_COLUMN] == mask.sum()
        assert actual[MAX_WEIGHT_COLUMN] == unit_weights[mask].max()
