import sys
from types import SimpleNamespace

import ml_dtypes
import numpy as np

from isoroc.io.sources.arrays import split_arrays
from source_support import LABELS, SCORES, assert_matches_sample
from support import override_sizes


class FakeTensor:
    """A torch tensor that NumPy accepts only after `detach`, `cpu` and `float`."""

    dtype = "torch.bfloat16"

    def __init__(self, *calls):
        self.calls = calls

    def detach(self):
        return FakeTensor(*self.calls, "detach")

    def cpu(self):
        return FakeTensor(*self.calls, "cpu")

    def float(self):
        return FakeTensor(*self.calls, "float")

    def __array__(self, dtype=None, copy=None):
        assert self.calls == ("detach", "cpu", "float")
        return np.float32(SCORES)


def test_split_arrays_accepts_bfloat16():
    assert_matches_sample(None, label=LABELS, score=np.array(SCORES, ml_dtypes.bfloat16))


def test_split_arrays_accepts_tensor(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=FakeTensor))
    assert_matches_sample(None, label=LABELS, score=FakeTensor())


def test_split_arrays_records_row_offsets():
    with override_sizes({"BATCH_ROWS": 2}):
        batches = split_arrays({"score": np.arange(5)})
    assert [batch.row_offset for batch in batches] == [0, 2, 4]
    assert [batch.columns["score"].tolist() for batch in batches] == [[0, 1], [2, 3], [4]]
