import base64
import gzip
import json
import re

import pandas as pd
import pytest

from helpers import run
from sugarbench.benchmark.planning.plan import Choices
from sugarbench.benchmark.planning.table import figure_names, find_tables
from sugarbench.benchmark.records.copies import plan_for_records
from sugarbench.benchmark.records.store import SHIPPED, Store, all_records
from sugarbench.benchmark.report.results import collect

NAMES = sorted(path.stem for path in SHIPPED.glob("tables/*.csv"))


def table_of(path):
    """oodgnn-rivals.md belongs to oodgnn-rivals, and oodgnn-vs-paper.md to oodgnn."""
    return max((name for name in NAMES if path.name.startswith(name)), key=len)


def test_every_shipped_record_opens_and_fills_a_cell(tmp_path):
    tables = find_tables("all") + [find_tables(f"figure{number}")[0] for number in figure_names()]
    asked = [(table, Choices()) for table in tables] + [(find_tables("2")[0], Choices("cpu"))]
    asked.append((find_tables("2")[0], Choices(untuned=True)))  # for the manual's choice of the cpu profile
    plans = [plan_for_records(table, choices, Store(tmp_path, [SHIPPED])) for table, choices in asked]
    used = {key for plan in plans for key in collect(plan, Store(tmp_path, [SHIPPED])).get("key", ())}
    assert used == {record.key for _, record in all_records(SHIPPED)}
    assert len(used) == len(list(SHIPPED.glob("records/*/*.json"))) > 0


@pytest.mark.parametrize("name", NAMES)
def test_a_shipped_table_is_what_its_records_give(tmp_path, name):
    """If not, run results/rebuild. Pictures differ with Matplotlib's version, so only their presence is checked."""
    profile = pd.read_csv(SHIPPED / "tables" / f"{name}.csv").profile[0]
    run("--table", name, "--profile", profile, "--reuse", "shipped", "--report-only", "--out", tmp_path)
    made = sorted(tmp_path.glob(f"{name}*.*"))
    alike = [path for folder in ("tables", "figures", ".") for path in (SHIPPED / folder).glob(f"{name}[.-]*")]
    shipped = {path.name: path for path in alike if table_of(path) == name}
    assert [path.name for path in made] == sorted(shipped)
    for path in made:
        assert path.suffix in (".png", ".pdf") or path.read_bytes() == shipped[path.name].read_bytes(), path.name


def test_the_shipped_page_is_current_and_small(tmp_path):
    """If not, run results/rebuild."""

    def parts(folder):
        before, data, after = re.split(
            '<script type="text/plain" id="data">|</script>', (folder / "index.html").read_text(), maxsplit=2
        )
        tables = json.loads(gzip.decompress(base64.b64decode(data)))["tables"]
        return before.partition("<style>")[2].partition("</style>")[0], tables[0], after

    run("--table", 1, "--reuse", "shipped", "--report-only", "--out", tmp_path)
    (style, table, script), (shipped_style, shipped_table, shipped_script) = parts(tmp_path), parts(SHIPPED)
    assert (style, script) == (shipped_style, shipped_script)
    assert table | {"order": 0} == shipped_table | {"order": 0}
    assert (SHIPPED / "index.html").stat().st_size < 3e6


def test_the_results_are_small_and_hold_no_weights():
    files = [path for path in SHIPPED.rglob("*.*") if "runs" not in path.relative_to(SHIPPED).parts]
    assert sum(path.stat().st_size for path in files) < 15.6e6  # which keeps the checkout under 18 MB
    assert not [path for path in files if path.suffix == ".pt"]
