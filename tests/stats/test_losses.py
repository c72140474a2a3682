"""The losses of corrected probabilities, for many groups at once."""

import polars as pl
import pytest

import isoroc
from support import FRAUD, approx_value, override_sizes

OPTIONS = {"negative_rate": 0.02, "scale": "probability", "train_negative_rate": 0.02}


@pytest.mark.parametrize("shard_rows", [40, 1 << 17])
def test_group_losses_match_evaluate(shard_rows):
    frame = pl.read_csv(FRAUD).with_columns(group=pl.col("card") % 3)
    with override_sizes({"SHARD_ROWS": shard_rows}):
        summary = isoroc.summarize(
            "label", "score", data=frame, by="group", overall=True, **OPTIONS
        )
    for actual in summary.to_dicts():
        group_frame = frame if actual["overall"] else frame.filter(group=actual["group"])
        evaluation = isoroc.evaluate("label", "score", data=group_frame, **OPTIONS)
        calibration = evaluation.calibration()
        assert actual["gini"] == approx_value(evaluation.gini)
        for name in ("brier", "log_loss", "observed_expected"):
            assert actual[name] == approx_value(getattr(calibration, name), 1e-9)
