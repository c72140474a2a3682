"""`evaluate` and `summarize` on Spark DataFrames. They need the extra isoroc[spark]."""

try:
    from isoroc.spark.functions import SparkEvaluation, evaluate, summarize
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"isoroc.spark needs {error.name}. In a clone of isoroc, run: pip install '.[spark]'"
    ) from error

__all__ = ["SparkEvaluation", "evaluate", "summarize"]
