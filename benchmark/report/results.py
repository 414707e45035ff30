"""A plan's finished runs as a data frame."""

from collections.abc import Sequence

import pandas as pd

from ...datasets.files import as_text
from ..measures import MEASURES
from ..plan import Plan
from ..records import Store

COLUMNS = ["method", "dataset", "seed", "profile", "val", "test", "seconds"]
INTERNAL = ["row", "column", "reused", "metric", "higher_is_better", "data_notes", "traits"]


def collect(plan: Plan, store: Store) -> pd.DataFrame:
    """One line per finished run."""
    labels = [plan.label(row) for row in range(len(plan.rows))]
    lines = []
    for run in plan.runs:
        if found := store.find(run.job, run.recipe.readout):
            path, record = found
            scores = record["readouts"][run.recipe.readout]
            lines.append(
                {"method": run.recipe.name, "dataset": run.job.dataset, "seed": run.job.seed, "profile": plan.profile}
                | {"label": labels[run.row], "models": len(record["members"])}
                | {name: value for name, value in scores.items() if name not in ("version", "members")}
                | {name: record[name] for name in ("seconds", "key", "metric", "higher_is_better")}
                | {"data_notes": tuple(record.get("data_notes", ())), "traits": record.get("traits_by_base", {})}
                | {"row": run.row, "column": run.column, "reused": path != store.path(run.job, ".json")}
            )
    frame = pd.DataFrame(lines)
    return frame.reindex(columns=list(dict.fromkeys([*COLUMNS, "label", *frame.columns, *INTERNAL])))


def direction(results: pd.DataFrame, measure: str, columns: Sequence[str]) -> int:
    """1 if more of `measure` is better in these columns, −1 if less is, and 0 if they disagree."""
    better = set(results.higher_is_better[results.column.isin(columns)]) if MEASURES[measure].of_task else {True}
    return 0 if len(better) > 1 else -1 if better == {False} else 1


def to_csv(results: pd.DataFrame) -> str:
    return results.drop(columns=INTERNAL).map(as_text).to_csv(index=False, lineterminator="\n")
