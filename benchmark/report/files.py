"""The files that a table is written to."""

from pathlib import Path

import pandas as pd

from ...datasets.files import write_text
from ..plan import Plan
from .bars import plot_bars
from .quoted import quoted_grids
from .render import latex, markdown
from .results import to_csv
from .scores import score_grid
from .sweep import plot_sweep
from .traits import plot_traits
from .uncertainty import cost_grid, significance_grid


def write_report(plan: Plan, results: pd.DataFrame, out: Path) -> list[Path]:
    """Returns the files written, the main Markdown table first."""
    name, title = plan.table.name, plan.table.title
    grids = [grid for measure in plan.table.measures if (grid := score_grid(plan, results, measure))]
    texts: dict[str, str | None] = {
        f"{name}.md": markdown(title, grids),
        f"{name}.tex": latex(title, grids),
        f"{name}.csv": to_csv(results),
    }
    quoted = quoted_grids(plan, results)
    for suffix, render in (("md", markdown), ("tex", latex)):
        texts[f"{name}-vs-paper.{suffix}"] = render(f"{title}, beside the paper", quoted) if quoted else None
    extras = [grid for grid in (significance_grid(plan, results), cost_grid(plan, results)) if grid]
    texts[f"{name}-uncertainty.md"] = markdown(f"{title} (uncertainty and cost)", extras)
    for file, text in texts.items():
        if text is None:
            (out / file).unlink(missing_ok=True)  # an earlier run's would no longer match the table
        else:
            write_text(out / file, text)
    written = [out / file for file, text in texts.items() if text is not None]
    written += plot_bars(plan, results, out) if plan.table.figure == "bars" else []
    return written + plot_sweep(plan, results, out) + plot_traits(plan, results, out)
