from sugarbench.benchmark.plan import Choices, make_plan
from sugarbench.benchmark.records import SHIPPED, Store, all_records
from sugarbench.benchmark.report.results import collect
from sugarbench.benchmark.table import find_tables


def test_every_shipped_record_opens_and_fills_a_cell(tmp_path):
    store = Store(tmp_path, [SHIPPED])
    used = {key for table in find_tables("all") for key in collect(make_plan(table, Choices()), store).get("key", ())}
    assert used == {record["key"] for _, record in all_records(SHIPPED)}
    assert len(used) == len(list(SHIPPED.glob("records/*/*.json"))) > 0
