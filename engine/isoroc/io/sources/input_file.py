"""The interface through which the readers access a file, for local files and pipes."""

import glob
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import IO
from urllib.parse import unquote

lazy import pyarrow as pa

from isoroc.runtime.spill import build_temp_write_error

_HEAD_BYTES = 4096
_COPY_BUFFER_BYTES = 1 << 20
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def _parse_partitions(directory_names: Iterable[str]) -> dict[str, str | None]:
    """Return the Hive partition values of the `directory_names` that have the form key=value."""
    partitions: dict[str, str | None] = {}
    for directory_name in directory_names:
        key, equals_sign, value = directory_name.partition("=")
        if key and equals_sign:
            partitions[unquote(key)] = None if value == _HIVE_NULL else unquote(value)
    return partitions


class InputFile:
    """A local file, and the base class of every other input file.

    Args:
        name: The path or URI. It contains no credentials, so it is safe to display.
        depth: The number of directories between the one that the user named and the file.

    Attributes:
        partitions: The Hive partition values of every directory in `name`.
        discovered_partitions: Those of the last `depth` directories only.
    """

    def __init__(self, name: str, depth: int = 0) -> None:
        directory_names = PurePath(name).parts[:-1]
        self.name = name
        self.partitions = _parse_partitions(directory_names)
        self.discovered_partitions = _parse_partitions(
            directory_names[len(directory_names) - depth :]
        )

    def open(self) -> IO[bytes]:
        """Open the file as a seekable binary stream."""
        return Path(self.name).open("rb")

    def open_for_arrow(self) -> pa.NativeFile:
        """Open the file as a pyarrow stream that several threads may read concurrently."""
        return pa.OSFile(os.fsencode(self.name))

    def read_head(self) -> bytes:
        """Read the first bytes of the file, which identify its format."""
        with self.open() as stream:
            return stream.read(_HEAD_BYTES)

    def list_ancestors(self) -> list[str]:
        """List the directories that contain the file, before and after resolving symbolic links."""
        path = Path(self.name)
        return [str(ancestor) for ancestor in (*path.absolute().parents, *path.resolve().parents)]

    def is_directory(self, path: str) -> bool:
        """Return whether `path` is a directory on this file's file system, without raising."""
        return os.path.isdir(path)  # noqa: PTH112

    def list_directory(self, directory: str) -> list[str]:
        """List the names of the entries of `directory` on this file's file system."""
        return glob.glob("*", root_dir=directory)  # noqa: PTH207

    def format_error(self, error: BaseException) -> str:
        """Return the cause of `error`, without the traces and query plans that libraries append."""
        error_number = getattr(error, "errno", None)
        message = os.strerror(error_number) if error_number else str(error)
        return message.strip().partition("\n")[0]


class PipedFile(InputFile):
    """The content of `pipe`, copied to an anonymous temporary file because the readers seek."""

    def __init__(self, name: str, pipe: IO[bytes]) -> None:
        super().__init__(name)
        self._temp_file = tempfile.TemporaryFile(prefix="isoroc-")  # noqa: SIM115
        weakref.finalize(self, self._temp_file.raw.close)
        try:
            shutil.copyfileobj(pipe, self._temp_file, _COPY_BUFFER_BYTES)
            self._temp_file.flush()
        except OSError as error:
            raise build_temp_write_error(error) from None

    def open(self) -> IO[bytes]:
        """Open the temporary file at its start. All streams share one file offset."""
        stream = os.fdopen(os.dup(self._temp_file.fileno()), "rb")
        stream.seek(0)
        return stream

    def open_for_arrow(self) -> pa.NativeFile:
        """Open the temporary file as a pyarrow stream."""
        return pa.PythonFile(self.open(), "r")

    def list_ancestors(self) -> list[str]:
        """Return an empty list, because a pipe's content is in no directory."""
        return []
