"""Metadata of the rows behind a curve: their source, their weights and the model's options."""

from pathlib import Path
from typing import NamedTuple

from isoroc.config.options import ModelOptions
from isoroc.errors import InputError
from isoroc.io.scan import InputDescription
from isoroc.policy.transforms import Gain
from isoroc.stats.calibration import validate_scale
from isoroc.stats.correction import compute_model_odds_factor
from isoroc.stats.curve import Curve
from isoroc.stats.losses import ProbabilityCorrection


class WeightInfo(NamedTuple):
    """The unweighted row counts and the source of the weights. The field names are JSON keys."""

    rows_pos: int
    rows_neg: int
    weight: str | None  # The name of the weight column.
    weight_kind: str
    negative_rate: str | None  # The name of the column of sampling rates.


class Provenance(NamedTuple):
    """The input that a curve was computed from, and the options that describe its scores."""

    label: str  # The name of the label column.
    score: str  # The name of the score column.
    positive: str  # The label of the positive class, as text.
    n_dropped: int
    input_paths: list[Path]  # No output may overwrite these files.
    input_description: InputDescription
    weight_info: WeightInfo | None  # None if the rows are unweighted.
    model: ModelOptions
    gain: Gain | None  # The transform that the rows are ranked by, or None for the score.

    def build_correction(self, curve: Curve, operation: str) -> ProbabilityCorrection:
        """Build the conversion of scores to probabilities at the prior of `curve`.

        `operation` names the caller in error messages, such as "Calibration".
        """
        if self.gain:
            raise InputError(
                f"{operation} requires rows ranked by score. Evaluate without rank_by='gain'."
            )
        odds_factor = compute_model_odds_factor(self.model, curve.evaluator.population.prior)
        return ProbabilityCorrection(self.model.get_required_scale(operation), odds_factor)

    def with_model(self, curve: Curve, model: ModelOptions) -> Provenance:
        """Return a copy with `model`. Validate a changed scale against the scores of `curve`."""
        if model.scale and model.scale != self.model.scale:
            validate_scale(curve, model.scale)
        return self._replace(model=model)
