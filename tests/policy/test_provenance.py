"""The model's scale and the weight metadata, as results report them."""

import numpy as np
import pytest

import isoroc
from support import generate_binormal


def test_logit_scale_is_rejected_for_probabilities(tmp_path):
    labels, logits = generate_binormal(100)
    probabilities = 1 / (1 + np.exp(-logits))
    model_options = {"train_prior": 0.5, "scale": "logit"}
    with pytest.raises(isoroc.InputError, match="not log-odds"):
        isoroc.evaluate(labels, probabilities).to_dict(**model_options)
    with pytest.raises(isoroc.InputError, match="not log-odds"):
        isoroc.apply(
            {"score": probabilities},
            tmp_path / "output.csv",
            threshold=1,
            probability=True,
            prior=0.1,
            **model_options,
        )


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"weight": "w"}, "stand for 2 positives and 60 negatives"),
        ({"negative_rate": "r"}, "weighs 1 / r"),
    ],
)
def test_weight_info_is_reported_with_unweighted_counts(options, expected_text):
    data = {
        "label": [1, 1, 0, 0, 0],
        "score": [5, 3, 4, 2, 1],
        "w": [1, 1, 10, 20, 30],
        "r": [1, 1, 1, 0.5, 0.1],
    }
    text = repr(isoroc.evaluate("label", "score", data=data, **options))
    assert expected_text in text
    assert "40% of the file), 3 negatives" in text
    assert "file's own" not in text
    assert "nothing was corrected" not in text

    summary = isoroc.summarize("label", "score", data=data, **options)
    assert summary.select("rows_pos", "rows_neg").row(0) == (2, 3)
