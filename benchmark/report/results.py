"""A plan's finished runs as a data frame."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...datasets.storage.files import as_text
from ..planning.measures import MEASURES
from ..planning.plan import Plan
from ..records.store import Record, Store

COLUMNS = ["method", "dataset", "seed", "profile", "val", "test", "seconds"]
INTERNAL = ["row", "column", "reused", "metric", "higher_is_better", "data_notes", "traits", "sample", "details"]


def collect(plan: Plan, store: Store) -> pd.DataFrame:
    """One line per finished run."""
    labels = [plan.label(row) for row in range(len(plan.rows))]
    lines = []
    for run in plan.runs:
        if found := store.find(run.job, run.row_spec.readout):
            path, record = found
            scores = record["readouts"][run.row_spec.readout]
            details = record.get("details", {}).get(run.row_spec.readout, {})
            lines.append(
                {"method": run.row_spec.name, "dataset": run.job.dataset, "seed": run.job.seed, "profile": plan.profile}
                | {"label": labels[run.row], "models": len(record["members"])}
                | {name: value for name, value in scores.items() if name not in ("version", "members")}
                | {name: record[name] for name in ("seconds", "key", "metric", "higher_is_better")}
                | {"data_notes": _data_notes(record), "traits": record.get("traits_by_base", {})}
                | _label_scores(details)
                | {"details": details}
                | {"sample": f"{run.job.dataset}, {run.job.caps[1]}"}  # equal where the test graphs are the same
                | {"row": run.row, "column": run.column, "reused": path.parents[2] != store.out}
            )
    frame = pd.DataFrame(lines)
    return frame.reindex(columns=list(dict.fromkeys([*COLUMNS, "label", *frame.columns, *INTERNAL])))


def _label_scores(details: dict[str, Any]) -> dict[str, float]:
    by_label = details.get("by_label", {})
    return {f"{name}:{label}": score for label, scores in by_label.items() for name, score in scores.items()}


def _data_notes(record: Record) -> tuple[str, ...]:
    rule = [f"Labels of {record['dataset']['name']}: {record['label_rule']}"] if record.get("label_rule") else []
    return (*rule, *record.get("data_notes", ()))


def direction(results: pd.DataFrame, measure: str, columns: Sequence[str]) -> int:
    """1 if more of `measure` is better in these columns, −1 if less is, and 0 if they disagree."""
    if not MEASURES[measure].of_task:
        return -1 if MEASURES[measure].is_error else 1
    better = set(results.higher_is_better[results.column.isin(columns)])
    return 0 if len(better) > 1 else -1 if better == {False} else 1


def to_csv(results: pd.DataFrame) -> str:
    return results.drop(columns=INTERNAL).map(as_text).to_csv(index=False, lineterminator="\n")
