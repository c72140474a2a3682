"""The expression tracer."""

import operator

import pytest

from isoroc.policy.expression import Expression


@pytest.mark.parametrize(
    ("function", "symbol"),
    [(operator.add, "+"), (operator.sub, "-"), (operator.mul, "*"), (operator.truediv, "/")],
)
def test_expression_preserves_operand_order(function, symbol):
    assert function(Expression("x"), Expression("y")).text == f"(x {symbol} y)"
    assert function(Expression("x"), 2.0).text == f"(x {symbol} 2.0)"
    assert function(2.0, Expression("x")).text == f"(2.0 {symbol} x)"
