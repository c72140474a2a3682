"""Display elements, and their renderers for a terminal (text) and for a notebook (HTML).

Elements contain plain text without markup. The text renderer escapes control characters, and the
HTML renderer escapes markup.
"""

import html
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

lazy from tabulate import tabulate  # The import is slow, and most jobs print no table.

from isoroc.errors import escape_control_characters

_LINE_WIDTH = 96
_SECTION_INDENT = "  "
_NOTEBOOK_STYLE = "<style>.isoroc td, .isoroc th { text-align: left !important; }</style>"

type TableRows = list[list[str]]


class Section(NamedTuple):
    """A table with a heading."""

    heading: str
    rows: TableRows  # The first row contains the column titles.
    note: str = ""  # Only HTML reports show it.


type Element = str | TableRows | Section  # A paragraph, key-value rows, or a table.


def format_grid(rows: TableRows, indent: str = "") -> str:
    """Format `rows` as left-aligned columns, with `indent` at the start of each line."""
    escaped_rows = [[escape_control_characters(cell) for cell in row] for row in rows]
    grid = tabulate(escaped_rows, tablefmt="plain", disable_numparse=True)
    return textwrap.indent(grid, indent)


def render_text(elements: Sequence[Element]) -> str:
    """Render `elements` as plain text, separated by blank lines."""
    return "\n\n".join(map(_render_text_element, elements))


def render_html(elements: Sequence[Element]) -> str:
    """Render `elements` as an HTML fragment."""
    body = "".join(map(_render_html_element, elements))
    return f'<div class="isoroc">{_NOTEBOOK_STYLE}{body}</div>'


def _render_text_element(element: Element) -> str:
    if isinstance(element, str):
        paragraph = escape_control_characters(element)
        return textwrap.fill(paragraph, _LINE_WIDTH, break_on_hyphens=False, break_long_words=False)
    if isinstance(element, Section):
        heading = escape_control_characters(element.heading)
        grid = format_grid(element.rows, _SECTION_INDENT)
        return "\n".join(text for text in (heading, grid) if text)
    return format_grid(element)


def _render_html_element(element: Element) -> str:
    if isinstance(element, str):
        return f"<p>{html.escape(element)}</p>"
    # `tabulate` escapes the cells.
    if isinstance(element, Section):
        table = tabulate(element.rows, headers="firstrow", tablefmt="html", disable_numparse=True)
        return f"<p><b>{html.escape(element.heading)}</b></p>{table}"
    return tabulate(element, tablefmt="html", disable_numparse=True)
