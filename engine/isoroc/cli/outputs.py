"""The files that a command writes, the text that it prints, and its exit status."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import click

from isoroc.errors import InputError, validate_report_extra
from isoroc.io.sources.locations import get_locations, list_local_paths
from isoroc.io.writers.atomic import open_atomic
from isoroc.io.writers.json import format_json

logger = logging.getLogger("isoroc")

CHECK_FAILED_STATUS = 3


def list_input_paths(sources: Iterable[object]) -> list[Path]:
    """Return the local files that these option values name, which no output may replace."""
    locations = (location for source in sources for location in get_locations(source))
    return list_local_paths("/dev/stdin" if location == "-" else location for location in locations)


class OutputFiles(ExitStack):
    """The outputs of one command. They replace their paths only if the `with` block succeeds."""

    def __init__(self, *sources: object) -> None:
        """Protect the input files that the option values `sources` name."""
        super().__init__()
        self._input_paths = list_input_paths(sources)
        self._files: dict[Path, IO[bytes]] = {}

    def open_file(self, path: str) -> IO[bytes]:
        """Open the output `path`. Call it before the work, so that a bad path fails early."""
        resolved_path = Path(path).expanduser().resolve()
        if resolved_path in self._files:
            raise InputError(f"{path} is named for two outputs.")
        self._files[resolved_path] = self.enter_context(open_atomic(path, self._input_paths))
        return self._files[resolved_path]

    def open_report(self, path: str | None) -> IO[bytes] | None:
        """Open the HTML report `path`, or return None if there is none."""
        if path is None:
            return None
        validate_report_extra()
        return self.open_file(path)

    def flush(self) -> None:
        """Flush every file, so that a full disk is detected before any old file is replaced."""
        for file in self._files.values():
            file.flush()


def clear_progress() -> None:
    """Erase the progress line, if standard error shows one."""
    logger.info("")  # The progress handler overwrites its line with each message.


def print_result(result: object, failures: Sequence[str] = (), notes: Sequence[str] = ()) -> int:
    """Print `result` as text or JSON, then any `notes` and `failures`. Return the exit status."""
    clear_progress()
    click.echo(result if isinstance(result, str) else format_json(result, indent=2))
    if notes or failures:
        click.echo("\n".join([*notes, *failures]), err=True)
    return CHECK_FAILED_STATUS if failures else 0
