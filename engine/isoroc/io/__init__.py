"""Input and output: any source into validated batches, and results into files.

`reader.py` is the entry point for input. This package computes no statistics.
"""
