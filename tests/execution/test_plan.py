import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pytest

import isoroc
from isoroc.api.evaluate import build_evaluate_config
from isoroc.api.summarize import build_summarize_config
from isoroc.execution.plan import build_group_plan, build_plan
from isoroc.policy.transforms import Gain


def test_plan_is_frozen_and_pickles_without_rows():
    values = np.full(100_000, 0.5)
    config = build_evaluate_config(
        values, values, weight=values, cost_fn=values, scale="probability", rank_by="gain"
    )
    plan = build_plan(config)
    pickled = pickle.dumps(plan)
    assert len(pickled) < 5000
    assert pickle.loads(pickled) == plan
    assert plan.binding.numeric_columns == ("y_score", "weight", "cost_fn", "cost_fn")
    with pytest.raises(FrozenInstanceError):
        plan.gain = None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": "w", "negative_rate": 0.1}, "correct twice"),
        ({"prior": 0.1, "where": "a > 0"}, "prior=0.1 with where is ambiguous"),
        ({"prior": 0.1, "by": "country"}, "prior=0.1 for many groups is ambiguous"),
        ({"scale": "logit", "direction": "lower"}, "must rise with the positive class"),
        ({"labels": "labels.csv", "on": "Label"}, "both the label and the id"),
        ({"train_prior": 0.5}, "train_prior requires scale"),
        ({"every": "1d"}, "each needs time"),
        ({"time_unit": "s"}, "time_unit requires time"),
        ({"time": "score", "every": "1d"}, "another role"),
        ({"time": "day", "every": "daily"}, "every must be"),
        ({"weight": [1.0]}, "weight must be a column name"),
    ],
)
def test_build_group_plan_rejects_conflicting_options_before_reading(options, message):
    config = build_summarize_config("label", "score", data="absent.csv", **options)
    with pytest.raises(isoroc.InputError, match=message):
        build_group_plan(config, rule=None, gain=None)


def test_build_plan_rejects_gain_column_that_arrays_lack():
    gain = Gain(scale="probability", odds_factor=1.0, cost_fn="amount", cost_fp=0.0, cost_flag=1.0)
    with pytest.raises(isoroc.InputError, match=r"'amount'.*an array as cost_fn"):
        build_plan(build_evaluate_config([1, 0], [0.9, 0.1]), gain)
