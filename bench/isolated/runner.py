"""The entry point of the scripts in this directory: `script JOB ARRAYS.npz`."""

import json
import sys
from functools import partial

import numpy as np

from timing import measure_jobs


def run_job(jobs, prepare_array=np.asarray):
    """Time the one of `jobs` that the command line names, and print its seconds and answer."""
    job_name, path = sys.argv[1:]
    job = {job.__name__: job for job in jobs}[job_name]
    arrays = [prepare_array(array) for array in np.load(path).values()]
    (measurement,) = measure_jobs(partial(job, *arrays))
    print(json.dumps(measurement))
