"""The files that a table is written to."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ...datasets.storage.files import write_text
from ..outputs import first_line, not_ours
from ..planning.measures import FIRST_COLUMNS, find_measure
from ..planning.plan import Plan
from .figures.bars import plot_bars
from .figures.sweep import plot_sweep
from .figures.traits import plot_traits
from .results import to_csv
from .tables.labels import confusion_grids, label_grids
from .tables.quoted import quoted_grids
from .tables.render import Grid, latex, markdown
from .tables.scores import score_grid
from .tables.standings import Standings
from .tables.uncertainty import cost_grid, significance_grid

TEXTS = (".md", ".tex", ".csv", "-vs-paper.md", "-vs-paper.tex", "-uncertainty.md", "-uncertainty.tex")
PICTURE = (".png", ".pdf", "-caption.txt")
PLOTS = tuple(kind + ending for kind in ("-sweep", "-by-base") for ending in PICTURE)
FIGURES = (*PICTURE, ".json")  # only of a table that is a figure: another's PDF is what LaTeX made of it


def table_files(plan: Plan, out: Path) -> list[Path]:
    """Those that an earlier table of this name left in `out`. Refuses if they are someone else's."""
    name = plan.table.name
    endings = TEXTS + PLOTS + (FIGURES if plan.table.figure else ())
    files = [out / f"{name}{ending}" for ending in endings if (out / f"{name}{ending}").exists()]
    if files and not first_line(out / f"{name}.csv").startswith(",".join(FIRST_COLUMNS)):
        raise not_ours(out / f"{name}.csv" if (out / f"{name}.csv").exists() else files[0], "--out")
    return files


def write_report(plan: Plan, results: pd.DataFrame, out: Path) -> list[Path]:
    """Returns the files written, the main Markdown table first."""
    name, title = plan.table.name, plan.table.title
    grids = [grid for measure in plan.table.measures if (grid := score_grid(plan, results, measure))]
    grids += label_grids(plan, results) + confusion_grids(plan, results)
    extras = [cost_grid(plan, results)]
    if (measure := plan.table.measures[0]) in results and find_measure(measure).ranked:
        extras.insert(0, significance_grid(Standings.of(plan, results, measure)))
    texts = both_forms(name, title, grids) | {f"{name}.csv": to_csv(results)}
    if quoted := quoted_grids(plan, results):
        texts |= both_forms(f"{name}-vs-paper", f"{title}, beside the paper", quoted)
    texts |= both_forms(f"{name}-uncertainty", f"{title} (uncertainty and cost)", extras)
    for file, text in texts.items():
        write_text(out / file, text)
    written = [out / file for file in texts]
    written += plot_bars(plan, results, out) if plan.table.figure == "bars" else []
    return written + plot_sweep(plan, results, out) + plot_traits(plan, results, out)


def both_forms(stem: str, title: str, grids: Sequence[Grid]) -> dict[str, str]:
    """The text of a Markdown file and of a LaTeX file, by their names."""
    return {f"{stem}.md": markdown(title, grids), f"{stem}.tex": latex(stem, title, grids)}
