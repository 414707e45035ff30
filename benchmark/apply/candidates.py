"""The trained models of a run's folder, and which of them were in its last table."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from tabulate import tabulate

from ...baselines.core import registry
from ...datasets.storage.files import digest, write_text
from ..planning.job import SINGLE
from ..planning.plan import Plan
from ..planning.reading import CHOOSING_SPLIT, Reading, find_rule
from ..records.record import KEYED_FIELDS, Record
from ..records.store import Store, all_records, read_record

LAST_TABLE = Path("records/last-table.json")

Runs = dict[int, tuple[Path, Record]]  # by seed


@dataclass(frozen=True)
class Candidate:
    """A row on one data set with one choice of settings, and its record for each seed."""

    method: str
    reading: Reading
    runs: Runs
    in_last_table: bool

    @property
    def record(self) -> Record:
        """The record of its lowest seed."""
        return self.runs[min(self.runs)][1]

    @property
    def training(self) -> str:
        """A short name that the read-outs of one pool share."""
        return _training(self.record)

    @property
    def name(self) -> str:
        """What `--model` takes."""
        return f"{self.method}@{self.training}"

    @property
    def dataset(self) -> str:
        """The name of the data that it was trained on."""
        return self.record.dataset_name

    @property
    def validation(self) -> float:
        """Its mean validation score over its seeds."""
        return fmean(
            record.readouts[self.reading.name][CHOOSING_SPLIT[self.reading.rule]] for _, record in self.runs.values()
        )


def remember_table(plans: Iterable[Plan], store: Store) -> None:
    """Note each run's record, and also the runs that have none, so that no older model stands in for them."""
    runs = []
    for plan in plans:
        for run in plan.runs:
            found = store.find(run.job, run.reading)
            path = found[0] if found else store.path(run.job, ".json")
            if path.is_relative_to(store.out):
                path = path.relative_to(store.out)
            row = {"method": run.row_spec.name, "trainer": run.job.model_spec.name, "readout": run.row_spec.readout}
            runs.append(row | {"rule": run.reading.rule, "dataset": run.job.dataset, "record": path.as_posix()})
    write_text(store.out / LAST_TABLE, json.dumps(runs))


def candidates(folder: Path) -> list[Candidate]:
    """The rows of the last table made in `folder`, then whatever else was trained there."""
    in_table: dict[tuple[str, Reading, str], Runs] = defaultdict(dict)
    for run in last_table(folder):
        path = folder / run["record"]
        record = read_record(path) if path.exists() else None
        reading = Reading(run["readout"], find_rule(run.get("rule", "val")))
        if record and reading.name in record.readouts and not record.is_trial:
            in_table[run["method"], reading, _training(record)][record.seed] = path, record
    found = [Candidate(method, reading, runs, True) for (method, reading, _), runs in in_table.items()]

    listed = {candidate.training for candidate in found}
    others: dict[str, Runs] = defaultdict(dict)
    for path, record in all_records(folder):
        if _training(record) not in listed and not record.is_trial:
            others[_training(record)][record.seed] = path, record
    return found + [Candidate(*_usual_row(runs[min(runs)][1]), runs, False) for runs in others.values()]


def listing(found: Sequence[Candidate]) -> str:
    """The table that `sugarbench models` prints."""
    rows = [
        (
            candidate.name,
            "yes" if candidate.in_last_table else "no",
            " ".join(map(str, sorted(candidate.runs))),
            f"{candidate.validation:.2f}",
            candidate.dataset,
            label_rule(candidate.record),
            _distinct_settings(candidate, found),
        )
        for candidate in found
    ]
    header = ["Model", "In the last table", "Seeds", "Validation", "Data", "Labels", "Settings that differ"]
    return tabulate(rows, header, disable_numparse=True)


def label_rule(record: Record) -> str:
    """A record that lacks it in words has the options that were given."""
    options = record.dataset["options"]
    given = [name for name in ("label_column", "positive", "threshold", "active") if options.get(name) is not None]
    return record.label_rule or ", ".join(f"{name.replace('_', ' ')} {options[name]}" for name in given)


def last_table(folder: Path) -> list[dict[str, str]]:
    """The runs that `remember_table` noted, or none in a folder of release 0.1."""
    try:
        return json.loads((folder / LAST_TABLE).read_bytes())
    except (FileNotFoundError, ValueError):
        return []


def _training(record: Record) -> str:
    return digest([getattr(record, name) for name in KEYED_FIELDS if name != "seed"])[:8]


def _usual_row(record: Record) -> tuple[str, Reading]:
    """The row and read-out under which a record that is in no table is listed."""
    name = record.trainer
    if SINGLE in record.readouts:
        return name, Reading(SINGLE)
    pools = {entry.name: entry.target.readout for entry in registry.entries("pool")}
    if pools.get(name) in record.readouts:
        return name, Reading(pools[name])
    return f"{name}+ens", Reading("ens")


def _distinct_settings(candidate: Candidate, found: Sequence[Candidate]) -> str:
    """Those in which it differs from another model of its kind."""
    settings = _settings(candidate)
    rivals = [
        _settings(other)
        for other in found
        if (other.record.trainer, other.dataset) == (candidate.record.trainer, candidate.dataset)
    ]
    differing = [name for name, value in settings.items() if any(rival.get(name, value) != value for rival in rivals)]
    return " ".join(f"{name}={settings[name]}" for name in differing)


def _settings(candidate: Candidate) -> dict[str, object]:
    record = candidate.record
    return record.all_settings | {
        "split": record.dataset["options"].get("split"),
        "versions": digest(record.versions)[:4],
    }
