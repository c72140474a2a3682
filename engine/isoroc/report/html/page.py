"""Rendering of a report as one HTML file that embeds its data, styles and scripts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata, resources

import altair as alt
import jinja2
import vl_convert

from isoroc.formatting.elements import Section, TableRows
from isoroc.io.writers.json import format_json
from isoroc.kernels.jit import cache
from isoroc.report.charts.theme import UNROUNDED_FIELDS, Chart
from isoroc.report.json import Document

_DATA_SIGNIFICANT_DIGITS = 7


@dataclass(frozen=True, kw_only=True)
class PageContent:
    """The content of a report, in display order. The template escapes all text."""

    subtitle: str
    title: str
    introduction: Sequence[str]
    warnings: Sequence[str]
    alert_sections: Sequence[Section] = ()
    assumption_rows: TableRows
    overall_rows: TableRows = field(default_factory=list)
    main_sections: Sequence[Section] = ()
    slider: Document | None = None  # A result of `slider.serialize_slider`.
    charts: Mapping[str, Chart]  # They follow the slider, if there is one.
    chart_note: str
    static_chart_heading: str = ""
    static_charts: Mapping[str, Chart] = field(default_factory=dict)  # They ignore the slider.
    detail_sections: Sequence[Section]
    glossary_rows: TableRows


def render_page(content: PageContent) -> bytes:
    """Render `content` as UTF-8 HTML."""
    data = {
        "charts": _serialize_charts(content.charts),
        "staticCharts": _serialize_charts(content.static_charts),
        "slider": content.slider,
    }
    # An unescaped "<" in a column name or key could close the script element.
    data_json = format_json(data).replace("<", "\\u003c")

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string(_read_resource("page.html"))
    html = template.render(
        content=content,
        data_json=data_json,
        vega_bundle=_load_vega_bundle(),
        page_script=_read_resource("page.js"),
    )
    return html.encode()


def _read_resource(file_name: str) -> str:
    return resources.files(__package__).joinpath(file_name).read_text("utf-8")


def _load_vega_bundle() -> str:
    """Return the JavaScript of Vega, Vega-Lite and Vega-Embed.

    Bundling takes longer than the rest of a report, so the result is stored in the kernel cache.
    """
    vega_lite_version = ".".join(alt.SCHEMA_VERSION.split(".")[:2])
    entry_name = f"vega-{vega_lite_version}-{metadata.version('vl-convert-python')}.js"
    cached_bundle = cache.load_entry(entry_name)
    if cached_bundle:
        return cached_bundle.decode()
    bundle = vl_convert.javascript_bundle(vl_version=vega_lite_version)  # type: ignore[call-arg]
    cache.save_entry(entry_name, bundle.encode())
    return bundle


def _serialize_charts(charts: Mapping[str, Chart]) -> dict[str, Document]:
    """Convert `charts` to Vega-Lite specifications whose datasets are stored by column."""
    specs = {}
    for chart_name, chart in charts.items():
        spec = chart.to_dict(validate=False)
        datasets = spec.get("datasets", {})
        spec["datasets"] = {name: _convert_to_columns(rows) for name, rows in datasets.items()}
        specs[chart_name] = spec
    return specs


def _convert_to_columns(rows: Sequence[Mapping[str, object]]) -> dict[str, list[object]]:
    """Transpose and round `rows`, which reduces their JSON to a third of its size."""
    if not rows:
        return {}
    return {name: [_round_field(name, row[name]) for row in rows] for name in rows[0]}


def _round_field(field_name: str, value: object) -> object:
    """Remove digits that no tooltip shows."""
    if isinstance(value, float) and field_name not in UNROUNDED_FIELDS:
        return float(f"{value:.{_DATA_SIGNIFICANT_DIGITS}g}")
    return value
