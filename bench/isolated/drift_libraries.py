"""The drift of one column in NannyML and Evidently."""

import nannyml
import pandas as pd
from evidently import Report
from evidently.metrics import ValueDrift

from runner import run_job


def run_nannyml(current, reference):
    """Compute its default distance, which also bins the scores. It has no psi."""
    calculator = nannyml.UnivariateDriftCalculator(
        ["score"], continuous_methods=["jensen_shannon"], chunk_number=1
    )
    calculator.fit(reference).calculate(current)


def run_evidently(current, reference):
    Report([ValueDrift(column="score", method="psi")]).run(current, reference)


run_job([run_nannyml, run_evidently], lambda scores: pd.DataFrame({"score": scores}))
