"""Partition rows into buckets that can be swept independently.

A bucket is a group, or a range of sort keys between two splitters. A run is a set of rows that
were partitioned in one call. It consists of blocks, which are partitioned separately, so a bucket
has one fragment in each block. Gathering copies the fragments into contiguous subarrays.
"""
