"""Threads, memory limits and temporary files. This layer is independent of scores and metrics."""
