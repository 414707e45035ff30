"""Files of settings, which may say where their values came from. `--tune` writes one, and some are shipped."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError

from ...datasets import InputError, Source
from ...datasets.storage.files import digest
from .job import ModelSpec
from .overrides import read_toml
from .reading import Rule

HEADER = "# Written by --tune, from validation scores alone. To apply it, give this file to --settings."
TRIALS = "tuning.csv"  # which lies beside a file that --tune wrote
TRIAL_COLUMNS = ["method", "dataset", "trial", "val", "val_loss", "train", "chosen", "select", "seed", "profile", "key"]

Pair = tuple[str, str]  # a data set and a method
Versions = dict[str, int | str]


class Effort(BaseModel):
    """What tuning spent on one method and data set. A file of release 0.1 has only the first three fields."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    trials: int  # that finished
    seed: int
    profile: str
    budget: dict[str, Any] = {}  # what the table changed about that profile
    given: str = ""  # the settings that the user fixed meanwhile
    select: Rule = "val"
    searched: tuple[str, ...] = ()  # the settings of --search
    versions: Versions | None = None  # of the method, and of those that it builds on
    data: str | None = None  # a hash of the data set's identity
    chosen: str | None = None  # a hash of the values, by which an edit of them is noticed

    def __str__(self) -> str:
        changes = [f"{name}={value}" for name, value in self.budget.items()]
        budget = ", ".join(filter(None, [self.profile, *changes, self.given]))
        rule = "" if self.select == "val" else f", select={self.select}"
        further = f", also over {' and '.join(self.searched)}" if self.searched else ""
        return f"{self.trials} trials on seed {self.seed} (profile {budget}{rule}{further})"

    def holds_for(self, model_spec: ModelSpec, source: Source) -> bool:
        """Whether the method and the data are still those that were tuned."""
        return self.versions in (None, versions_of(model_spec)) and self.data in (None, digest(source.identity))


class Authors(BaseModel):
    """Says that a file's values are published ones."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    source: str
    profile: str | None = None  # where they apply by default. Without one, they are only a search's first trial
    versions: Versions  # of the methods that have values of their own
    data_version: int


def versions_of(model_spec: ModelSpec) -> Versions:
    """The versions of a method or pool and of those that it builds on."""
    return {entry.name: entry.version for entry in model_spec.parts(layer=None)}


@dataclass(frozen=True)
class SettingsFile:
    """Values by data set and method, as `overrides.parse` takes them, and their origin."""

    values: dict[str, Any] = field(default_factory=dict)
    efforts: dict[Pair, Effort] = field(default_factory=dict)
    authors: Authors | None = None

    @classmethod
    def read(cls, path: Path) -> SettingsFile:
        """Raises `InputError` for a file that cannot be read."""
        values = read_toml(path)
        tuning, authors = values.pop("tuning", {"searched": {}}), values.pop("authors", None)
        try:
            efforts = {
                (dataset, method): _effort(tuning, dataset, method, values)
                for dataset, methods in tuning["searched"].items()
                for method in methods
            }
            as_chosen = {
                pair: effort
                for pair, effort in efforts.items()
                if effort.chosen in (None, digest(cls(values).of(pair)))
            }
            return cls(values, as_chosen, None if authors is None else Authors.model_validate(authors))
        except (KeyError, TypeError, AttributeError, ValidationError):
            raise InputError(
                f"The [tuning] or [authors] section of {str(path)!r} is not as sugarbench writes it. "
                "Restore or delete it."
            ) from None

    def of(self, pair: Pair) -> dict[str, Any]:
        """The values that are for just this method on this data set."""
        return self.values.get(pair[0], {}).get(pair[1], {})

    def without(self, pairs: Collection[Pair]) -> SettingsFile:
        """The file less its choices for these data sets and methods."""
        values = dict(self.values)
        for dataset, method in pairs:
            others = {name: chosen for name, chosen in values.pop(dataset, {}).items() if name != method}
            if others:
                values[dataset] = others
        return SettingsFile(values, {pair: effort for pair, effort in self.efforts.items() if pair not in pairs})

    def updated(self, choices: Mapping[Pair, tuple[dict[str, Any], Effort]]) -> SettingsFile:
        """The file with these choices in place of any earlier ones."""
        rest = self.without(choices)
        values, efforts = dict(rest.values), dict(rest.efforts)
        for (dataset, method), (chosen, effort) in choices.items():
            values[dataset] = values.get(dataset, {}) | {method: chosen}
            efforts[dataset, method] = effort
        return SettingsFile(values, efforts)

    def text(self) -> str:
        """As `--tune` writes it."""
        searched: dict[str, dict[str, Any]] = {}
        for (dataset, method), effort in self.efforts.items():
            searched.setdefault(dataset, {})[method] = effort.model_dump(exclude_defaults=True)
        return f"{HEADER}\n\n{tomli_w.dumps(self.values | {'tuning': {'searched': searched}})}"


def _effort(section: Mapping[str, Any], dataset: str, method: str, values: Mapping[str, Any]) -> Effort:
    methods = section["searched"][dataset]
    if isinstance(methods, dict):
        return Effort.model_validate(methods[method])
    # Release 0.1 listed the methods under one limit for all, and chose no values for a method without a grid.
    trials = section["trials"] if method in values.get(dataset, {}) else 1
    return Effort(trials=trials, seed=section["seed"], profile=section["profile"])
