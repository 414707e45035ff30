"""Which of a folder's trained models the user means."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from ...baselines import SubgraphMethod
from ...baselines.fingerprint_rf import FingerprintForest
from ...datasets import InputError
from ...datasets.core.procedure import PROCEDURES
from ...datasets.storage.files import digest
from ...datasets.storage.raw import checksum
from ..planning.job import MEAN_MEMBER, RowSpec
from ..planning.reading import CHOOSING_SPLIT, Reading, Rule
from ..records.record import Record
from .candidates import Candidate, candidates, last_table, listing

TUNING_SEED = 0


def choose(
    folder: Path, name: str | None, dataset: str | None, seed: int | None, explains: bool
) -> tuple[RowSpec, Rule, Path, Record, str]:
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
        matching = _stand_ins(matching, on_data, last_table(folder), row_spec, dataset)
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
        chosen, reason = _best_row(matching, folder)
    if seed is None:
        seed = min(chosen.runs.keys() - {TUNING_SEED} or chosen.runs)
    return row_spec or RowSpec.named(chosen.method), chosen.reading.rule, *chosen.runs[seed], reason


def _best_row(rows: list[Candidate], folder: Path) -> tuple[Candidate, str]:
    """The one with the best mean validation score and, if there was a choice, a sentence that says so."""
    _require_one({_scored_on(row) for row in rows}, rows, folder)
    rows = [row for row in rows if not any(each.is_below_chance(row.reading) for _, each in row.runs.values())] or rows
    best = max(rows, key=lambda row: fmean(record.merit(row.reading) for _, record in row.runs.values()))
    if len(rows) == 1:
        return best, ""
    return best, (
        f"Of {len(rows)} rows, {best.method} has the best validation score: {best.record.metric} "
        f"{best.validation:.2f}, the mean over its seeds. --method chooses another."
    )


def can_explain(method: type) -> bool:
    """Whether a method gives a weight for each edge."""
    return issubclass(method, SubgraphMethod | FingerprintForest)


def _data_name(dataset: str) -> str:
    return Path(dataset).name.partition("@")[0].lower()


def _trained_on(found: list[Candidate], dataset: str) -> list[Candidate]:
    """Two files, or two lists of graphs, may share a name. Then their content tells them apart."""
    named = [candidate for candidate in found if candidate.dataset == _data_name(dataset)]
    path = Path(dataset).expanduser()
    content = checksum(path) if path.is_file() else dataset.partition("@")[2]
    return [candidate for candidate in named if content in candidate.record.dataset["checksums"].values()] or named


def _scored_on(candidate: Candidate) -> str:
    return digest(
        [candidate.record.dataset, candidate.record.settings[0].get("max_eval"), CHOOSING_SPLIT[candidate.reading.rule]]
    )


def _serves(candidate: Candidate, row_spec: RowSpec | None) -> bool:
    if row_spec is None:
        return candidate.reading.readout != MEAN_MEMBER and PROCEDURES[candidate.record.procedure].labels_graphs
    reading = Reading(row_spec.readout, candidate.reading.rule)
    return candidate.record.trainer == row_spec.model_spec.name and reading.name in candidate.record.readouts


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
