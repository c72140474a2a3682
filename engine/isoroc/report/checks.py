"""Messages about the requirements and alarms of a monitoring summary."""

from isoroc.errors import escape_control_characters, format_count
from isoroc.formatting.numbers import format_number
from isoroc.monitoring.checks import CheckResult, GroupCheck
from isoroc.monitoring.result import SummaryResult
from isoroc.report.groups import SummaryRow, format_group_name

_MAX_LISTED_GROUPS = 20


def format_group_check(group_check: GroupCheck) -> str:
    """Format `group_check`, such as "alarm if psi>0.1" or "require auc>0.8"."""
    prefix = "alarm if" if group_check.is_alarm else "require"
    return f"{prefix} {group_check.check}"


def format_failure_reason(group_check: GroupCheck, row: SummaryRow, compared_value: object) -> str:
    """Format the value or status by which `row` failed `group_check`.

    `compared_value` was compared with the check's target. It is a confidence bound if the check
    uses an interval, and None if it is undefined.
    """
    status = row["status"]
    if status == "no_rows" or compared_value is None:
        return "undefined" if status == "ok" else str(status)
    if not isinstance(compared_value, float):
        return str(compared_value)

    value_text = group_check.check.format_value(compared_value)
    if not group_check.uses_interval:
        return value_text
    estimate_text = format_number(row[group_check.check.name])
    relation = "at most" if group_check.bound_name.endswith("_high") else "at least"
    return f"{estimate_text} ({relation} {value_text}, allowing for chance)"


def format_failure_headline(result: CheckResult) -> str:
    """State in how many groups the check of `result` failed, or that it evaluated none."""
    group_check = result.group_check
    subject = f"The alarm {group_check.check}" if group_check.is_alarm else str(group_check.check)
    group_count_text = format_count(len(result.failed), "group")
    if not result.evaluated.any():
        return f"{subject} could judge none of {group_count_text}, and so does not pass."
    verb = "fires" if group_check.is_alarm else "fails"
    return f"{subject} {verb} in {int(result.failed.sum()):,} of {group_count_text}:"


def format_check_failures(summary: SummaryResult) -> list[str]:
    """Return lines with a headline for each failed check, followed by its first failed groups."""
    lines = []
    for result in summary.checks.results:
        if result.failed.any():
            lines.append(format_failure_headline(result))
            lines += _format_failed_groups(summary, result)
    return lines


def format_check_notes(summary: SummaryResult) -> list[str]:
    """Return lines that count the groups that were exempt or had an undefined metric."""
    checks = summary.checks
    notes = []
    if checks.results and checks.min_rows:
        exempt_text = format_count(checks.exempt_count, "group")
        notes.append(f"Exempt, with under {format_count(checks.min_rows)}: {exempt_text}.")
    for result in checks.results:
        undefined_count = int((~result.evaluated).sum()) - checks.exempt_count
        if undefined_count and result.evaluated.any():
            check = result.group_check.check
            undefined_text = format_count(undefined_count, "group")
            notes.append(f"Not judged by {check}, with no {check.name}: {undefined_text}.")
    return notes


def _format_failed_groups(summary: SummaryResult, result: CheckResult) -> list[str]:
    (row_indices,) = (result.failed & result.evaluated).nonzero()
    lines = []
    for row_index in row_indices[:_MAX_LISTED_GROUPS].tolist():
        row = summary.frame.row(row_index, named=True)
        reason = format_failure_reason(result.group_check, row, result.values[row_index])
        lines.append(escape_control_characters(f"  {format_group_name(summary, row)}: {reason}"))
    if len(row_indices) > _MAX_LISTED_GROUPS:
        lines.append(f"  and {len(row_indices) - _MAX_LISTED_GROUPS:,} more")
    return lines
