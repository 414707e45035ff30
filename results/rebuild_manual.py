"""Write the tables of numbers in the README and the manual, and each method's settings.

Each stands between a comment that says what it shows and the comment <!-- end -->:

    <!-- scores: table = "table1", rows = ["ERM", "CIGA"], quoted = true -->
    <!-- settings: name = "ciga" -->
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from sugarbench.baselines.core.settings import Settings, grids, names, settings_class
from sugarbench.benchmark import plugins
from sugarbench.benchmark.planning.job import RowSpec
from sugarbench.benchmark.planning.plan import Choices, make_plan
from sugarbench.benchmark.planning.search import range_of
from sugarbench.benchmark.planning.table import find_tables
from sugarbench.benchmark.records.store import SHIPPED, all_records
from sugarbench.benchmark.report.tables.quoted import quoted_means

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"(<!-- (\w+): (.*) -->\n)(?s:.*?)(<!-- end -->)")


def scores(
    table: str, rows: Sequence[str], columns: Sequence[str] = (), measure: str = "test", quoted: bool = False
) -> str:
    """Mean ± standard deviation over seeds from a shipped CSV file, and after a slash any quoted mean."""
    runs = pd.read_csv(ROOT / "results" / "tables" / f"{table}.csv")
    runs["dataset"] = runs.dataset.str.removesuffix("-clean")
    plan = make_plan(find_tables(table)[0], Choices(runs.profile[0]))
    quotes = quoted_means(plan, measure) if quoted else {}
    theirs = {(plan.label(row), column): mean for (row, column), mean in quotes.items()}
    columns = columns or list(runs.dataset.unique())
    scored_by_rmse = set(runs.dataset[runs.metric == "rmse"])
    lines = []
    for row in rows:
        of_row = runs[runs.label == row]
        seeds = of_row[of_row.dataset.isin(columns)].groupby("dataset").seed.nunique()
        cells = [row, " to ".join(map(str, sorted({seeds.min(), seeds.max()})))]
        for column in columns:
            values = of_row[measure][of_row.dataset == column]
            quote = theirs.get((row, column))
            digits = 2 if column in scored_by_rmse else 1
            cell = f"{values.mean():.{digits}f} ± {values.std():.{digits}f}" if len(values) else "–"
            cells.append(cell if quote is None else f"{cell} / {quote:.{digits}f}")
        lines.append(cells)
    return _markdown(["", "Seeds", *columns], lines)


def hours(tables: Sequence[str]) -> str:
    """The processor time of the records behind each table."""
    seconds = {record.key: record.seconds for _, record in all_records(SHIPPED)}
    lines = []
    for table in tables:
        runs = pd.read_csv(ROOT / "results" / "tables" / f"{table}.csv")
        keys = set(runs.key)
        lines.append([table, runs.profile[0], str(len(keys)), f"{sum(seconds[key] for key in keys) / 3600:.1f}"])
    return _markdown(["Table", "Profile", "Jobs", "Core-hours"], lines)


def settings(name: str) -> str:
    """A method's or pool's own settings, with their defaults and the values that --tune tries."""
    cls = settings_class(RowSpec.named(name).model_spec.entry.target)
    common = {entry.name: entry.default for entry in fields(Settings)}
    presets, lines = getattr(cls, "presets", {}), []
    for entry in fields(cls):
        kinds = defaultdict(list)
        for kind, values in presets.items():
            if values.get(entry.name, entry.default) != entry.default:
                kinds[values[entry.name]].append(kind)
        by_kind = [f"{value} on {', '.join(among)} sets" for value, among in kinds.items()]
        if entry.name in names(Settings) and entry.default == common[entry.name] and not by_kind:
            continue
        grid = grids(cls, "other").get(entry.name)
        lines.append(
            [
                f"`{entry.name}`",
                "; ".join([str(entry.default), *by_kind]),
                str(range_of(grid, entry.default)) if grid else "",
            ]
        )
    return _markdown(["Setting", "Default", "`--tune` tries"], lines)


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |\n" for cells in (header, *rows)]
    return "".join([lines[0], f"|{'---|' * len(header)}\n", *lines[1:]])


def rebuilt(text: str) -> str:
    """A page with all its blocks written anew."""
    writers: dict[str, Any] = {"scores": scores, "hours": hours, "settings": settings}

    def block(match: re.Match[str]) -> str:
        arguments = tomllib.loads(f"arguments = {{{match[3]}}}")["arguments"]
        return f"{match[1]}\n{writers[match[2]](**arguments)}\n{match[4]}"

    return BLOCK.sub(block, text)


def pages() -> list[Path]:
    """The README and the manual."""
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


if __name__ == "__main__":
    plugins.load()
    for page in pages():
        page.write_text(rebuilt(page.read_text(encoding="utf-8")), encoding="utf-8")
