"""Results as JSON documents.

A document may contain NaN and infinity. `io.writers.json.format_json` converts them to strict JSON.
"""

from typing import Any

from isoroc.config.population import PopulationOptions
from isoroc.kernels.metrics import HIGH, LOW
from isoroc.policy.decision import Decision, SplitMetrics
from isoroc.policy.rule import FORMAT_VERSION
lazy from isoroc.policy.comparison import ComparisonResult
lazy from isoroc.policy.contrast import Contrast

type Document = dict[str, Any]


def serialize_population_options(population_options: PopulationOptions) -> Document:
    """Return the keys that every document starts with: the format version and the options."""
    return {
        "format": FORMAT_VERSION,
        "prior_source": population_options.prior_source,
        "group_prior": population_options.group_prior,
        "level": population_options.level,
        **population_options.costs,
    }


def serialize_decision(decision: Decision) -> Document:
    """Return the document of `isoroc evaluate --json`. `Rule.load` also accepts it."""
    provenance = decision.provenance
    model_options = provenance.model
    document = serialize_population_options(decision.population_options)
    document |= {
        "label": provenance.label,
        "score": provenance.score,
        "positive": provenance.positive,
        "direction": decision.score_order.direction,
        "score_precision": decision.score_order.dtype,
        "criterion": decision.objective.criterion,
        "at_least": decision.objective.get_targets(HIGH),
        "at_most": decision.objective.get_targets(LOW),
        "bounds": decision.options.bounds,
        "rank_by": model_options.rank_by,
    }
    if model_options.scale:
        document["scale"] = model_options.scale
        document["train_prior"] = model_options.train_prior
        document["train_negative_rate"] = model_options.train_negative_rate

    document |= _serialize_split(decision.tuning)
    document["best"] |= decision.prior_range
    document["rule"] |= decision.rule.to_dict()["rule"]
    document["rule"]["reason"] = decision.reason or None
    if decision.test:
        document["test"] = _serialize_split(decision.test)
    return document


def serialize_comparison(comparison: ComparisonResult) -> Document:
    """Return the document of `isoroc compare --json`."""
    return {
        "format": FORMAT_VERSION,
        "cluster": comparison.cluster_column,
        "contrast": _serialize_contrast(comparison.contrast) if comparison.contrast else None,
        **comparison.paired_test,
        "first": serialize_decision(comparison.first),
        "second": serialize_decision(comparison.second),
    }


def _serialize_split(split: SplitMetrics) -> Document:
    points = {
        "rule": split.operating_point,
        "best": split.best,
        "best_lr_pos": split.best_lr_pos,
        **split.model_points,
    }
    document: Document = {
        **split.overall_metrics,
        **{name: point.to_dict() for name, point in points.items()},
        "prior_source": split.population_options.prior_source,
        "weighing": split.weight_info._asdict() if split.weight_info else None,
        "thresholds": [point.to_dict() for point in split.candidate_points],
    }
    if split.calibration:
        document["calibration"] = {**split.calibration, "table": split.calibration_table}
    if split.bands:
        document["bands"] = split.bands
    return document


def _serialize_contrast(contrast: Contrast) -> Document:
    return {
        "criterion": contrast.criterion,
        "difference": contrast.difference,
        "low": contrast.low,
        "high": contrast.high,
        "draws": contrast.draws,
        "swaps": contrast.swap_counts,
    }
