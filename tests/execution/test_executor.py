import pickle

from isoroc.api.summarize import build_summarize_config
from isoroc.execution.executor import LocalExecutor
from isoroc.execution.inputs import open_source
from isoroc.execution.plan import build_group_plan
from isoroc.kernels.batch import WEIGHT

ROWS = {
    "label": [1, 0, 1, 0, 0],
    "score": [0.9, 0.2, 0.3, 0.4, 0.1],
    "day": ["13/01/2026", "13/01/2026", "01/02/2026", "01/02/2026", "01/02/2026"],
}


def test_local_executor_leaves_plan_and_source_reusable():
    # The date order and the predicate's column types are inferred during a scan.
    config = build_summarize_config(
        "label", "score", data=ROWS, time="day", every="1mo", where="score > 0.1", overall=True
    )
    plan = build_group_plan(config, rule=None, gain=None)
    source = open_source(config)
    arguments_before = pickle.dumps((plan, source))
    for _ in range(2):
        _, (groups,), (pooled,) = LocalExecutor().collect_grouped(plan, source)
        assert groups.row_counts.tolist() == [[1, 1], [1, 1]]
        assert pooled.shards.prefix_sums[WEIGHT][-1].tolist() == [2, 2]
        _, (pooled,) = LocalExecutor().collect_pooled(plan, source)
        assert pooled.shards.row_count == 4
    assert pickle.dumps((plan, source)) == arguments_before
