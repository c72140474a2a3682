"""Helpers for the tests of HTML reports."""

import json
import re
from contextlib import suppress

import pytest

import isoroc

ROW_COST_OPTIONS = {"cost_fn": "amount", "cost_flag": 3}
DISPLAYED_METRIC_PATTERN = re.compile(r"(\w+) ([-\d.,]*\d)(?:, |$)")


def read_page_data(path):
    """Parse the JSON that is embedded in the report at `path`."""
    html = path.read_text("utf-8")
    return json.loads(re.search(r'id="data">(.*?)</script>', html, re.DOTALL)[1])


def find_rule(evaluation, **objective):
    """Return the rule for `objective`, or None if no threshold satisfies its constraints."""
    with suppress(isoroc.InputError):
        return evaluation.rule(**objective)
    return None


def enter_prior(page, prior):
    """Type `prior` into the page, and wait until the charts are updated."""
    page.fill("#prior", str(prior))
    page.wait_for_function("(prior) => Number(document.body.dataset.prior) === prior", arg=prior)


def assert_rules_displayed(page, rules):
    """Check the slider's text and the marker labels. `rules` has a rule or None for each model."""
    lines = page.locator("#rules p").all_inner_texts()
    for line, rule in zip(lines, rules, strict=True):
        assert_line_describes_rule(line, rule)

    allowed_thresholds = {rule.threshold for rule in rules if rule}
    # A logarithmic axis cannot show a rule without false positives.
    required_thresholds = {rule.threshold for rule in rules if rule and rule.point.fp}
    for chart in page.locator("section .charts > div").all():
        labels = chart.locator(".role-mark.mark-text text").all_text_contents()
        actual_thresholds = {float(label) for label in labels if label not in ("", "nobody")}
        assert required_thresholds <= actual_thresholds <= allowed_thresholds


def assert_line_describes_rule(line, rule):
    """Check that `line` has the exact threshold of `rule` and its metrics."""
    assert "nearest" not in line
    if rule is None:
        assert "No threshold" in line
        return
    condition = "flag nobody" if rule.flags_nobody else f">= {rule.threshold!r}".removesuffix(".0")
    assert f"{condition}: " in line
    _, _, metrics_text = line.rpartition(": ")
    for name, value_text in DISPLAYED_METRIC_PATTERN.findall(metrics_text):
        actual = float(value_text.replace(",", ""))
        assert actual == pytest.approx(getattr(rule.point, name), rel=1e-3)
