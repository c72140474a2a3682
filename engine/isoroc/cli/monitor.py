"""`isoroc monitor`."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import click

from isoroc.cli.outputs import OutputFiles, clear_progress, print_result
from isoroc.config.cli_options import OutputOptions
from isoroc.config.job import JobConfig
from isoroc.errors import InputError
from isoroc.execution.executor import LocalExecutor
from isoroc.execution.monitor import MonitorJob
from isoroc.io.writers.formats import (
    escape_formulas,
    get_output_format,
    is_spreadsheet_text,
    write_frames,
)
from isoroc.io.writers.json import format_json
from isoroc.monitoring.result import SummaryResult
from isoroc.report.checks import format_check_failures, format_check_notes
from isoroc.report.monitoring import format_summary, serialize_summary_header
lazy from isoroc.report.html.monitoring import render_monitoring_page
lazy from isoroc.report.prometheus import iter_textfile, validate_label_names

_PROMETHEUS_FORMAT = ".prom"


def run_monitor_command(config: JobConfig) -> int:
    """Measure every group, write the requested files, and print the summary."""
    output = config.output
    _validate_outputs(output)
    job = MonitorJob.from_config(config)

    sources = (
        config.inputs.data,
        config.labelling.labels,
        config.reference.reference,
        config.rule.rule,
    )
    with OutputFiles(*sources) as files:
        output_files = {path: files.open_file(path) for path in output.paths}
        report_file = files.open_report(output.report)
        summary = job.run(LocalExecutor(), with_rule_intervals=report_file is not None)
        for path, file in output_files.items():
            _write_summary(summary, file, path, output.prom_labels)
        if report_file:
            report_file.write(render_monitoring_page(summary))
        files.flush()

    failures = format_check_failures(summary)
    notes = format_check_notes(summary)
    if not output.json:
        return print_result(format_summary(summary), failures, notes)
    # The rows are streamed into the open JSON object, since there may be millions.
    clear_progress()
    header = format_json(serialize_summary_header(summary), indent=2).removesuffix("\n}")
    click.echo(f'{header},\n  "rows": ', nl=False)
    write_frames([summary.frame], sys.stdout.buffer, ".json")
    return print_result("}", failures, notes)


def _get_format(path: str) -> str:
    return get_output_format(path, (_PROMETHEUS_FORMAT,))


def _validate_outputs(output: OutputOptions) -> None:
    formats = [_get_format(path) for path in output.paths]
    if output.prom_labels is None:
        return
    validate_label_names(output.prom_labels)
    if _PROMETHEUS_FORMAT not in formats:
        raise InputError("--prom-label requires an --output that ends in .prom.")


def _write_summary(
    summary: SummaryResult, file: IO[bytes], path: str, prom_labels: Mapping[str, str] | None
) -> None:
    output_format = _get_format(path)
    if output_format == _PROMETHEUS_FORMAT:
        file.writelines(iter_textfile(summary, prom_labels or {"file": Path(path).stem}))
        return
    frame = summary.frame
    if is_spreadsheet_text(output_format):
        if summary.checks.results:
            frame = frame.with_columns(frame["failed"].list.join("; "))
        frame = escape_formulas(frame)
    write_frames([frame], file, output_format)
