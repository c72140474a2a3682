"""The recommended threshold as a function of the prior."""

import pytest

from isoroc.policy.sensitivity import list_round_priors


@pytest.mark.parametrize(
    ("prior", "expected_start"), [(0.37, 1e-4), (3.3e-6, 1e-7), (1e-12, 1e-12)]
)
def test_round_priors_ascend_and_include_prior(prior, expected_start):
    priors = list_round_priors(prior)
    assert priors == sorted(set(priors))
    assert prior in priors
    assert priors[0] == expected_start
    assert priors[-1] == 0.99
