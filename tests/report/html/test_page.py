"""The layout and escaping that all reports share."""

import polars as pl
import pytest

import isoroc
from report_support import read_page_data
from support import FRAUD, WEEKS, generate_binormal, run_cli

pytestmark = [pytest.mark.slow, pytest.mark.extended]

MARKUP_NAME = '</script><img src=x onerror="console.error(1)">\'.[0]'
PHONE_WIDTH = 390
MIN_LABEL_HEIGHT = 6
GET_BOUNDING_BOXES = "(elements) => elements.map((element) => element.getBoundingClientRect())"
GET_SCALE_FACTORS = "(svgs) => svgs.map((svg) => svg.clientWidth / svg.getAttribute('width'))"


def test_render_page_escapes_markup_in_text_and_data(report_path):
    labels, scores = generate_binormal(100)
    rows = pl.DataFrame({"label": labels, MARKUP_NAME: scores})
    isoroc.evaluate("label", MARKUP_NAME, data=rows).report(report_path)
    assert "<img src=x" not in report_path.read_text("utf-8")
    (model,) = read_page_data(report_path)["slider"]["models"]
    assert any(MARKUP_NAME in rule["description"] for rule in model["rules"])


@pytest.mark.parametrize(
    "arguments",
    [
        ["evaluate"],
        ["compare", "--score", "challenger"],
        ["monitor", "--by", "country"],
        ["monitor", "--by", "country", "--time", "day", "--every", "1d", "--overall"],
    ],
    ids=" ".join,
)
def test_page_displays_markup_in_names_as_text(open_report, report_path, tmp_path, arguments):
    rows = pl.read_csv(WEEKS).rename({"score": MARKUP_NAME})
    rows = rows.with_columns(pl.col("country").replace("ES", MARKUP_NAME))
    input_path = tmp_path / "input.parquet"
    rows.write_parquet(input_path)
    command, *flags = arguments
    run_cli(
        *(command, input_path, "--score", MARKUP_NAME, *flags),
        *("--report", report_path, "--require", "auc_low>0.99"),
        status=3,
    )
    assert MARKUP_NAME in open_report(report_path).inner_text("body")


@pytest.mark.parametrize("case", ["evaluate", "compare", "monitor", "monitor without windows"])
def test_page_fits_phone_screen_with_readable_labels(open_report, report_path, shops_path, case):
    fraud_arguments = [FRAUD, "--prior", 0.003]
    shop_arguments = [shops_path, "--by", "shop"]
    window_flags = ["--time", "day", "--every", "1d", "--threshold", 3, "--min-rows", 9]
    arguments_by_case = {
        "evaluate": ["evaluate", *fraud_arguments, "--test", FRAUD, "--scale", "probability"],
        "compare": ["compare", *fraud_arguments, "--score", "score", "--score", "challenger"],
        "monitor": ["monitor", *shop_arguments, *window_flags],
        "monitor without windows": ["monitor", *shop_arguments],
    }
    run_cli(*arguments_by_case[case], "--report", report_path)
    page = open_report(report_path, width=PHONE_WIDTH)

    content_boxes = page.eval_on_selector_all("td, th, svg", GET_BOUNDING_BOXES)
    assert max(box["right"] for box in content_boxes) <= PHONE_WIDTH
    label_boxes = page.eval_on_selector_all("svg text", GET_BOUNDING_BOXES)
    assert min(box["height"] for box in label_boxes if box["width"]) >= MIN_LABEL_HEIGHT
    assert min(page.eval_on_selector_all("svg.marks", GET_SCALE_FACTORS)) > 0.95


def test_page_explains_missing_charts_without_javascript(browser, report_path):
    isoroc.evaluate(*generate_binormal(100)).report(report_path)
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(report_path.as_uri())
        assert "The charts need JavaScript" in page.inner_text("body")
        assert not page.is_visible("#slider")
