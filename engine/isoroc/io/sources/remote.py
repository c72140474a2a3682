"""Files in object stores, accessed through pyarrow. No error message contains a secret."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import IO, cast

import pyarrow as pa
from pyarrow import fs

from isoroc.errors import InputError, UnknownNameError
from isoroc.io.sources.delta import DeltaTable
from isoroc.io.sources.input_file import InputFile
from isoroc.io.sources.locations import find_glob_root, is_data_path
from isoroc.io.sources.redaction import redact_error, redact_uri
from isoroc.io.sources.tables import DELTA_LOG_DIRECTORY

_PROVIDERS_BY_SCHEME = {
    "s3": "S3",
    "s3a": "S3",
    "gs": "Gcs",
    "gcs": "Gcs",
    "az": "Azure",
    "abfs": "Azure",
    "abfss": "Azure",
}
_BOOLEAN_VALUES = {"true": True, "false": False, "1": True, "0": False, "yes": True, "no": False}
_BOOLEAN_OPTION_PREFIXES = (
    "anonymous",
    "background_writes",
    "force_virtual_addressing",
    "allow_",
    "check_",
)
_INTEGER_OPTIONS = ("request_timeout", "connect_timeout", "load_frequency")

# This maps the S3 option names of Polars and s3fs to those of pyarrow.
_S3_OPTION_ALIASES = {
    "access_key_id": "access_key",
    "key": "access_key",
    "secret_access_key": "secret_key",
    "secret": "secret_key",
    "token": "session_token",
    "endpoint": "endpoint_override",
    "endpoint_url": "endpoint_override",
    "default_region": "region",
}
_S3_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")


@dataclass(frozen=True)
class _ObjectStore:
    """A connection to an object store."""

    scheme: str
    file_system: fs.FileSystem
    storage_options: Mapping[str, object] = field(repr=False)


class _RemoteFile(InputFile):
    """The object in `store` at `path`, which starts with the bucket name."""

    def __init__(self, store: _ObjectStore, path: str, depth: int = 0) -> None:
        super().__init__(f"{store.scheme}://{path}", depth)
        self._file_system = store.file_system
        self._storage_options = store.storage_options
        self._path = path

    def open(self) -> IO[bytes]:
        return cast(IO[bytes], self.open_for_arrow())

    def open_for_arrow(self) -> pa.NativeFile:
        return self._file_system.open_input_file(self._path)

    def list_ancestors(self) -> list[str]:
        # The last parent is ".", which is above the bucket.
        return [str(ancestor) for ancestor in PurePosixPath(self._path).parents[:-1]]

    def is_directory(self, path: str) -> bool:
        try:
            return bool(self._file_system.get_file_info(path).type == fs.FileType.Directory)
        except OSError:  # Credentials often grant access below one prefix only.
            return False

    def list_directory(self, directory: str) -> list[str]:
        entries = self._file_system.get_file_info(fs.FileSelector(directory))
        return [entry.base_name for entry in entries]

    def format_error(self, error: BaseException) -> str:
        return redact_error(error, self._storage_options)


def list_remote_files(uri: str, storage_options: Mapping[str, object]) -> list[InputFile]:
    """List the data files at `uri`, which names an object, a prefix or a glob pattern.

    Raises:
        InputError: The URI is invalid, the store cannot be read, or no file matches.
    """
    _validate_uri(uri)
    scheme, _, path = uri.partition("://")
    try:
        file_system, path = _open_file_system(scheme, path.rstrip("/"), storage_options)
        files = _list_objects(_ObjectStore(scheme, file_system, storage_options), path, uri)
    except (OSError, TypeError, ValueError, pa.ArrowException) as error:
        reason = redact_error(error, storage_options)
    else:
        if files:
            return files
        reason = "no data file was found there"
    # Outside the handler, the error has no chained exception that could contain a secret.
    raise InputError(f"Could not read {uri}: {reason}.")


def _validate_uri(uri: str) -> None:
    """Raise InputError if `uri` has an unknown scheme or contains credentials."""
    redacted_uri = redact_uri(uri)
    scheme, _, _ = redacted_uri.partition("://")
    if scheme.lower() not in _PROVIDERS_BY_SCHEME:
        raise UnknownNameError.from_candidates("URI scheme", scheme, _PROVIDERS_BY_SCHEME)
    if redacted_uri != uri:
        raise InputError(
            f"Pass the credentials and options for {redacted_uri} as storage_options "
            "(--storage-option), not inside the URI."
        )


def _open_file_system(
    scheme: str, path: str, storage_options: Mapping[str, object]
) -> tuple[fs.FileSystem, str]:
    """Return the file system for `scheme`, and `path` in the form that it expects."""
    provider = _PROVIDERS_BY_SCHEME[scheme.lower()]
    options = dict(storage_options)
    bucket, slash, key = path.partition("/")
    if provider == "S3":
        options = _translate_s3_options(options, bucket)
    elif provider == "Azure" and "@" in bucket:
        # The bucket has the form container@account.dfs.core.windows.net.
        container, _, host = bucket.partition("@")
        account_name, _, _ = host.partition(".")
        options.setdefault("account_name", account_name)
        path = container + slash + key

    parsed_options = {name: _parse_option(name, value) for name, value in options.items()}
    file_system_class = getattr(fs, f"{provider}FileSystem")
    return file_system_class(**parsed_options), path


def _translate_s3_options(storage_options: Mapping[str, object], bucket: str) -> dict[str, object]:
    """Return `storage_options` under pyarrow's names, with the region of `bucket` if needed."""
    options = {}
    for name, value in storage_options.items():
        short_name = name.lower().removeprefix("aws_")
        options[_S3_OPTION_ALIASES.get(short_name, short_name)] = value
    options.pop("allow_http", None)  # pyarrow takes the protocol from the endpoint's scheme.

    has_endpoint = "endpoint_override" in options or any(
        variable in os.environ for variable in _S3_ENDPOINT_VARIABLES
    )
    if not has_endpoint and "region" not in options:
        with suppress(OSError):  # pyarrow then falls back to the region in the environment.
            options["region"] = fs.resolve_s3_region(bucket)
    return options


def _parse_option(name: str, value: object) -> object:
    """Convert a string from the command line. pyarrow would treat even "false" as true."""
    if not isinstance(value, str):
        return value
    if name.startswith(_BOOLEAN_OPTION_PREFIXES):
        if value.lower() not in _BOOLEAN_VALUES:
            # The caller embeds this message in a sentence. It omits the value, a possible secret.
            raise InputError(f"the storage option {name} must be true or false")
        return _BOOLEAN_VALUES[value.lower()]
    return int(value) if name in _INTEGER_OPTIONS else value


def _list_objects(store: _ObjectStore, path: str, uri: str) -> list[InputFile]:
    """List the data files or the Delta table at `path`, which is the path of `uri` in `store`."""
    if store.file_system.get_file_info(path).is_file:
        return [_RemoteFile(store, path)]

    root = find_glob_root(PurePosixPath(path))
    pattern = PurePosixPath(path).parts[len(root.parts) :]
    selector = fs.FileSelector(str(root), allow_not_found=True, recursive=True)
    relative_paths = sorted(
        PurePosixPath(entry.path).relative_to(root)
        for entry in store.file_system.get_file_info(selector)
        if entry.is_file
    )
    top_level_names = (relative_path.parts[0] for relative_path in relative_paths)
    if not pattern and DELTA_LOG_DIRECTORY in top_level_names:
        return [DeltaTable(uri, store.storage_options)]
    return [
        _RemoteFile(store, str(root / relative_path), depth=len(relative_path.parts) - 1)
        for relative_path in relative_paths
        if is_data_path(relative_path) and _is_glob_match(relative_path.parts, pattern)
    ]


def _is_glob_match(names: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Return whether `pattern` matches a path or one of its ancestors.

    `names` and `pattern` both have one element for each path component.
    """
    if not pattern:
        return True
    if not names:
        return False
    if pattern[0] == "**":
        return _is_glob_match(names, pattern[1:]) or _is_glob_match(names[1:], pattern)
    return fnmatchcase(names[0], pattern[0]) and _is_glob_match(names[1:], pattern[1:])
