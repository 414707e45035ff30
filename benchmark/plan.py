"""From a table and the user's choices to the jobs that fill its cells."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..datasets import InputError, Source, find_source
from ..datasets.errors import unknown
from .job import Job, Recipe
from .measures import MEASURES
from .overrides import Override, make_job, parse, read_toml
from .profiles import PROFILES
from .table import Row, Table


@dataclass(frozen=True)
class Choices:
    """How the user narrows, widens or changes a table."""

    profile: str | None = None
    methods: Sequence[str] = ()
    datasets: Sequence[str] = ()
    seeds: Sequence[int] = ()
    set: Mapping[str, Any] = field(default_factory=dict)
    settings_file: Path | None = None


@dataclass(frozen=True)
class Run:
    """One seed of one cell."""

    row: int
    column: str
    recipe: Recipe
    job: Job


@dataclass(frozen=True)
class Plan:
    table: Table
    profile: str
    seeds: list[int]
    rows: list[Row]
    columns: list[Source]
    runs: list[Run]
    overrides: list[Override]  # all that apply to every row, in rising priority
    given: list[Override]  # those of them that the caption must list
    tuning: Mapping[str, Any]  # how the settings file was made, if by --tune

    def label(self, row: int) -> str:
        own, runs = self.rows[row], [run for run in self.runs if run.row == row]
        notes = [] if own.label else [*(f"{key}={value}" for key, value in own.settings.items()), own.variant]
        notes += ["oracle"] * any(run.job.is_oracle for run in runs)
        note = ", ".join(filter(None, notes))
        return (own.label or runs[0].recipe.label) + (f" ({note})" if note else "")


def make_plan(table: Table, choices: Choices) -> Plan:
    profile = (choices.profile or table.profile).lower()
    if profile not in PROFILES:
        raise unknown("profile", profile, PROFILES)
    for measure in table.measures:
        if measure not in MEASURES:
            raise unknown("measure", measure, MEASURES)
    seeds = list(dict.fromkeys(choices.seeds or PROFILES[profile].seeds))
    rows = _rows(table, choices.methods)
    columns = _columns((table.quick_datasets if profile == "quick" else []) or table.datasets, choices.datasets, table)

    in_file = read_toml(choices.settings_file) if choices.settings_file else {}
    tuning = _tuning(in_file.pop("tuning", {}), choices.settings_file)
    from_table, from_file, from_flags = parse(table.settings), parse(in_file), parse(choices.set)
    overrides = [*parse(PROFILES[profile].settings), *from_table, *from_file, *from_flags]
    runs = []
    for number, row in enumerate(rows):
        recipe, own = Recipe.named(row.method), parse(row.settings)
        for column in columns:
            source = find_source(f"{column.name}-{row.variant}") if row.variant else column
            runs += [Run(number, column.name, recipe, make_job(recipe, source, s, overrides + own)) for s in seeds]
        _require_used(own, runs[-len(seeds) * len(columns) :], f"the row {row.method}")
    _require_used(from_flags, runs, "any of the chosen methods and data sets")

    searched = [override for override in from_file if tuning and len(override.scopes) == 2]
    given = [o for o in (*from_table, *from_file, *from_flags) if o not in searched and _is_used(o, runs)]
    return Plan(table, profile, seeds, rows, columns, runs, overrides, given, tuning)


def _rows(table: Table, methods: Sequence[str]) -> list[Row]:
    """The table's rows for `methods`, in the table's order, then a new row for each method that it lacks."""
    wanted = list(dict.fromkeys(Recipe.named(name).name for name in methods))
    kept = [row for row in table.rows if not wanted or Recipe.named(row.method).name in wanted]
    present = {Recipe.named(row.method).name for row in kept}
    return kept + [Row(method=name) for name in wanted if name not in present]


def _columns(default: Sequence[str], chosen: Sequence[str], table: Table) -> list[Source]:
    order = {find_source(name).name: place for place, name in enumerate(table.datasets)}
    sources = {source.name: source for source in map(find_source, chosen or default)}
    return sorted(sources.values(), key=lambda source: order.get(source.name, len(order)))


def _tuning(section: Any, path: Path | None) -> Mapping[str, Any]:
    if section and not (isinstance(section, dict) and {"trials", "seed", "profile", "searched"} <= section.keys()):
        raise InputError(f"The [tuning] section of {str(path)!r} is not as --tune wrote it. Restore or delete it.")
    return section


def _is_used(override: Override, runs: Iterable[Run]) -> bool:
    return any(override.applies(run.recipe, run.job.source) for run in runs)


def _require_used(overrides: Iterable[Override], runs: Sequence[Run], where: str) -> None:
    for override in overrides:
        if not _is_used(override, runs):
            raise InputError(f"The setting {override} does not apply to {where}. Remove it; --list shows who has it.")
