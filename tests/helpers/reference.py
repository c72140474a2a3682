"""A slow, obvious implementation of the engine's results, in exact fractions.

It follows the definitions literally, and must not import the engine.
"""

import math
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

Z = NormalDist().inv_cdf(0.975)
TIE_TOLERANCE = Fraction(1, 10**12)
MINIMIZED_METRICS = {"fpr", "fnr", "error", "lr_neg", "flagged", "cost"}
BISECTION_STEPS = 200
MAX_LOG_RATIO = 40


class Row(NamedTuple):
    score: float  # The sign is such that a higher score always indicates a positive.
    weight: Fraction
    amount: Fraction  # This is the cost of misclassifying the row, times its weight.


class Amounts(NamedTuple):
    """Sums of amounts, each divided by the total weight of its class."""

    positives: Fraction
    true_positives: Fraction
    false_positives: Fraction


class Histogram(NamedTuple):
    fractions: list
    effective_size: Fraction


def divide(numerator, denominator):
    """Divide like a float: x / 0 is infinite, and 0 / 0 is NaN."""
    if denominator:
        return numerator / denominator
    return math.inf if numerator else math.nan


def sum_weights(rows):
    return sum(row.weight for row in rows)


def sum_amounts(rows):
    return sum(row.amount for row in rows)


def list_distinct_scores(rows):
    return sorted({row.score for row in rows}, reverse=True)


def broadcast_cost(cost, row_count):
    """Return one cost per row, given either a column or a constant."""
    return cost if hasattr(cost, "__len__") else [cost] * row_count


def compute_metrics(tpr, fpr, prior, cost_fn=1, cost_fp=1, cost_flag=0, amounts=None):
    """Return every metric by name. `amounts` replaces the constants `cost_fn` and `cost_fp`."""
    if amounts is None:
        amounts = Amounts(Fraction(cost_fn), tpr * Fraction(cost_fn), fpr * Fraction(cost_fp))
    tp = prior * tpr
    fn = prior * (1 - tpr)
    fp = (1 - prior) * fpr
    tn = (1 - prior) * (1 - fpr)
    chance_agreement = (tp + fp) * (tp + fn) + (tn + fn) * (tn + fp)
    margin_product = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    covariance = tp * tn - fp * fn
    cost = (
        prior * (amounts.positives - amounts.true_positives)
        + (1 - prior) * amounts.false_positives
        + Fraction(cost_flag) * (tp + fp)
    )
    return {
        "tpr": tpr,
        "fpr": fpr,
        "tnr": 1 - fpr,
        "fnr": 1 - tpr,
        "success": tp + tn,
        "error": fp + fn,
        "precision": divide(tp, tp + fp),
        "npv": divide(tn, tn + fn),
        "f1": 2 * tp / (2 * tp + fp + fn),
        "mcc": math.copysign(math.sqrt(divide(covariance**2, margin_product)), covariance),
        "kappa": (tp + tn - chance_agreement) / (1 - chance_agreement),
        "youden": tpr - fpr,
        "lr_pos": divide(tpr, fpr),
        "lr_neg": divide(1 - tpr, 1 - fpr),
        "posterior_odds": divide(tp, fp),
        "lift": divide(tpr, tp + fp),
        "flagged": tp + fp,
        "cost": cost,
        "saved": prior * amounts.positives - cost,
        "value_tpr": divide(amounts.true_positives, amounts.positives),
    }


class Curve:
    """An ROC curve. `m` and `n` are the total weights of the positives and of the negatives.

    A point is a dict of a threshold, its counts and its metrics.
    """

    def __init__(
        self,
        labels,
        scores,
        weight=None,
        prior=None,
        direction="higher",
        cost_fn=1,
        cost_fp=1,
        cost_flag=0,
    ):
        self.sign = 1 if direction == "higher" else -1
        self.cost_flag = cost_flag
        weights = [1] * len(labels) if weight is None else weight
        fn_costs = broadcast_cost(cost_fn, len(labels))
        fp_costs = broadcast_cost(cost_fp, len(labels))

        self.positives = []
        self.negatives = []
        columns = zip(labels, scores, weights, fn_costs, fp_costs, strict=True)
        for label, score, row_weight, fn_cost, fp_cost in columns:
            if not row_weight:
                continue
            amount = Fraction(row_weight) * Fraction(float(fn_cost if label else fp_cost))
            class_rows = self.positives if label else self.negatives
            class_rows.append(Row(self.sign * float(score), Fraction(row_weight), amount))

        self.n_pos = sum_weights(self.positives)
        self.n_neg = sum_weights(self.negatives)
        self.prior = self.n_pos / (self.n_pos + self.n_neg) if prior is None else Fraction(prior)

    @cached_property
    def table(self):
        """The point that flags no row, and then the point at each distinct score."""
        scores = list_distinct_scores(self.positives + self.negatives)
        empty_threshold = math.nan if scores[0] == math.inf else math.inf
        return [self.at(self.sign * score) for score in (empty_threshold, *scores)]

    def is_flagged(self, row, threshold):
        return row.score >= self.sign * threshold

    def at(self, threshold):
        """Return the point at `threshold`."""
        true_positives = [row for row in self.positives if self.is_flagged(row, threshold)]
        false_positives = [row for row in self.negatives if self.is_flagged(row, threshold)]
        tp = sum_weights(true_positives)
        fp = sum_weights(false_positives)
        amounts = Amounts(
            positives=sum_amounts(self.positives) / self.n_pos,
            true_positives=sum_amounts(true_positives) / self.n_pos,
            false_positives=sum_amounts(false_positives) / self.n_neg,
        )
        metrics = compute_metrics(
            tp / self.n_pos, fp / self.n_neg, self.prior, cost_flag=self.cost_flag, amounts=amounts
        )
        return {
            "threshold": threshold,
            "tp": tp,
            "fp": fp,
            "fn": self.n_pos - tp,
            "tn": self.n_neg - fp,
            "apparent_success": (tp + self.n_neg - fp) / (self.n_pos + self.n_neg),
            **metrics,
        }

    def compute_placements(self):
        """Return each row's fraction of concordant pairs: for the positives, then the negatives."""
        positive_placements = [
            sum(row.weight * compute_concordance(positive, row) for row in self.negatives)
            / self.n_neg
            for positive in self.positives
        ]
        negative_placements = [
            sum(row.weight * compute_concordance(row, negative) for row in self.positives)
            / self.n_pos
            for negative in self.negatives
        ]
        return positive_placements, negative_placements

    @cached_property
    def auc(self):
        positive_placements, _ = self.compute_placements()
        pairs = zip(self.positives, positive_placements, strict=True)
        return sum(row.weight * placement for row, placement in pairs) / self.n_pos

    @property
    def average_precision(self):
        return sum(
            (end["tpr"] - start["tpr"]) * end["precision"] for start, end in pairwise(self.table)
        )

    @property
    def ks(self):
        return max(abs(point["youden"]) for point in self.table)

    def iter_deviations(self, placements):
        """Yield each class's normalized weights, and its weighted deviations from its mean."""
        for rows, values in zip((self.positives, self.negatives), placements, strict=True):
            total_weight = sum_weights(rows)
            weights = [row.weight / total_weight for row in rows]
            pairs = list(zip(weights, values, strict=True))
            mean = sum(weight * value for weight, value in pairs)
            yield weights, [weight * (value - mean) for weight, value in pairs]

    def iter_variances(self, placements):
        """Yield each class's DeLong variance, linearized for weights. It is NaN for one row."""
        for weights, deviations in self.iter_deviations(placements):
            size = 1 / sum(weight**2 for weight in weights)
            scatter = sum(deviation**2 for deviation in deviations)
            yield scatter * size / (size - 1) if size > 1 else math.nan

    def compute_auc_interval(self):
        """Return the union of DeLong's interval and Wilson's at the effective size of the AUC."""
        auc = float(self.auc)
        variances = [
            0 if math.isnan(value) else value
            for value in self.iter_variances(self.compute_placements())
        ]
        inverse_size = 0
        for variance, rows in zip(variances, (self.positives, self.negatives), strict=True):
            max_weight = max(row.weight for row in rows) / sum_weights(rows)
            inverse_size += (variance + max_weight**2 / 2) / (auc * (1 - auc) + max_weight)
        low, high = compute_wilson_interval(auc / inverse_size, 1 / inverse_size)
        half_width = Z * math.sqrt(sum(variances))
        return max(min(low, auc - half_width), 0), min(max(high, auc + half_width), 1)

    def compute_rate_interval(self, rows, threshold):
        """Return the interval of the flagged fraction of `rows`, which are those of one class.

        Each bound has its own effective size, padded on the side toward which it moves.
        """
        flagged = [row for row in rows if self.is_flagged(row, threshold)]
        unflagged = [row for row in rows if not self.is_flagged(row, threshold)]
        max_above, max_below = compute_weight_bounds(rows, len(list_distinct_scores(flagged)))
        total_weight = sum_weights(rows)
        rate = sum_weights(flagged) / total_weight

        def compute_interval(flagged_padding, unflagged_padding):
            flagged_unit = compute_unit_weight(flagged, max_above, flagged_padding)
            unflagged_unit = compute_unit_weight(unflagged, max_below, unflagged_padding)
            size = total_weight / ((1 - rate) * flagged_unit + rate * unflagged_unit)
            return compute_wilson_interval(float(rate * size), float(size))

        low, _ = compute_interval(flagged_padding=0, unflagged_padding=Z * Z)
        _, high = compute_interval(flagged_padding=Z * Z, unflagged_padding=0)
        return low, high

    def compute_partial_auc(self, max_fpr):
        area = 0
        for start, end in pairwise(self.table):
            width = min(end["fpr"], Fraction(max_fpr)) - start["fpr"]
            if width > 0:
                height = (end["tpr"] - start["tpr"]) * width / (end["fpr"] - start["fpr"])
                area += width * (start["tpr"] + height / 2)
        return area

    def interpolate_tpr(self, flagged):
        """Return the `tpr` if exactly the fraction `flagged` of the population is flagged."""
        for start, end in pairwise(self.table):
            if end["flagged"] >= flagged:
                fraction = (flagged - start["flagged"]) / (end["flagged"] - start["flagged"])
                return start["tpr"] + fraction * (end["tpr"] - start["tpr"])
        raise ValueError(f"flagged={flagged} is above 1.")

    def best(self, criterion, at_least=None, at_most=None):
        """Return the optimum among the points that meet the constraints, or None."""
        points = [point for point in self.table if not math.isnan(point[criterion])]
        for name, target in (at_least or {}).items():
            points = [point for point in points if is_at_least(point[name], target)]
        for name, target in (at_most or {}).items():
            points = [point for point in points if is_at_least(target, point[name])]
        return select_best(points, criterion)

    def compute_hull(self):
        """Return the points that are strictly above every chord that spans them."""
        return [
            point
            for index, point in enumerate(self.table)
            if all(
                is_above_chord(point, start, end)
                for start in self.table[:index]
                for end in self.table[index + 1 :]
            )
        ]


def compute_concordance(positive, negative):
    if positive.score == negative.score:
        return Fraction(1, 2)
    return int(positive.score > negative.score)


def compute_unit_weight(rows, max_weight=None, padding=0):
    """Return the weighted mean weight of `rows`, and of `padding` more rows of `max_weight`."""
    if not rows:
        return max_weight
    squares = sum(row.weight**2 for row in rows)
    if not padding:
        return squares / sum_weights(rows)
    return (squares + padding * max_weight**2) / (sum_weights(rows) + padding * max_weight)


def compute_weight_bounds(rows, flagged_score_count):
    """Return the largest weight of an unsampled row above a threshold, and of one below it."""
    max_weight = max(row.weight for row in rows)
    unit_weights = [
        compute_unit_weight([row for row in rows if row.score == score])
        for score in list_distinct_scores(rows)
    ]
    is_monotone = sorted(unit_weights) in (unit_weights, unit_weights[::-1])
    if not is_monotone or max(unit_weights) != max_weight:
        return max_weight, max_weight
    # Each side includes the nearest score of the other side.
    max_above = max(unit_weights[: flagged_score_count + 1])
    max_below = max(unit_weights[max(flagged_score_count - 1, 0) :])
    return max_above, max_below


def is_above_chord(point, start, end):
    point_slope = (point["tp"] - start["tp"]) * (end["fp"] - start["fp"])
    chord_slope = (end["tp"] - start["tp"]) * (point["fp"] - start["fp"])
    return point_slope > chord_slope


def is_tied(first, second):
    if not (math.isfinite(first) and math.isfinite(second)):
        return first == second
    return abs(first - second) <= TIE_TOLERANCE * max(abs(first), abs(second))


def is_at_least(value, minimum):
    return value > minimum or is_tied(value, minimum)


def is_dominated(point, other):
    """Return whether `other` is better in one of `tp` and `fp`, and equal in the other."""
    has_more_tp = other["tp"] > point["tp"] and other["fp"] == point["fp"]
    has_fewer_fp = other["fp"] < point["fp"] and other["tp"] == point["tp"]
    return has_more_tp or has_fewer_fp


def select_best(points, criterion):
    """Return the first optimal point that no other optimal point dominates, or None."""
    if not points:
        return None
    values = [point[criterion] for point in points]
    is_minimized = criterion.removesuffix("_low").removesuffix("_high") in MINIMIZED_METRICS
    best_value = min(values) if is_minimized else max(values)
    optima = [point for point in points if is_tied(point[criterion], best_value)]
    return next(
        point for point in optima if not any(is_dominated(point, other) for other in optima)
    )


def bisect_boundary(accepted, rejected, is_accepted):
    """Return the last value between `accepted` and `rejected` for which `is_accepted` holds."""
    for _ in range(BISECTION_STEPS):
        middle = (accepted + rejected) / 2
        if is_accepted(middle):
            accepted = middle
        else:
            rejected = middle
    return accepted


def compute_wilson_interval(count, size):
    """Return the range of the rates that a score test does not reject."""
    observed_rate = count / size

    def is_accepted(rate):
        return (observed_rate - rate) ** 2 <= Z * Z * rate * (1 - rate) / size

    low = bisect_boundary(observed_rate, 0.0, is_accepted)
    high = bisect_boundary(observed_rate, 1.0, is_accepted)
    return low, high


def compute_chi_squared(count, size, rate):
    return (count - size * rate) ** 2 / max(size * rate * (1 - rate), 1e-14)


def compute_koopman_interval(tp, n_pos, fp, n_neg):
    """Return the range of the ratios `tpr / fpr` that Koopman's test does not reject."""

    def is_accepted(log_ratio):
        # The maximum likelihood `fpr` at this ratio is the smaller root of a quadratic.
        ratio = math.exp(log_ratio)
        linear_term = ratio * (n_pos + fp) + tp + n_neg
        discriminant = linear_term * linear_term - 4 * ratio * (n_pos + n_neg) * (tp + fp)
        fpr = 2 * (tp + fp) / (linear_term + math.sqrt(max(discriminant, 0)))
        positive_term = compute_chi_squared(tp, n_pos, min(ratio * fpr, 1))
        negative_term = compute_chi_squared(fp, n_neg, min(fpr, 1))
        return positive_term + negative_term <= Z * Z

    if not tp:
        observed = -MAX_LOG_RATIO
    elif not fp:
        observed = MAX_LOG_RATIO
    else:
        observed = math.log(tp / n_pos / (fp / n_neg))
    low = math.exp(bisect_boundary(observed, -MAX_LOG_RATIO, is_accepted)) if tp else 0.0
    high = math.exp(bisect_boundary(observed, MAX_LOG_RATIO, is_accepted)) if fp else math.inf
    return low, high


def compute_decile_edges(scores, weights):
    """Return the lowest score of each bin except the last, in descending order."""
    rows = list(zip(scores, weights, strict=True))
    total_weight = sum(weights)
    # The edges ascend, so that the lower of two equally near edges is selected.
    fraction_by_edge = {
        edge: sum(weight for score, weight in rows if score >= edge) / total_weight
        for edge in sorted(set(scores))[1:]
    }

    def find_nearest_edge(fraction):
        return min(fraction_by_edge, key=lambda edge: abs(fraction_by_edge[edge] - fraction))

    edges = {find_nearest_edge(Fraction(decile, 10)) for decile in range(1, 10)}
    return sorted(edges, reverse=True)


def compute_histogram(edges, scores, weights, unit_weights, is_sampled_by_class):
    """Return the fraction of the weight in each bin, and the effective sample size.

    `unit_weights` holds the weight of one observation of each row. The effective size is based on
    the bin with the largest unit weight, or on the class with it if `is_sampled_by_class`.
    """
    bin_weights = [0] * (len(edges) + 1)
    bin_squares = [0] * (len(edges) + 1)
    for score, weight, unit_weight in zip(scores, weights, unit_weights, strict=True):
        bin_index = sum(score < edge for edge in edges)
        bin_weights[bin_index] += weight
        bin_squares[bin_index] += weight * unit_weight

    if is_sampled_by_class:
        max_unit_weight = max(unit_weights)
    else:
        bins = zip(bin_squares, bin_weights, strict=True)
        max_unit_weight = max(squares / weight for squares, weight in bins if weight)
    total_weight = sum(bin_weights)
    fractions = [weight / total_weight for weight in bin_weights]
    return Histogram(fractions, total_weight / max_unit_weight)


def smooth_fractions(histogram):
    """Return the fractions of `histogram` after adding half a row to each bin."""
    size = histogram.effective_size
    padded_size = size + Fraction(len(histogram.fractions), 2)
    return [(fraction * size + Fraction(1, 2)) / padded_size for fraction in histogram.fractions]


def compute_drift(current, reference):
    """Return the population stability index and Somers' D of two results of `compute_histogram`."""
    psi = 0
    smoothed_bins = zip(smooth_fractions(current), smooth_fractions(reference), strict=True)
    for current_fraction, reference_fraction in smoothed_bins:
        log_ratio = math.log(current_fraction / reference_fraction)
        psi += (current_fraction - reference_fraction) * log_ratio

    somers_d = 0
    for current_bin, current_fraction in enumerate(current.fractions):
        for reference_bin, reference_fraction in enumerate(reference.fractions):
            sign = (current_bin < reference_bin) - (current_bin > reference_bin)
            somers_d += sign * current_fraction * reference_fraction
    return psi, somers_d
