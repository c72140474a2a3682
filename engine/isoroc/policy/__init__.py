"""Threshold policy: objectives, optimization, deployable rules and model comparison."""
