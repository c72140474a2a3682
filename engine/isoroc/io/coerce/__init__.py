"""Conversion of input columns to numbers, labels, keys and timestamps."""
