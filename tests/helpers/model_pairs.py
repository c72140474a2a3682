"""Simulated scores of two models on the same rows."""

MIN_CLUSTER_COUNT = 5  # `compare` requires this many clusters in each class.


def generate_model_pair(random, row_count, signal_gap=0.0, prior=0.3):
    """Return labels and two correlated unit normal scores.

    The mean of the positives is 1.5 + `signal_gap` in the first score, and 1.5 in the second.
    """
    labels = random.random(row_count) < prior
    shared_noise = random.normal(size=row_count)
    first_noise, second_noise = 0.8 * shared_noise + 0.6 * random.normal(size=(2, row_count))
    return labels, first_noise + (1.5 + signal_gap) * labels, second_noise + 1.5 * labels


def has_enough_clusters(labels, clusters):
    """Test whether each class occurs in at least MIN_CLUSTER_COUNT of `clusters`."""
    return all(len(set(clusters[mask])) >= MIN_CLUSTER_COUNT for mask in (labels, ~labels))
