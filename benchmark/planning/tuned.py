"""The file tuned.toml: the settings that --tune chose for each data set and method, and what it spent on each."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import tomli_w

from ...datasets import InputError
from ...datasets.storage.files import write_text
from ..outputs import first_line, not_ours, replacing
from .overrides import read_toml

NAME = "tuned.toml"
HEADER = "# Written by --tune, from validation scores alone. To apply it, give this file to --settings."

Pair = tuple[str, str]  # a data set and a method


@dataclass(frozen=True)
class Effort:
    """What tuning spent on one method and data set."""

    trials: int  # that finished
    seed: int
    profile: str


def read_settings(path: Path) -> tuple[dict[str, Any], dict[Pair, Effort]]:
    """The values of any settings file and, if --tune wrote it, the effort behind each choice."""
    values = read_toml(path)
    section = values.pop("tuning", {"searched": {}})
    try:
        return values, {
            (dataset, method): _effort(section, dataset, method, values)
            for dataset, methods in section["searched"].items()
            for method in methods
        }
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            f"The [tuning] section of {str(path)!r} is not as --tune wrote it. Restore or delete it."
        ) from None


def _effort(section: Mapping[str, Any], dataset: str, method: str, values: Mapping[str, Any]) -> Effort:
    methods = section["searched"][dataset]
    if isinstance(methods, dict):
        return Effort(**methods[method])
    # Release 0.1 listed the methods under one limit for all, and chose no values for a method without a grid.
    trials = section["trials"] if method in values.get(dataset, {}) else 1
    return Effort(trials, section["seed"], section["profile"])


def without(values: Mapping[str, Any], pairs: Collection[Pair]) -> dict[str, Any]:
    """A settings file's values, less the choices for these data sets and methods."""
    kept = dict(values)
    for dataset, method in pairs:
        others = {name: chosen for name, chosen in kept.pop(dataset, {}).items() if name != method}
        if others:
            kept[dataset] = others
    return kept


def require_ours(out: Path) -> None:
    """Refuse a tuned.toml in `out` that --tune did not write, or cannot add to."""
    if (out / NAME).exists():
        if first_line(out / NAME) != HEADER:
            raise not_ours(out / NAME, "--out")
        read_settings(out / NAME)


def add_choices(out: Path, choices: Mapping[Pair, tuple[dict[str, Any], Effort]]) -> Path:
    """Merge them with those that the folder's file already holds."""
    path = out / NAME
    values, efforts = read_settings(path) if path.exists() else ({}, {})
    values = without(values, choices)
    for (dataset, method), (chosen, effort) in choices.items():
        efforts[dataset, method] = effort
        if chosen:
            values.setdefault(dataset, {})[method] = chosen
    searched: dict[str, dict[str, Any]] = {}
    for (dataset, method), effort in efforts.items():
        searched.setdefault(dataset, {})[method] = asdict(effort)
    with replacing(out, [path] if path.exists() else []) as folder:
        write_text(folder / NAME, f"{HEADER}\n\n{tomli_w.dumps(values | {'tuning': {'searched': searched}})}")
    return path
