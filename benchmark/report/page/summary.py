"""All that the page shows of one table, as plain data. page.js only lays it out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ....datasets import InputError
from ....datasets.core.code_hash import is_ours
from ....datasets.core.errors import counted
from ....datasets.core.source import OWN
from ...planning.measures import find_measure
from ...planning.plan import Plan, Run
from ...planning.reading import RULES, Reading, Rule, rule_on
from ...planning.settings_files import Effort
from ...records.record import Record
from ...records.store import Store
from ..results import collect, digits_for
from ..tables.labels import confusion_grids, label_grids
from ..tables.quoted import quoted_means
from ..tables.render import Grid
from ..tables.scores import score_table
from ..tables.standings import Standings
from . import headline
from .command import Invocation, command_for
from .trials import read_trials

FURTHER_MEASURES = ("val", "train", "worst_group")  # offered wherever the records have them
MOST_LEFT_OUT = 200  # rows of a user's file


def summarise(
    plan: Plan, results: pd.DataFrame, store: Store, invocation: Invocation, figures: Iterable[Path]
) -> dict[str, Any]:
    """`results` are those of the plan's own selection rule, and `figures` the names of its PNG files."""
    standings, own = Standings.of(plan, results, plan.table.measures[0]), _own_rows(plan, results)
    views = {plan.select: _views(plan, results)}
    for rule in RULES:
        if rule not in views and (other := _under(plan, rule)) and not (found := collect(other, store)).empty:
            views[rule] = _views(other, found)
    records = {run.job.key: found[1] for run in plan.runs if (found := store.find(run.job, run.reading))}
    return {
        "name": plan.table.name,
        "title": plan.table.title,
        "profile": plan.profile,
        "own": headline.own_rows(standings, own),
        "headline": headline.leader(plan, results, standings),
        "labels": standings.labels,
        "own_rows": own,
        "select": plan.select,
        "measure": plan.table.measures[0],
        "views": views,
        "cells": _cells(plan, invocation, records),
        "jobs": {key: _job(record) for key, record in records.items()},
        "figures": [path.name for path in figures],
        "user_data": _user_data(plan, results),
        "standings": standings.model_dump(mode="json"),
    }


def _own_rows(plan: Plan, results: pd.DataFrame) -> list[int]:
    """Those of a plug-in or, without any, those that were trained here beside reused ones."""
    rows = {run.row for run in plan.runs if not all(map(is_ours, run.job.code))}
    if not rows and results.reused.any():
        rows = set(results.row) - set(results.row[results.reused.astype(bool)])
    return sorted(rows) if len(rows) < len(plan.rows) else []


def _under(plan: Plan, rule: Rule) -> Plan | None:
    """The same jobs by another selection rule, if all columns have it."""
    try:
        for column in plan.columns:
            rule_on(column, rule)
    except InputError:
        return None
    return replace(
        plan, select=rule, runs=[replace(run, select=plan.rows[run.row].select or rule) for run in plan.runs]
    )


def _views(plan: Plan, results: pd.DataFrame) -> dict[str, Any]:
    """By measure."""
    views, seconds = {}, results.groupby("row").seconds.mean()
    for measure in dict.fromkeys([*plan.table.measures, *FURTHER_MEASURES]):
        if (
            measure not in results
            or results[measure].isna().all()
            or not (table := score_table(plan, results, measure))
        ):
            continue
        quoted, runs = quoted_means(plan, measure), defaultdict[Any, dict[int, float]](dict)
        for row, column, seed, value in results[["row", "column", "seed", measure]].dropna().itertuples(index=False):
            runs[row, column][seed] = round(value, digits_for(results, measure))
        lines = []
        for row, cells in table.lines.items():
            shown = []
            for name, cell in zip(table.names, cells, strict=True):
                mean = table.means.get((row, name))
                about = {
                    "mean": None if mean is None else round(mean, 5),
                    "style": cell.style if cell.style != "plain" else None,
                    "behind": cell.is_behind or None,
                    "quoted": quoted.get((row, name or "")),
                    "seeds": runs.get((row, name)),
                }
                shown.append({"text": cell.text} | {key: value for key, value in about.items() if value is not None})
            lines.append(
                {"row": row, "group": table.headings[row], "seconds": round(seconds.get(row, 0), 2), "cells": shown}
            )
        views[measure] = {
            "name": find_measure(measure).description,
            "caption": table.caption,
            "notes": table.notes,
            "alerts": table.alerts,
            "columns": table.names,
            "header": table.header,
            "signs": table.signs,
            "lines": lines,
        }
    return views


def _cells(plan: Plan, invocation: Invocation, records: dict[str, Record]) -> dict[str, Any]:
    """By "ROW/COLUMN". Settings that many cells share are sent once."""
    by_cell: dict[str, list[Run]] = defaultdict(list)
    for run in plan.runs:
        by_cell[f"{run.row}/{run.column}"].append(run)
    trials, cells, settings = read_trials(invocation.choices.settings_file), {}, dict[Any, int]()
    for name, runs in by_cell.items():
        first = runs[0]
        shown = tuple((setting, str(value), origin) for setting, value, origin in first.settings_with_origins())
        is_tuned = isinstance(plan.origins.get(first.pair), Effort)
        cells[name] = {
            "command": command_for(invocation, plan, first),
            "select": plan.rows[first.row].select,
            "settings": settings.setdefault(shown, len(settings)),
            "trials": trials.get(first.pair) if is_tuned else None,
            "runs": [_run(run, records[run.job.key]) for run in runs if run.job.key in records],
        }
    return {"by_name": cells, "settings": list(settings)}


def _run(run: Run, record: Record) -> dict[str, Any]:
    """With the members that its read-out chose under each rule."""
    readout = run.reading.readout
    members = {}
    for name, scores in record.readouts.items():
        if Reading.named(name).readout == readout and "members" in scores:
            members[Reading.named(name).rule] = scores["members"]
    return {"seed": run.job.seed, "key": run.job.key} | ({"members": members} if members else {})


def _job(record: Record) -> dict[str, Any]:
    digits = 1 if record.higher_is_better else 3
    members = []
    for member in record.members:
        curves = {"val": member.get("curve"), "id": member.get("id_curve")}
        epochs = {"val": member.get("epoch"), "id": member.get("id_epoch")}
        members.append(
            {rule: {"curve": _rounded(curve, digits), "epoch": epochs[rule]} for rule, curve in curves.items() if curve}
        )
    return {
        "seconds": round(record.seconds, 1),
        "hardware": record.hardware,
        "members": members,
        "losses": record.losses,
    }


def _rounded(values: Sequence[float | None], digits: int) -> list[float | None]:
    return [None if value is None else round(value, digits) for value in values]


def _user_data(plan: Plan, results: pd.DataFrame) -> dict[str, Any] | None:
    """The label rule, what was left out, and the confusion matrices."""
    columns = [column for column in plan.columns if column.provenance == OWN and column.name in set(results.column)]
    runs = results[results.column.isin([column.name for column in columns])]
    notes = list(dict.fromkeys(f"{note}." for each in runs.data_notes for note in each))
    grids = [_plain(grid) for grid in confusion_grids(plan, results) + label_grids(plan, results)]
    for column in (column for column in columns if column.has_rows):
        left_out = [origin for origin in column.load().origins if origin.split == "left out"]
        if left_out:
            first = f"the first {MOST_LEFT_OUT} of " if len(left_out) > MOST_LEFT_OUT else ""
            rows = [[str(origin.row), origin.smiles, origin.remark] for origin in left_out[:MOST_LEFT_OUT]]
            caption = f"Left out of {column.label}: {first}{counted(len(left_out), 'row')}."
            grids.append({"caption": caption, "header": ["Row", "SMILES", "Why"], "rows": rows})
    return {"notes": notes, "grids": grids} if notes or grids else None


def _plain(grid: Grid) -> dict[str, Any]:
    return {"caption": grid.caption, "header": grid.header, "rows": [[cell.text for cell in row] for row in grid.rows]}
