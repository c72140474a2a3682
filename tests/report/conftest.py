from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

from support import run_cli


class MonitorOutput(NamedTuple):
    stdout: str
    stderr: str
    report_path: Path
    textfile_path: Path


@pytest.fixture(scope="session")
def monitor_output(tmp_path_factory):
    """The outputs of one `monitor` run on three shops over two days.

    Shop a has AUC 1 on both days. Shop b has AUC 0 on the first day, and shop c on the second.
    """
    directory = tmp_path_factory.mktemp("monitor")
    days = ["2026-01-01", "2026-01-02"]
    inverted_groups = {("b", "2026-01-01"), ("c", "2026-01-02")}
    rows = []
    for shop in "abc":
        for day in days:
            scores = [0.1, 0.2, 0.8, 0.9]
            if (shop, day) in inverted_groups:
                scores.reverse()
            for label, score in zip([0, 0, 1, 1], scores, strict=True):
                rows.append({"shop id": shop, "day": day, "label": label, "score": score})
    pl.DataFrame(rows).write_csv(directory / "input.csv")

    result = run_cli(
        *("monitor", "input.csv", "--by", "shop id", "--time", "day", "--every", "1d"),
        *("--threshold", 0.5, "--require", "auc>0.9", "--min-rows", 2),
        *("--report", "report.html", "--output", "shops.prom"),
        cwd=directory,
        status=3,
    )
    return MonitorOutput(
        result.stdout, result.stderr, directory / "report.html", directory / "shops.prom"
    )
