import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=3000)
settings.load_profile("seeded")
