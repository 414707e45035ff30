"""The trained models of a run's folder, and which of them the user means."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from tabulate import tabulate

from ...baselines import SubgraphMethod
from ...baselines.core import registry
from ...baselines.fingerprint_rf import FingerprintForest
from ...datasets import InputError
from ...datasets.core.procedure import PROCEDURES
from ...datasets.storage.files import digest, write_text
from ...datasets.storage.raw import checksum
from ..planning.job import MEAN_MEMBER, SINGLE, RowSpec
from ..planning.plan import Plan
from ..records.record import KEYED_FIELDS, Record
from ..records.store import Store, all_records, read_record

LAST_TABLE = Path("records/last-table.json")
TUNING_SEED = 0

Runs = dict[int, tuple[Path, Record]]  # by seed


@dataclass(frozen=True)
class Candidate:
    """A row on one data set with one choice of settings, and its record for each seed."""

    method: str
    readout: str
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
        return fmean(record.readouts[self.readout]["val"] for _, record in self.runs.values())


def remember_table(plans: Iterable[Plan], store: Store) -> None:
    """Note each run's record, and also the runs that have none, so that no older model stands in for them."""
    runs = []
    for plan in plans:
        for run in plan.runs:
            found = store.find(run.job, run.row_spec.readout)
            path = found[0] if found else store.path(run.job, ".json")
            if path.is_relative_to(store.out):
                path = path.relative_to(store.out)
            row = {"method": run.row_spec.name, "trainer": run.job.model_spec.name, "readout": run.row_spec.readout}
            runs.append(row | {"dataset": run.job.dataset, "record": path.as_posix()})
    write_text(store.out / LAST_TABLE, json.dumps(runs))


def candidates(folder: Path) -> list[Candidate]:
    """The rows of the last table made in `folder`, then whatever else was trained there."""
    in_table: dict[tuple[str, str, str], Runs] = defaultdict(dict)
    for run in _last_table(folder):
        path = folder / run["record"]
        record = read_record(path) if path.exists() else None
        if record and run["readout"] in record.readouts:
            in_table[run["method"], run["readout"], _training(record)][record.seed] = path, record
    found = [Candidate(method, readout, runs, True) for (method, readout, _), runs in in_table.items()]

    listed = {candidate.training for candidate in found}
    others: dict[str, Runs] = defaultdict(dict)
    for path, record in all_records(folder):
        if _training(record) not in listed:
            others[_training(record)][record.seed] = path, record
    return found + [Candidate(*_usual_row(runs[min(runs)][1]), runs, False) for runs in others.values()]


def choose(
    folder: Path, name: str | None, dataset: str | None, seed: int | None, explains: bool
) -> tuple[RowSpec, Path, Record, str]:
    """The model `name`, which is METHOD or METHOD@TRAINING, or else the row that validates best. Also says why."""
    every = candidates(folder)
    method, _, training = (name or "").lower().partition("@")
    row_spec = RowSpec.named(method) if method else None
    if row_spec and row_spec.readout == MEAN_MEMBER:
        raise InputError(f"{method!r} is a mean of scores, and predicts nothing. Try {row_spec.model_spec.name}+ens.")
    on_data = _trained_on(every, dataset) if dataset else every
    if dataset:
        dataset = _data_name(dataset)
    matching = [
        candidate
        for candidate in on_data
        if _serves(candidate, row_spec) and training in ("", candidate.training) and seed in (None, *candidate.runs)
    ]
    if not training and not any(candidate.in_last_table for candidate in matching):
        matching = _stand_ins(matching, on_data, _last_table(folder), row_spec, dataset)
    elif not training:
        matching = [candidate for candidate in matching if candidate.in_last_table]
    if explains and row_spec is None:
        matching = [each for each in matching if can_explain(RowSpec.named(each.method).model_spec.method)]
    if not matching:
        wanted = f"run of {name}" if name else "model that gives edge weights" if explains else "model"
        raise InputError(f"{folder} has no such {wanted} in its last table. {_offer(every)}")

    if row_spec:
        usable = [each for each in matching if PROCEDURES[each.record.procedure].labels_graphs]
        _require_one({candidate.training for candidate in usable}, usable, folder)
        matching = usable or matching  # then rebuilding it says why it cannot predict
        chosen, reason = matching[0], ""
    else:
        _require_one({_scored_on(candidate) for candidate in matching}, matching, folder)
        sign = 1 if matching[0].record.higher_is_better else -1
        chosen = max(matching, key=lambda candidate: sign * candidate.validation)
        reason = (
            ""
            if len(matching) == 1
            else (
                f"Of {len(matching)} rows, {chosen.method} has the best validation score: {chosen.record.metric} "
                f"{chosen.validation:.2f}, the mean over its seeds. --method chooses another."
            )
        )
    if seed is None:
        seed = min(chosen.runs.keys() - {TUNING_SEED} or chosen.runs)
    return row_spec or RowSpec.named(chosen.method), *chosen.runs[seed], reason


def can_explain(method: type) -> bool:
    """Whether a method gives a weight for each edge."""
    return issubclass(method, SubgraphMethod | FingerprintForest)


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


def _data_name(dataset: str) -> str:
    return Path(dataset).name.partition("@")[0].lower()


def _trained_on(found: list[Candidate], dataset: str) -> list[Candidate]:
    """Two files, or two lists of graphs, may share a name. Then their content tells them apart."""
    named = [candidate for candidate in found if candidate.dataset == _data_name(dataset)]
    path = Path(dataset).expanduser()
    content = checksum(path) if path.is_file() else dataset.partition("@")[2]
    return [candidate for candidate in named if content in candidate.record.dataset["checksums"].values()] or named


def _last_table(folder: Path) -> list[dict[str, str]]:
    try:
        return json.loads((folder / LAST_TABLE).read_bytes())
    except (FileNotFoundError, ValueError):
        return []


def _training(record: Record) -> str:
    return digest([getattr(record, name) for name in KEYED_FIELDS if name != "seed"])[:8]


def _scored_on(candidate: Candidate) -> str:
    return digest([candidate.record.dataset, candidate.record.settings[0].get("max_eval")])


def _usual_row(record: Record) -> tuple[str, str]:
    """The row and read-out under which a record that is in no table is listed."""
    name = record.trainer
    if SINGLE in record.readouts:
        return name, SINGLE
    pools = {entry.name: entry.target.readout for entry in registry.entries("pool")}
    if pools.get(name) in record.readouts:
        return name, pools[name]
    return f"{name}+ens", "ens"


def _serves(candidate: Candidate, row_spec: RowSpec | None) -> bool:
    if row_spec is None:
        return candidate.readout != MEAN_MEMBER and PROCEDURES[candidate.record.procedure].labels_graphs
    return candidate.record.trainer == row_spec.model_spec.name and row_spec.readout in candidate.record.readouts


def _stand_ins(
    matching: list[Candidate],
    on_data: list[Candidate],
    table: list[dict[str, str]],
    row_spec: RowSpec | None,
    dataset: str | None,
) -> list[Candidate]:
    """The models from before the last table that may answer: none where that table says something else."""
    for run in table:
        is_same_row = row_spec is None or (run["trainer"], run["readout"]) == (
            row_spec.model_spec.name,
            row_spec.readout,
        )
        if is_same_row and dataset in (None, run["dataset"]):
            return []
    latest = {candidate.dataset: candidate.record.dataset for candidate in on_data if candidate.in_last_table}
    current = [each for each in matching if latest.get(each.dataset) in (None, each.record.dataset)]
    return [each for each in current if set(each.runs) != {TUNING_SEED}] or current


def _require_one(kinds: set[str], matching: Sequence[Candidate], folder: Path) -> None:
    if len(kinds) > 1:
        raise InputError(
            f"Several models in {folder} could be meant. Choose one with --model NAME, or their data with --dataset:"
            f"\n{listing(matching)}"
        )


def _offer(found: Sequence[Candidate]) -> str:
    return (
        f"Train it first, or choose one of these with --model NAME:\n{listing(found)}" if found else "Train it first."
    )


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
