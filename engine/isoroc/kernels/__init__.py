"""Array kernels compiled by numba: partitioning, sorting, the sweep, and the metric formulas.

A kernel processes many curves in one call. Each curve is a subarray of the same flat arrays, and
`offsets[i] : offsets[i + 1]` is subarray `i`. It holds a group, a bootstrap draw or a score range.
"""
