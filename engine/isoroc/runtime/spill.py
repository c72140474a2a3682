"""Spill arrays to a temporary file, and map them back into memory.

The file has no directory entry, so no other user can open it, and the operating system reclaims it
however the process ends.
"""

import mmap
import pickle
import tempfile
import weakref
from collections.abc import Callable
from itertools import accumulate, pairwise

from isoroc.errors import InputError

_OUT_OF_BAND_PROTOCOL = 5  # The first pickle protocol that can hand over buffers without a copy.
_PADDING_DIVISOR = 8  # An extent is 1/8 larger than its data, so that a replacement usually fits.


class SpillFile:
    """A temporary file that stores each value in an extent: a page-aligned range of bytes."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="isoroc-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._allocated_bytes = 0

    def store[T](self, value: T, overwrite: Spilled[T] | None = None) -> Spilled[T]:
        """Write the arrays of `value` to the file. The rest of its pickle stays in memory.

        If the arrays fit in the extent of `overwrite`, they reuse it and invalidate that handle.
        """
        pickle_buffers: list[pickle.PickleBuffer] = []
        metadata = pickle.dumps(value, _OUT_OF_BAND_PROTOCOL, buffer_callback=pickle_buffers.append)
        buffers = [buffer.raw() for buffer in pickle_buffers]
        buffer_offsets = [0, *accumulate(buffer.nbytes for buffer in buffers)]
        byte_count = buffer_offsets[-1]
        if overwrite is not None and byte_count <= len(overwrite.extent):
            extent = overwrite.extent
        else:
            extent = self._allocate_extent(byte_count)
        self._write_buffers(extent.start, buffers)
        return Spilled(self, metadata, extent, buffer_offsets)

    def map_bytes(self, offset: int, byte_count: int) -> mmap.mmap:
        """Map `byte_count` bytes at `offset` copy-on-write, so that writes never reach the file."""
        return mmap.mmap(self._file.fileno(), byte_count, access=mmap.ACCESS_COPY, offset=offset)

    def _allocate_extent(self, byte_count: int) -> range:
        padded_bytes = byte_count + byte_count // _PADDING_DIVISOR
        alignment_bytes = -padded_bytes % mmap.ALLOCATIONGRANULARITY
        start = self._allocated_bytes
        stop = start + padded_bytes + alignment_bytes
        self._allocated_bytes = stop
        return range(start, stop)

    def _write_buffers(self, offset: int, buffers: list[memoryview]) -> None:
        try:
            self._file.seek(offset)
            for buffer in buffers:
                remaining = buffer
                while remaining:  # An unbuffered write may be partial.
                    written_bytes = self._file.write(remaining)
                    remaining = remaining[written_bytes:]
        except OSError as error:
            raise build_temp_write_error(error) from None


class Spilled[T]:
    """A handle to a value in a `SpillFile`. Pickling the handle pickles the value.

    Attributes:
        extent: The byte range of the file that is reserved for the value.
    """

    def __init__(
        self, file: SpillFile, metadata: bytes, extent: range, buffer_offsets: list[int]
    ) -> None:
        self.extent = extent
        self._file = file
        self._metadata = metadata
        self._buffer_offsets = buffer_offsets

    def __reduce__(self) -> tuple[Callable[[T], T], tuple[T]]:
        return load_spilled, (self.load(),)

    def load(self) -> T:
        """Rebuild the value on a new memory map, whose pages are released with the result."""
        data = memoryview(self._file.map_bytes(self.extent.start, self._buffer_offsets[-1]))
        buffers = (data[start:stop] for start, stop in pairwise(self._buffer_offsets))
        value: T = pickle.loads(self._metadata, buffers=buffers)
        return value


def load_spilled[T](stored: T | Spilled[T]) -> T:
    """Load `stored` if it was spilled, or else return it unchanged."""
    return stored.load() if isinstance(stored, Spilled) else stored


def build_temp_write_error(error: OSError) -> InputError:
    """Convert an `error` from writing a temporary file to an InputError that lists remedies."""
    return InputError(
        f"Could not write temporary data in {tempfile.gettempdir()}: {error.strerror}. "
        "Free disk space there, set TMPDIR to a directory on a larger disk, or allow more memory."
    )
