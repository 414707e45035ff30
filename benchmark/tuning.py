"""From the records of a search's trials to a choice, and the two files that hold it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

import pandas as pd
from tabulate import tabulate

from ..datasets.storage.files import as_text, digest, write_text
from .outputs import first_line, not_ours, replacing
from .planning.plan import Plan
from .planning.reading import CHOOSING_SPLIT
from .planning.search import Search, tuning_seed
from .planning.settings_files import HEADER, TRIAL_COLUMNS, TRIALS, Effort, Pair, SettingsFile, versions_of
from .records.record import Record
from .records.store import Store

SETTINGS = "tuned.toml"


@dataclass(frozen=True)
class Finding:
    """A search, with the records of its finished trials by their numbers from 0."""

    search: Search
    records: dict[int, Record]

    @classmethod
    def of(cls, search: Search, store: Store) -> Finding:
        """As far as `store` has its trials."""
        found = (store.find(trial.job, search.reading, with_test=False) for trial in search.trials)
        return cls(search, {number: each[1] for number, each in enumerate(found) if each})

    @property
    def best(self) -> int | None:
        """The trial with the best validation score, then the lowest validation loss, then the lowest number.

        One that is below chance on its training graphs comes last, however well it validates.
        """
        reading = self.search.reading

        def rank(number: int) -> tuple[bool, float, float]:
            record = self.records[number]
            loss = record.readouts[reading.name].get("val_loss", inf)
            return not record.is_below_chance(reading), record.merit(reading), -loss

        return max(self.records, key=rank, default=None)

    @property
    def is_at_chance(self) -> bool:
        """Whether no trial validates better than guessing might."""
        return bool(self.records) and all(record.is_at_chance(self.search.reading) for record in self.records.values())

    def lines(self) -> list[dict[str, Any]]:
        """For each trial: its scores, if it has finished, and the values that it tried."""
        reading, best, lines = self.search.reading, self.best, []
        for number, trial in enumerate(self.search.trials):
            scores = self.records[number].readouts[reading.name] if number in self.records else {}
            line = {
                "trial": number + 1,
                "val": scores.get(CHOOSING_SPLIT[reading.rule]),
                "val_loss": scores.get("val_loss"),
                "train": scores.get("train"),
                "chosen": number == best,
            }
            lines.append(line | trial.values)
        return lines

    def __str__(self) -> str:
        rows = [line | {"chosen": "yes" if line["chosen"] else ""} for line in self.lines()]
        text = f"{self.search.row_spec.name} on {self.search.source.name}\n"
        text += tabulate(rows, "keys", floatfmt=".4g", missingval="–")
        if self.is_at_chance:
            text += "\nAll these trials are at chance, so the choice is only noise. Try a larger profile."
        return text


def require_ours(out: Path) -> None:
    """Refuse a file in `out` that --tune would replace but did not write, or cannot add to."""
    for name, start in {SETTINGS: HEADER, TRIALS: ",".join(TRIAL_COLUMNS)}.items():
        if (out / name).exists() and not first_line(out / name).startswith(start):
            raise not_ours(out / name, "--out")
    _earlier_settings(out)


def write_choices(plan: Plan, findings: Sequence[Finding], further: Sequence[str], out: Path) -> Path:
    """Add the best settings and all trials to those that the folder's two files hold. Returns the settings file."""
    choices, lines = {}, []
    for finding in findings:
        search, best = finding.search, finding.best
        if best is not None:
            choices[search.source.name, search.row_spec.name] = (
                search.trials[best].values,
                _effort(plan, finding, best, further),
            )
        about = {"method": search.row_spec.name, "dataset": search.source.name, "select": plan.select}
        for line, trial in zip(finding.lines(), search.trials, strict=True):
            lines.append(about | {"seed": trial.job.seed, "profile": plan.profile, "key": trial.job.key} | line)
    settings = _earlier_settings(out).updated(choices)
    trials = _with_earlier_trials(pd.DataFrame(lines, dtype=object).map(as_text), choices.keys(), out)
    with replacing(out, [out / name for name in (SETTINGS, TRIALS) if (out / name).exists()]) as folder:
        write_text(folder / SETTINGS, settings.text())
        write_text(folder / TRIALS, trials.to_csv(index=False, lineterminator="\n"))
    return out / SETTINGS


def _effort(plan: Plan, finding: Finding, best: int, further: Sequence[str]) -> Effort:
    search = finding.search
    return Effort(
        trials=len({record.key for record in finding.records.values()}),
        seed=tuning_seed(plan),
        profile=plan.profile,
        budget=plan.table.budget.get(plan.profile, {}),
        given=", ".join(map(str, plan.given)),
        select=plan.select,
        searched=tuple(further),
        versions=versions_of(search.row_spec.model_spec),
        data=digest(search.source.identity),
        chosen=digest(search.trials[best].values),
    )


def _earlier_settings(out: Path) -> SettingsFile:
    return SettingsFile.read(out / SETTINGS) if (out / SETTINGS).exists() else SettingsFile()


def _with_earlier_trials(trials: pd.DataFrame, chosen: Collection[Pair], out: Path) -> pd.DataFrame:
    """As in the settings file, an earlier search stays unless a new one of its method and data set made a choice."""
    if (out / TRIALS).exists():
        earlier = pd.read_csv(out / TRIALS, dtype=str, keep_default_na=False)
        replaced = {(as_text(dataset), method) for dataset, method in chosen}
        earlier = earlier[~_pairs(earlier).isin(replaced)]
        trials = pd.concat([earlier, trials[~_pairs(trials).isin(_pairs(earlier))]])
    return trials[[*TRIAL_COLUMNS, *(name for name in trials.columns if name not in TRIAL_COLUMNS)]]


def _pairs(trials: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(trials[["dataset", "method"]])
