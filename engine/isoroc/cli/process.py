"""The process around a command: its exit status, signals, standard streams and progress line."""

import gc
import logging
import os
import signal
import sys
import time
from contextlib import suppress
from io import TextIOWrapper
from typing import NoReturn

import click

from isoroc.errors import InputError, escape_control_characters
lazy from isoroc.cli.commands import command_group

logger = logging.getLogger("isoroc")

_PROGRESS_DELAY_SECONDS = 1.0
_BAD_INPUT_STATUS = 2
_SIGNAL_STATUS_OFFSET = 128  # A shell reports death by signal N as this plus N.
_SIGPIPE = 13  # The `signal` module lacks it on Windows.
# At the default, traversing the libraries' objects takes a tenth of a short run.
_GC_THRESHOLD = 200_000


class _ProgressHandler(logging.Handler):
    """Shows each log record on one terminal line, which the next output overwrites."""

    def __init__(self) -> None:
        super().__init__()
        self._start_time = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        is_slow_job = time.monotonic() - self._start_time > _PROGRESS_DELAY_SECONDS
        if record.levelno >= logging.INFO or is_slow_job:
            sys.stderr.write(f"\r\x1b[K{record.getMessage()}\r")
            sys.stderr.flush()


def _reopen_stdout() -> None:
    """Buffer standard output despite PYTHONUNBUFFERED: only a buffer detects a short write."""
    if sys.stdout is None:
        raise InputError("Standard output is closed. To discard it, send it to /dev/null.")
    buffer = os.fdopen(1, "wb", closefd=False)
    sys.stdout = TextIOWrapper(buffer, sys.stdout.encoding, "backslashreplace")


def run_command(arguments: list[str]) -> int:
    """Run the command that `arguments` name, report any error, and return the exit status."""
    try:
        with command_group.make_context("isoroc", arguments) as context:
            return int(command_group.invoke(context) or 0)
    except click.exceptions.Exit as exit_request:
        return exit_request.exit_code
    except click.ClickException as error:
        error.show()
        return _BAD_INPUT_STATUS
    except BrokenPipeError:
        return _SIGNAL_STATUS_OFFSET + _SIGPIPE
    except KeyboardInterrupt:
        return _SIGNAL_STATUS_OFFSET + signal.SIGINT
    except (InputError, OSError, MemoryError) as error:
        return _report_error(error)


def _report_error(error: Exception) -> int:
    logger.info("")  # This erases the progress line.
    message = str(error) or "Out of memory. Set a limit with --memory."
    with suppress(OSError):
        click.echo(f"Error: {escape_control_characters(message)}", err=True)
    return _BAD_INPUT_STATUS


def main() -> NoReturn:
    """Run the command in `sys.argv`, and end the process."""
    gc.set_threshold(_GC_THRESHOLD)
    # An exception unwinds the stack, so that temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_SIGNAL_STATUS_OFFSET + number))
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115
    if sys.stderr.isatty():
        logger.setLevel(logging.DEBUG)
        logger.addHandler(_ProgressHandler())
    try:
        _reopen_stdout()
        status = run_command(sys.argv[1:])
    except (InputError, OSError) as error:
        status = _report_error(error)
    except SystemExit as exit_request:
        status = exit_request.code if isinstance(exit_request.code, int) else 1
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    # Every output is closed by now, and tearing down numba and Polars would only take time.
    os._exit(status)
