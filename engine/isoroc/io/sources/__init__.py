"""Readers that turn arrays, data frames and files into `RawBatch` objects.

The entry points are `arrays.split_arrays`, `frames.read_frame` and `files.read_files`.
"""
