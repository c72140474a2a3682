"""A search that prunes shards and tiles finds the optimum of the full table."""

import math

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import isoroc
from curve_support import evaluate_case
from isoroc.kernels.metrics import METRICS
from support import approx_value, cases, generate_binormal, override_sizes, size_overrides

metric_names = st.sampled_from(list(METRICS))


def add_row_costs(case):
    labels, scores, options = case
    amounts = [1.0 + 7 * (index % 3) for index in range(len(labels))]
    costs = {"cost_fn": amounts, "cost_fp": amounts[::-1], "cost_flag": 0.5}
    return labels, scores, options | costs


def draw_constraint(data, table, name):
    """Draw an optional constraint on the column `name`, and return it with the feasible rows."""
    values = table[name].drop_nulls().to_list()
    if not values:
        return {}, table
    option = data.draw(st.sampled_from([None, "at_least", "at_most"]))
    if option is None:
        return {}, table

    min_value, max_value = METRICS[name].value_range
    target = min(max(data.draw(st.sampled_from(values)), min_value), max_value)
    sign = 1 if option == "at_least" else -1
    margins = (table[name] - target).fill_nan(0) * sign
    tolerance = 1e-12 * abs(target) if math.isfinite(target) else 0
    return {option: {name: target}}, table.filter(margins >= -tolerance)


@given(cases(40), size_overrides, st.data())
def test_shard_pruning_finds_the_optimum_of_the_table(case, overrides, data):
    criterion = data.draw(metric_names)
    constrained_name = data.draw(metric_names)
    if data.draw(st.booleans()):
        case = add_row_costs(case)
    with override_sizes(overrides):
        evaluation = evaluate_case(case)
        table = evaluation.table(["threshold", "tp", "fp", criterion, constrained_name])
        constraint, feasible = draw_constraint(data, table.drop_nulls(criterion), constrained_name)
        assume(feasible.height)
        actual = getattr(evaluation.best(criterion, **constraint), criterion)
    best_index = (feasible[criterion] * METRICS[criterion].sense).arg_max()
    assert actual == approx_value(feasible[criterion][best_index], 1e-9)


@pytest.mark.parametrize("criterion", [name for name in METRICS if METRICS[name].is_monotone])
@pytest.mark.parametrize("options", [{}, {"prior": 0.01}])
def test_monotone_search_finds_the_optimum_of_the_table(criterion, options):
    evaluation = isoroc.evaluate(*generate_binormal(50_000), **options)
    table = evaluation.table(["threshold", criterion])
    assert evaluation.best(criterion).threshold == table["threshold"][table[criterion].arg_max()]
