import shutil
from itertools import product

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from support import generate_binormal, skip_unless

BROWSER_COMMANDS = ("chromium", "chromium-browser", "google-chrome")
MAX_REPORT_BYTES = 3_000_000
FIRST_DAY = 20_454  # 2026-01-01, in days since 1970.
ROWS_PER_GROUP = 60


@pytest.fixture(scope="module")
def browser():
    paths = [path for path in map(shutil.which, BROWSER_COMMANDS) if path]
    skip_unless(paths, "needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=paths[0])


@pytest.fixture
def report_path(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def open_report(browser):
    """A function that opens a report and checks that every chart renders.

    The test fails if the page logs an error or requests a resource other than a local file.
    """
    page = browser.new_page()
    errors = []

    def record_console_error(message):
        if message.type == "error":
            errors.append(message.text)

    def record_external_request(request):
        if not request.url.startswith("file:"):
            errors.append(request.url)

    page.on("console", record_console_error)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", record_external_request)

    def open_page(path, width=1280):
        assert path.stat().st_size < MAX_REPORT_BYTES
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        container_count = page.locator(".charts > div").count()
        assert container_count > 0
        assert page.locator(".charts svg.marks").count() == container_count
        assert page.locator("img").count() == 0
        return page

    yield open_page
    page.close()
    assert errors == []


@pytest.fixture(scope="session")
def shops_path(tmp_path_factory):
    """A Parquet file of 20 shops with long names, over 60 days.

    Shops 0 to 18 have constant scores on days 0 to 6. Shop 19 has them on day 3 and from day 56,
    has only 8 rows on day 57 and none on day 58, and has one passing group without a date.
    """
    labels, scores = generate_binormal(ROWS_PER_GROUP, signal=6)
    keys = pl.DataFrame(product(range(20), range(60)), ["shop", "day"], orient="row")
    rows = keys.join(pl.DataFrame({"label": labels, "score": scores}), how="cross")

    day = pl.col("day")
    is_last_shop = pl.col("shop") == 19
    is_failing = (~is_last_shop & (day < 7)) | (is_last_shop & ((day > 55) | (day == 3)))
    rows = rows.with_columns(score=pl.when(is_failing).then(0).otherwise("score"))

    is_missing_group = is_last_shop & (day == 58)
    is_truncated = is_last_shop & (day == 57) & (pl.row_index() % ROWS_PER_GROUP >= 8)
    rows = rows.filter(~is_missing_group, ~is_truncated)

    long_name = pl.format("x" * 70 + "{}" + "x" * 70, pl.col("shop"))
    dated_rows = rows.with_columns(shop=long_name, day=(day + FIRST_DAY).cast(pl.Date))
    passing_rows = dated_rows.tail(10 * ROWS_PER_GROUP).head(ROWS_PER_GROUP)
    undated_rows = passing_rows.with_columns(day=pl.lit(None, pl.Date))

    path = tmp_path_factory.mktemp("shops") / "shops.parquet"
    pl.concat([dated_rows, undated_rows]).write_parquet(path)
    return path
