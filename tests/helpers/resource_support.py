"""Large inputs and operating system limits for tests of resource handling."""

lazy import resource

import polars as pl

from support import generate_binormal

MAX_FILE_BYTES = 1 << 20


def write_binormal_parquet(path, row_count, **parquet_options):
    """Write the columns `label` and `score` to `path`, and return `path`."""
    labels, scores = generate_binormal(row_count)
    pl.DataFrame({"label": labels, "score": scores}).write_parquet(path, **parquet_options)
    return path


def build_file_size_limiter():
    """Return a `preexec_fn` that simulates a full disk by limiting files to `MAX_FILE_BYTES`."""
    set_limit = resource.setrlimit  # Resolve the import before the fork.
    return lambda: set_limit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))
