"""The fastest versions that we can write by hand. Run as a script, it prints the AUC of a file."""

import sys

import numpy as np
import polars as pl

PRIOR = 0.35
LABEL = pl.col("label")
SCORE = pl.col("score")
TP = pl.col("tp")
FP = pl.col("fp")


def _complete_table(counts):
    """From (score, tp, fp) at each threshold, build the table, find its optimum, return the AUC."""
    positive_total, negative_total = counts.select("tp", "fp").row(-1)
    table = (
        counts.lazy()
        .with_columns(tpr=TP / positive_total, fpr=FP / negative_total)
        .with_columns(
            success=PRIOR * pl.col("tpr") + (1 - PRIOR) * (1 - pl.col("fpr")),
            lr_pos=pl.col("tpr") / pl.col("fpr"),
        )
        .collect()
    )
    table["success"].arg_max()
    tpr = table["tpr"]
    fpr = table["fpr"]
    return (tpr[0] * fpr[0] + (fpr[1:] - fpr[:-1]).dot(tpr[1:] + tpr[:-1])) / 2


def _keep_last_of_ties(counts):
    scores = counts["score"]
    differs_from_next = scores[:-1] != scores[1:]
    if differs_from_next.all():
        return counts
    return counts.filter(differs_from_next.append(pl.Series([True])))


def _count_sorted_rows(rows):
    counts = rows.select(SCORE, tp=LABEL.cum_sum()).with_columns(fp=pl.row_index() + 1 - TP)
    return _complete_table(_keep_last_of_ties(counts))


def compute_table_by_sort(rows):
    return _count_sorted_rows(rows.sort("score", descending=True))


def compute_table_by_merge(rows):
    """Sort each class alone, since sorting one column is much faster than sorting a frame."""
    positives, negatives = (
        rows.lazy().filter(LABEL.eq(label)).select((-SCORE).sort()).with_columns(label=label)
        for label in (True, False)
    )
    merged = positives.merge_sorted(negatives, "score").with_columns(-SCORE)
    return _count_sorted_rows(merged.collect(engine="in-memory"))


def compute_table_by_grouping(rows):
    ties = rows.lazy().group_by("score").agg(LABEL.sum(), pl.len()).sort("score", descending=True)
    counts = ties.select(SCORE, tp=LABEL.cum_sum(), fp=(pl.col("len") - LABEL).cum_sum())
    return _complete_table(counts.collect())


def compute_weighted_table(rows):
    weight = pl.col("weight")
    counts = rows.sort("score", descending=True).select(
        SCORE, tp=(weight * LABEL).cum_sum(), fp=(weight * ~LABEL).cum_sum()
    )
    return _complete_table(_keep_last_of_ties(counts))


def compute_mean_auc_by_ranks(rows, keys):
    positive_count = LABEL.sum().cast(float)
    negative_count = pl.len() - positive_count
    rank_sum = SCORE.rank().filter(LABEL).sum()
    auc = (rank_sum - positive_count * (positive_count + 1) / 2) / (positive_count * negative_count)
    return rows.group_by(keys).agg(auc=auc)["auc"].fill_nan(None).mean()


def compute_mean_psi(rows, reference):
    """Return the mean psi of the groups, each cut at its reference's deciles. No scores may tie."""
    edge_names = [str(index) for index in range(9)]
    deciles = SCORE.sort(descending=True).gather((pl.int_range(1, 10) * pl.len() + 5) // 10 - 1)
    edges = (
        reference.lazy()
        .group_by("key")
        .agg(edges=deciles, reference_count=pl.len())
        .select(
            "key",
            "reference_count",
            *(pl.col("edges").list.get(int(name)).alias(name) for name in edge_names),
        )
    )
    counts_above_edges = (SCORE.ge(pl.col(name)).sum().alias(name) for name in edge_names)
    counts = (
        rows.lazy()
        .join(edges, on="key")
        .group_by("key")
        .agg(*counts_above_edges, pl.len(), pl.first("reference_count"))
        .collect()
        .drop("key")
        .to_numpy()
        .astype(int)
    )
    current = _compute_bin_fractions(counts[:, :-1])
    expected = _compute_bin_fractions((np.arange(1, 11) * counts[:, -1:] + 5) // 10)
    return ((current - expected) * np.log(current / expected)).sum(axis=1).mean()


def _compute_bin_fractions(cumulative_counts):
    smoothed_counts = np.diff(cumulative_counts, prepend=0) + 0.5
    return smoothed_counts / smoothed_counts.sum(axis=1, keepdims=True)


def compute_auc_with_numpy(labels, scores):
    positives = scores[labels]
    negatives = scores[~labels]
    positives.sort()
    negatives.sort()
    below = np.searchsorted(negatives, positives).sum()
    below_or_tied = np.searchsorted(negatives, positives, "right").sum()
    return (below + below_or_tied) / (2 * len(positives) * len(negatives))


if __name__ == "__main__":
    path = sys.argv[1]
    read_file = pl.read_csv if path.endswith(".csv") else pl.read_parquet
    print(compute_table_by_merge(read_file(path).cast({"label": bool})))
