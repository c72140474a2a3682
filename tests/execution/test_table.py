import json
import math

import isoroc


def test_write_table_keeps_infinity_in_json(tmp_path):
    evaluation = isoroc.evaluate([1, 0], [2, 1])
    assert evaluation.at(2).lr_pos == math.inf
    evaluation.write_table(tmp_path / "table.json", ["threshold", "lr_pos"])
    evaluation.write_table(tmp_path / "table.jsonl", ["threshold", "lr_pos"])
    rows = json.loads((tmp_path / "table.json").read_text())
    assert rows[:2] == [
        {"threshold": "Infinity", "lr_pos": None},
        {"threshold": 2, "lr_pos": "Infinity"},
    ]
    assert list(map(json.loads, (tmp_path / "table.jsonl").read_text().splitlines())) == rows
