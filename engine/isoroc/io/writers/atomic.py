"""Atomic output files, which appear either complete or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from isoroc.config.types import PathLike
from isoroc.errors import InputError
from isoroc.io.sources.locations import is_uri

_DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")
_DEFAULT_FILE_MODE = 0o666  # As in `open`. The umask applies to it.


def validate_output_path(output: PathLike, input_paths: Iterable[Path]) -> None:
    """Raise `InputError` unless `output` is a local file path other than the `input_paths`."""
    if is_uri(output) or str(output).startswith("file://"):
        raise InputError("Outputs must be local files. Write one, and then copy it to the store.")
    path = Path(output).expanduser()
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a directory. Name a file.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no directory {path.parent}.")
    if path.is_file() and any(other.exists() and path.samefile(other) for other in input_paths):
        raise InputError(f"{path} is an input, and would be overwritten. Name another output.")


def _open_unnamed_file(directory: Path) -> IO[bytes] | None:
    """Open a file without a name in `directory`, so that even SIGKILL leaves nothing behind.

    Return None if the platform or the file system lacks Linux's O_TMPFILE.
    """
    with suppress(AttributeError, OSError):
        if _DESCRIPTOR_DIRECTORY.is_dir():
            descriptor = os.open(directory, os.O_TMPFILE | os.O_WRONLY, _DEFAULT_FILE_MODE)
            return os.fdopen(descriptor, "wb")
    return None


def _link_unnamed_file(file: IO[bytes], path: Path) -> None:
    directory_descriptor = os.open(_DESCRIPTOR_DIRECTORY, os.O_RDONLY)
    try:
        os.link(str(file.fileno()), path, src_dir_fd=directory_descriptor)
    finally:
        os.close(directory_descriptor)


@contextmanager
def _open_replacement(target: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces `target`, and takes its mode, if the block succeeds."""
    temp_path = target.with_name(f".isoroc-{uuid.uuid4().hex}")
    unnamed_file = _open_unnamed_file(target.parent)
    try:
        with unnamed_file or temp_path.open("xb") as file:
            yield file
            file.flush()
            if unnamed_file:
                _link_unnamed_file(file, temp_path)
        if target.exists():
            shutil.copymode(target, temp_path)
        temp_path.replace(target)
    finally:
        with suppress(OSError):
            temp_path.unlink()


@contextmanager
def open_atomic(output: PathLike, input_paths: Iterable[Path]) -> Iterator[IO[bytes]]:
    """Open a binary file that becomes `output` only if the block exits without an exception.

    A pipe or device is written directly. `output` must not be one of `input_paths`. An `OSError`
    other than a broken pipe is raised as `InputError`.
    """
    validate_output_path(output, input_paths)
    path = Path(output).expanduser()
    try:
        is_special_file = path.exists() and not path.is_file()
        with path.open("wb") if is_special_file else _open_replacement(path.resolve()) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror or error}.") from None
