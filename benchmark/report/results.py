"""A plan's finished runs as a data frame."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...datasets.storage.files import as_text
from ..planning.measures import FIRST_COLUMNS, INTERNAL, find_measure
from ..planning.plan import Plan, Run
from ..records.record import Record
from ..records.store import Store
from .derived import derived_scores

ALWAYS = ["label", "select", "train", "worst_group", "parameters", "metric"]  # in the CSV file even if empty


def collect(plan: Plan, store: Store) -> pd.DataFrame:
    """One line per finished run."""
    labels = [plan.label(row) for row in range(len(plan.rows))]
    lines = []
    for run in plan.runs:
        if found := store.find(run.job, run.reading):
            path, record = found
            line = _line(run, record, plan.profile, labels[run.row], reused=path.parents[2] != store.out)
            lines.append(line | derived_scores(plan, run, path, record))
    frame = pd.DataFrame(lines)
    return frame.reindex(
        columns=list(dict.fromkeys([*FIRST_COLUMNS, *ALWAYS, *frame.columns, "below_chance", *INTERNAL]))
    )


def _line(run: Run, record: Record, profile: str, label: str, reused: bool) -> dict[str, Any]:
    readout, details = record.readouts[run.reading.name], record.details.get(run.reading.name, {})
    by_label = details.get("by_label", {})
    notes = [f"Labels of {record.dataset_name}: {record.label_rule}"] if record.label_rule else []
    return {
        "method": run.row_spec.name,
        "dataset": run.job.dataset,
        "seed": run.job.seed,
        "profile": profile,
        "label": label,
        "select": run.select,
        "models": len(record.members),
        **{name: value for name, value in readout.items() if name not in ("version", "members")},
        "below_chance": record.is_below_chance(run.reading) if "train" in readout else None,
        "seconds": record.seconds,
        "key": record.key,
        **{f"{name}:{of}": score for of, scores in by_label.items() for name, score in scores.items()},
        "row": run.row,
        "column": run.column,
        "reused": reused,
        "metric": record.metric,
        "higher_is_better": record.higher_is_better,
        "data_notes": (*notes, *record.data_notes),
        "traits": record.traits_by_base,
        "sample": f"{run.job.dataset}, {run.job.caps[1]}",  # equal where the test graphs are the same
        "details": details,
        "graphs": (run.job.dataset, run.job.caps, record.data_hash),
        "chance": _chance(record.metric, record.outputs or run.job.source.classes),
    }


def _chance(metric: str, classes: int | None) -> float | None:
    if metric == "accuracy" and classes:
        return 100 / classes
    return {"roc-auc": 50, "mcc": 0}.get(metric)


def below_chance(results: pd.DataFrame) -> set[tuple[int, str]]:
    """The rows and columns of the cells with a run that does worse than guessing on its own training graphs."""
    flagged = results[results.below_chance.eq(True)]
    return set(zip(flagged.row, flagged.column, strict=True))


def mixes_test_graphs(results: pd.DataFrame) -> bool:
    """Whether some column has rows that were scored on different graphs."""
    return bool((results.groupby("column")["sample"].nunique() > 1).any())


def direction(results: pd.DataFrame, measure: str, columns: Sequence[str]) -> int:
    """1 if more of `measure` is better in these columns, −1 if less is, and 0 if they disagree."""
    if not find_measure(measure).of_task:
        return -1 if find_measure(measure).is_error else 1
    better = set(results.higher_is_better[results.column.isin(columns)])
    return 0 if len(better) > 1 else -1 if better == {False} else 1


def digits_for(results: pd.DataFrame, measure: str) -> int:
    """How many decimals a table shows. A user's measure may be a small number."""
    is_small = find_measure(measure).compute and measure in results and results[measure].abs().max() < 10
    return 4 if is_small else 2


def to_csv(results: pd.DataFrame) -> str:
    """The text of a table's CSV file."""
    return results.drop(columns=INTERNAL).map(as_text).to_csv(index=False, lineterminator="\n")
