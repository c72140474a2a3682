"""The sweep from the rows of a shard to ROC points, and the statistics of those points."""
