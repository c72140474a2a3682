"""The sizes of units of work.

No size depends on the thread count, so results do not either. Read them as `sizes.NAME` at the
time of use: tests reduce them to reach every code path with a few rows.
"""

BATCH_ROWS = 1 << 19  # Rows that are validated, partitioned or pre-aggregated in one call.
SHARD_ROWS = 1 << 17  # Rows that are swept in one call.
# Score buckets of the first partitioning pass. With more, their write positions miss the cache.
INITIAL_BUCKETS = 1 << 8
FIRST_RUN_ROWS = 1 << 21  # Rows of a stream that are buffered before the first run is partitioned.
RUN_ROWS = 1 << 24  # The maximum that is buffered for a later run.
SAMPLES_PER_BUCKET = 1 << 6  # Keys that are sampled per bucket to choose the splitters.
POINTS_PER_RANGE = 1 << 6  # Consecutive points of a shard that a search prunes together.
GROUPS_PER_CHUNK = 1 << 15  # Groups whose metrics are computed together.
