from dataclasses import FrozenInstanceError, replace
from fractions import Fraction

import pytest

from isoroc import InputError
from isoroc.config.job import APPLY_OPTIONS, EVALUATE_OPTIONS, JobConfig


def test_from_keywords_sorts_options_into_groups():
    config = JobConfig.from_keywords(EVALUATE_OPTIONS, prior=0.1, missing="drop", cost_fn="amount")
    assert config.sampling.prior == 0.1
    assert config.read.missing == "drop"
    assert config.costs.cost_fn == "amount"


def test_from_keywords_resolves_shared_name_by_option_set():
    config = JobConfig.from_keywords(APPLY_OPTIONS, prior=0.1, missing="keep")
    assert (config.correction.prior, config.apply.missing) == (0.1, "keep")
    assert (config.sampling.prior, config.read.missing) == (None, "error")


def test_from_keywords_treats_none_as_default():
    assert JobConfig.from_keywords(EVALUATE_OPTIONS, level=None, header=None) == JobConfig()


def test_from_keywords_converts_values_to_canonical_form():
    config = JobConfig.from_keywords(
        EVALUATE_OPTIONS, memory="2kB", scale="logit", train_prior=Fraction(1, 4)
    )
    assert config.read.memory == 2000
    assert type(config.model.train_prior) is float


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"piror": 0.1}, "no option 'piror'. Did you mean 'prior'"),
        ({"every": "1d"}, "no option 'every'"),
        ({"missing": "keep"}, "missing must be one of 'error', 'drop'"),
        ({"direction": ["higher", "up"]}, "direction must be one of"),
    ],
)
def test_from_keywords_rejects_invalid_option(keywords, message):
    with pytest.raises(InputError, match=message):
        JobConfig.from_keywords(EVALUATE_OPTIONS, **keywords)


def test_option_group_is_frozen_and_validates_copies():
    options = JobConfig().read
    with pytest.raises(FrozenInstanceError):
        options.missing = "drop"
    with pytest.raises(InputError, match="missing must be"):
        replace(options, missing="skip")
