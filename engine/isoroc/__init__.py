"""Choose a binary classifier's threshold, see what it saves, and monitor it.

Start with `evaluate`. `compare` tests two models, `apply` flags rows, and `summarize` monitors.
Metrics are corrected for the true prevalence, so the data may have been sampled by class.
"""

from isoroc.errors import InputError

# The imports are lazy so that `import isoroc` and `isoroc --help` load neither NumPy nor Polars.
lazy from isoroc import spark as spark  # Not in `__all__`, because it needs an extra.
lazy from isoroc.api.apply import apply
lazy from isoroc.api.compare import Comparison, compare
lazy from isoroc.api.evaluate import evaluate
lazy from isoroc.api.evaluation import Evaluation
lazy from isoroc.api.scorer import Scorer, scorer
lazy from isoroc.api.summarize import summarize
lazy from isoroc.policy.rule import Rule
lazy from isoroc.stats.correction import analytic_threshold, correct_logit, correct_probability
lazy from isoroc.stats.point import Point

__version__ = "0.2.0"
__all__ = [
    "Comparison",
    "Evaluation",
    "InputError",
    "Point",
    "Rule",
    "Scorer",
    "analytic_threshold",
    "apply",
    "compare",
    "correct_logit",
    "correct_probability",
    "evaluate",
    "scorer",
    "summarize",
]


def __dir__() -> list[str]:
    # `help(isoroc)` resolves every listed name, and `spark` would fail without its extra.
    return [*__all__, "__version__"]
