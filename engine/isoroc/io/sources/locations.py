"""Locations (paths, glob patterns, directories and URIs), and their expansion into local files."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath
from urllib.parse import unquote

from isoroc.config.types import PathLike
from isoroc.errors import InputError
from isoroc.io.sources.input_file import InputFile, PipedFile
from isoroc.io.sources.redaction import redact_uri

STDIN_LOCATION = "-"
STDIN_NAME = "standard input"

_REMOTE_URI = re.compile(r"(?!file:)[a-z][a-z0-9+]+://", re.IGNORECASE)
_FILE_URI = re.compile(r"file://(?:localhost)?(?P<path>.*)", re.IGNORECASE | re.DOTALL)


def get_locations(data: object) -> list[PathLike]:
    """Return the locations in `data`, or an empty list unless it is a path or a list of paths."""
    if data is None:
        return []
    items = data if isinstance(data, list | tuple) else [data]
    locations = [item for item in items if isinstance(item, str | os.PathLike)]
    return locations if len(locations) == len(items) else []


def format_source_names(data: object) -> list[str]:
    """Return a display name, without credentials, for each location in `data`."""
    return [_format_location(location) for location in get_locations(data)]


def _format_location(location: PathLike) -> str:
    if location == STDIN_LOCATION:
        return STDIN_NAME
    name = os.fspath(location)
    return redact_uri(name) if is_uri(name) else name


def is_uri(location: PathLike) -> bool:
    """Return whether `location` is a URI with a scheme other than `file`."""
    return bool(_REMOTE_URI.match(os.fspath(location)))


def is_data_path(relative_path: PurePath) -> bool:
    """Return whether `relative_path`, which is relative to an input directory, is read as data.

    Spark and Hadoop write _SUCCESS, _temporary and .crc files beside the data. A partition
    directory (key=value) is data even if its name starts with "_" or ".".
    """
    return not any(name.startswith((".", "_")) and "=" not in name for name in relative_path.parts)


def find_glob_root(pattern: PurePath) -> PurePath:
    """Return the longest leading path of `pattern` that contains no wildcard."""
    for path in (pattern, *pattern.parents):
        if not glob.has_magic(str(path)):
            return path
    return pattern


def parse_local_path(location: PathLike) -> Path:
    """Convert a path or a file:// URI to a path, and expand a leading "~"."""
    if match := _FILE_URI.fullmatch(os.fspath(location)):
        location = unquote(match["path"])
    return Path(location).expanduser()


def list_local_paths(locations: Iterable[PathLike]) -> list[Path]:
    """List the absolute paths of the data files at `locations`, ignoring remote URIs."""
    local_locations = (location for location in locations if not is_uri(location))
    return [path.absolute() for location in local_locations for path in _expand_location(location)]


def list_local_files(location: PathLike) -> list[InputFile]:
    """List the data files at `location`. Named pipes and devices are consumed immediately."""
    location_path = parse_local_path(location)
    is_literal = os.path.exists(location_path)  # noqa: PTH110
    root = location_path if is_literal else find_glob_root(location_path)

    files: list[InputFile] = []
    for path in _expand_location(location):
        # A broken symbolic link counts as a regular file, so that opening it reports the error.
        if path.is_file() or not path.exists():
            depth = max(len(path.parts) - len(root.parts) - 1, 0)
            files.append(InputFile(str(path), depth))
        else:
            with path.open("rb") as pipe:
                files.append(PipedFile(str(path), pipe))
    return files


def _expand_location(location: PathLike) -> list[Path]:
    """List the data files at `location`. A path that exists is never treated as a glob pattern."""
    path = parse_local_path(location)
    if not os.path.lexists(path):
        return _expand_glob(path)
    if path.is_dir():
        return _expand_directory(path)
    return [path]


def _expand_glob(pattern: Path) -> list[Path]:
    root = find_glob_root(pattern)
    matches = sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
    paths: list[Path] = []
    for match in matches:
        if is_data_path(match.relative_to(root)):
            paths += _expand_location(match)
    # "**" matches a directory and also the files in it.
    return list(dict.fromkeys(paths))


def _expand_directory(root: Path) -> list[Path]:
    paths: list[Path] = []
    for directory, _, file_names in os.walk(root, followlinks=True, onerror=_raise_walk_error):
        paths += [Path(directory, file_name) for file_name in file_names]
    return sorted(path for path in paths if is_data_path(path.relative_to(root)))


def _raise_walk_error(error: OSError) -> None:
    raise InputError(f"Could not read {error.filename}: {error.strerror}.")
