"""Jobs: from a `JobConfig` to a `QueryPlan`, and through an `Executor` to a result."""
