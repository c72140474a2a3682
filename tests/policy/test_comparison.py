"""The names that checks on a comparison can use."""

import numpy as np

import isoroc
from isoroc.policy.comparison import ComparisonResult
from model_pairs import generate_model_pair


class StubDecision:
    def __init__(self, auc):
        self.auc = auc

    def build_metric_lookup(self):
        return {"auc": {"": self.auc}}


def test_metric_lookup_covers_both_models_and_contrast():
    comparison = isoroc.compare(*generate_model_pair(np.random.default_rng(0), 50))
    contrast = comparison.contrast("f1", draws=20)
    result = ComparisonResult(
        {"p_value": 0.2}, StubDecision(0.9), StubDecision(0.8), contrast, {}, None
    )
    assert result.build_metric_lookup() == {
        "p_value": {"": 0.2},
        "contrast": {"": contrast.difference},
        "contrast_low": {"": contrast.low},
        "contrast_high": {"": contrast.high},
        "first_auc": {"": 0.9},
        "second_auc": {"": 0.8},
        "auc": {" for the first model": 0.9, " for the second model": 0.8},
    }
