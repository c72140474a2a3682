"""Inputs and options that the tests of per-row costs and of ranking by gain share."""

from support import FRAUD

COST_METRICS = ["cost", "saved", "value_tpr"]
COST_BOUNDS = [f"{name}_{suffix}" for name in COST_METRICS for suffix in ("low", "high")]

EXAMPLE_LABELS = [1, 0, 1, 0, 1, 0]
EXAMPLE_SCORES = [0.9, 0.8, 0.6, 0.4, 0.3, 0.1]
EXAMPLE_OPTIONS = {"cost_fn": [100, 40, 10, 500, 400, 20], "cost_flag": 5, "prior": 0.1}

FRAUD_OPTIONS = {"data": FRAUD, "negative_rate": 0.02, "cost_fn": "amount", "cost_flag": 3}
GAIN_OPTIONS = {"scale": "probability", "train_negative_rate": 0.02, "rank_by": "gain"}
