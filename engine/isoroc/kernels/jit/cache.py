"""An on-disk cache of compiled kernels.

numba's built-in cache becomes stale when a callee in another file changes, is corrupted when two
cold processes race on its index, and raises if no directory is writable. This cache has no index:
each kernel and signature is one file, named by a hash of all its dependencies. Code compiled for
the host's processor is preferred, and code for a compatible processor family is the fallback.
"""

import hashlib
import logging
import os
import pickle
import platform
import stat
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

logger = logging.getLogger("isoroc")

type Target = tuple[str, str, str]  # LLVM's target triple, processor name and feature list.

_X86_V3_FEATURES = (
    "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
)
_X86_FAMILIES = {
    "x86-64-v4": f"{_X86_V3_FEATURES} avx512f avx512bw avx512cd avx512dq avx512vl",
    "x86-64-v3": _X86_V3_FEATURES,
    "x86-64": "",
}
# LLVM's names for processor families, fastest first, and the features that each requires.
CPU_FAMILIES = _X86_FAMILIES if platform.machine() in ("x86_64", "AMD64") else {"generic": ""}

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_NAME_DIGEST_LENGTH = 32
_ENTRY_MODE = 0o644
_ROOT_USER_ID = 0


def list_compatible_targets(target: Target) -> list[Target]:
    """Return `target`, then the processor families whose code it can run, fastest first.

    If `target` is itself a family, there is no fallback, so that code is compiled for it.
    """
    triple, processor, features = target
    targets = [target]
    if processor in CPU_FAMILIES and not features:
        return targets
    available_features = set(features.split(","))
    for family, required_features in CPU_FAMILIES.items():
        if all(f"+{feature}" in available_features for feature in required_features.split()):
            targets.append((triple, family, ""))
    return targets


def load_entry(name: str) -> bytes:
    """Return the content saved as `name`, or b"" if it is absent, corrupt or untrusted."""
    for directory in _list_cache_directories():
        with suppress(OSError), (directory / name).open("rb") as file:
            if not _is_trusted(os.fstat(file.fileno())):
                continue
            checksum = file.read(_CHECKSUM_BYTES)
            content = file.read()
            if checksum == _compute_checksum(name, content):
                return content
    return b""


def save_entry(name: str, content: bytes) -> Path | None:
    """Save `content` as `name`, atomically, in the first writable cache directory.

    Returns that directory, or None if no directory is writable.
    """
    for directory in _list_cache_directories():
        temp_path = directory / uuid.uuid4().hex
        try:
            directory.mkdir(parents=True, exist_ok=True)
            temp_path.touch(_ENTRY_MODE, exist_ok=False)
            temp_path.write_bytes(_compute_checksum(name, content) + content)
            temp_path.replace(directory / name)
            return directory
        except OSError:
            with suppress(OSError):
                temp_path.unlink()
    return None


def _list_cache_directories() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "isoroc")]
    return [Path(__file__).parent / "__pycache__", Path(user_cache_dir("isoroc", appauthor=False))]


def _compute_checksum(name: str, content: bytes) -> bytes:
    """Hash `name` together with `content`, so that a renamed entry is invalid."""
    return hashlib.sha256(name.encode() + content).digest()


def _is_trusted(file_status: os.stat_result) -> bool:
    """Return whether only this user or root can have written the file, which runs as code."""
    if not hasattr(os, "geteuid"):
        return True
    has_trusted_owner = file_status.st_uid in (_ROOT_USER_ID, os.geteuid())
    return has_trusted_owner and not file_status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


@cache
def _compute_source_digest(relative_path: str) -> str:
    """Hash the Python source of a file or directory, given relative to the package root."""
    source = _read_source(resources.files("isoroc").joinpath(relative_path))
    return hashlib.sha256(source).hexdigest()


def _read_source(entry: Traversable) -> bytes:
    """Concatenate the .py files at or below `entry`, in name order."""
    if entry.is_dir() and entry.name != "__pycache__":
        children = sorted(entry.iterdir(), key=lambda child: child.name)
        return b"".join(map(_read_source, children))
    return entry.read_bytes() if entry.name.endswith(".py") else b""


class KernelCache(NullCache):  # type: ignore[misc]
    """numba's cache interface for one function. `on_miss` is called before each compilation."""

    def __init__(self, function: Callable[..., object], on_miss: Callable[[], None]) -> None:
        self._function = function
        self._on_miss = on_miss

    def load_overload(self, signature: object, target_context: Any) -> object:
        """Return the cached compile result for `signature`, or None to make numba compile it."""
        for target in list_compatible_targets(target_context.codegen().magic_tuple()):
            content = load_entry(self._build_entry_name(signature, target))
            if content:
                return CompileResult._rebuild(target_context, *pickle.loads(content))
        logger.info("Compiling for this machine; later runs will start at once")
        self._on_miss()
        return None

    def save_overload(self, signature: object, compile_result: Any) -> None:
        """Save `compile_result` under its argument types and target."""
        argument_types = tuple(compile_result.signature.args)
        name = self._build_entry_name(argument_types, compile_result.codegen.magic_tuple())
        save_entry(name, dumps(compile_result._reduce()))

    def _build_entry_name(self, signature: object, target: Target) -> str:
        module_path = self._function.__module__.removeprefix("isoroc.").replace(".", "/") + ".py"
        # A kernel may call functions only from the `kernels` package and from its module.
        source_digests = (_compute_source_digest("kernels"), _compute_source_digest(module_path))
        environment = (numba.__version__, sys.version, target, numba.config.BOUNDSCHECK)
        dependencies = repr((source_digests, environment, signature))
        digest = hashlib.sha256(dependencies.encode()).hexdigest()
        return f"{self._function.__qualname__}-{digest[:_NAME_DIGEST_LENGTH]}.kernel"
