"""Curves and AUCs in rapidstats and scors. Each job returns a value that JSON can hold."""

import rapidstats
import scors

from runner import run_job


def run_scors_auc(labels, scores):
    return scors.roc_auc(labels.view("uint8"), scores)


def run_rapidstats_auc(labels, scores, weights=None):
    return rapidstats.metrics.roc_auc(labels, scores, weights)


def run_rapidstats_two_aucs(labels, first_scores, second_scores):
    return [run_rapidstats_auc(labels, scores) for scores in (first_scores, second_scores)]


def _compute_table(labels, scores, weights=None):
    return rapidstats.metrics.confusion_matrix_at_thresholds(
        labels, scores, metrics=["tp", "fp", "tpr", "fpr", "plr"], sample_weight=weights
    )


def run_rapidstats_table(labels, scores, weights=None):
    _compute_table(labels, scores, weights)


def list_rapidstats_tpr(labels, scores):
    return _compute_table(labels, scores).filter(metric="tpr")["value"].to_list()


def run_rapidstats_bootstrap(labels, scores):
    low, _, high = rapidstats.Bootstrap(1000, seed=0).roc_auc(labels, scores)
    return [low, high]


run_job(
    [
        run_scors_auc,
        run_rapidstats_auc,
        run_rapidstats_two_aucs,
        run_rapidstats_table,
        list_rapidstats_tpr,
        run_rapidstats_bootstrap,
    ]
)
