"""Write the synthetic example files. No real person or measurement is in them.

The scores of tuning.csv and test.csv are spaced out so that their counts, at the thresholds that
matter, are those of the worked example in R. Rakotomalala's course. Run: python examples/make.py
"""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

# (lowest score, highest score, positives, negatives)
TUNING = [
    (2.1, 4.2, 9, 1),
    (1.2, 2.0, 12, 4),
    (0.63, 1.15, 11, 4),
    (0.557, 0.6, 2, 0),
    (0.0, 0.5, 5, 8),
    (-1.2, -0.05, 8, 13),
    (-3.6, -1.25, 3, 20),
]
TEST = [
    (3.0, 4.6, 13, 3),
    (1.8, 2.95, 25, 8),
    (0.63, 1.75, 45, 14),
    (0.0, 0.61, 12, 23),
    (-1.2, -0.02, 30, 82),
    (-4.1, -1.22, 15, 130),
]


def generate_spaced_scores(ranges, random):
    """Space the scores evenly in each range. The classes alternate, a negative first."""
    labels = []
    scores = []
    for low, high, positive_count, negative_count in ranges:
        positions = [(index / negative_count, 0) for index in range(negative_count)]
        positions += [((index + 1) / positive_count, 1) for index in range(positive_count)]
        labels += [label for _, label in sorted(positions)]
        scores += np.linspace(high, low, len(positions)).round(3).tolist()
    return pl.DataFrame({"label": labels, "score": scores})[random.permutation(len(labels))]


def generate_weeks(random):
    """Generate six weeks in three countries, with 10% of the negatives. ES degrades in week 4."""
    frames = []
    for country, positive_count in (("DE", 60), ("ES", 90), ("FR", 120)):
        for week in range(6):
            label = np.repeat([1, 0], [positive_count, 200])
            signal = 2.2 - 0.55 * max(week - 2, 0) if country == "ES" else 2.2
            days = random.randint(7, size=len(label)) + 7 * week
            columns = {
                "day": [date(2026, 1, 5) + timedelta(int(day)) for day in days],
                "country": country,
                "label": label,
                "score": (random.normal(size=len(label)) + signal * label).round(2),
                "challenger": (random.normal(size=len(label)) + 2.1 * label).round(2),
            }
            frames.append(pl.DataFrame(columns))
    return pl.concat(frames).sort("day", "country", "score", maintain_order=True)


def generate_card_payments(random, card_count):
    """Generate every fraud and one in fifty other payments, scored by two models trained on such.

    `score` is calibrated for these rows, not for the population. `challenger` separates the easy
    cases better, and the hard ones no better. A stolen card is used about three times.
    """
    is_stolen = random.random(card_count) < 0.06
    card = np.repeat(np.arange(card_count), 1 + random.poisson(np.where(is_stolen, 2.0, 0.3)))
    label = is_stolen[card]
    card_noise = random.normal(size=(2, card_count))[:, card]
    noise = 0.6 * card_noise + 0.8 * random.normal(size=card_noise.shape)
    champion_signal = noise[0] + 2.2 * label
    challenger_signal = 0.9 * noise[0] + 0.436 * noise[1] + 2.2 * label
    challenger_signal += 0.6 * label * np.maximum(1.6 - challenger_signal, 0)
    odds = label.mean() / (1 - label.mean())
    score, challenger = (
        1 / (1 + np.exp(2.42 - 2.2 * signal) / odds)
        for signal in (champion_signal, challenger_signal)
    )
    amount = np.exp(4.4 + 1.3 * random.normal(size=len(card)))
    columns = {"card": 10_000 + card, "label": label * 1, "amount": amount.round(2)}
    return pl.DataFrame(columns | {"score": score.round(5), "challenger": challenger.round(5)})


def generate_payments(random, country, row_count, is_broken=False):
    """Generate payments, 8% of them fraud. A broken model input lowers scores, the frauds' most."""
    label = random.random(row_count) < 0.08
    signal = 0.7 if is_broken else 2.0
    offset = 3.0 if is_broken else 2.5
    logit = random.normal(size=row_count) + signal * label - offset
    score = (1 / (1 + np.exp(-logit))).round(3)
    return pl.DataFrame({"country": country, "score": score, "label": label * 1})


def write_monitoring_files(random, directory):
    """Write a reference with 20% of its negatives, and five full days. ES breaks on the last."""
    countries = ("DE", "ES", "FR")
    days = [date(2026, 3, day) for day in range(2, 7)]
    reference = pl.concat(generate_payments(random, country, 4000) for country in countries)
    is_kept = (reference["label"].to_numpy() == 1) | (random.random(reference.height) < 0.2)
    reference.filter(is_kept).write_csv(directory / "reference.csv")

    frames = []
    for day in days:
        for country in countries:
            is_broken = country == "ES" and day == days[-1]
            frames.append(generate_payments(random, country, 500, is_broken).with_columns(day=day))
    rows = pl.concat(frames).with_row_index("id", 1)
    rows.select("id", "day", "country", "score").write_csv(directory / "scores.csv")
    has_label = random.random(rows.height) < 0.98
    rows.filter(has_label)["id", "label"].write_csv(directory / "labels.csv")


def write_examples(directory):
    random = np.random.RandomState(0)  # Unlike that of Generator, its stream never changes.
    generate_spaced_scores(TUNING, random).write_csv(directory / "tuning.csv")
    generate_spaced_scores(TEST, random).write_csv(directory / "test.csv")
    generate_weeks(random).write_csv(directory / "weeks.csv")
    generate_card_payments(random, 5000).write_csv(directory / "fraud.csv")
    write_monitoring_files(random, directory)


if __name__ == "__main__":
    write_examples(Path(__file__).parent)
