"""From a table and the user's choices to the jobs that fill its cells."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pylatexenc.latex2text import LatexNodes2Text

from ...datasets import DataRequest, InputError, Source
from ...datasets.core.errors import unknown
from ...datasets.core.source import OWN
from .job import Job, RowSpec
from .measures import find_measure
from .overrides import FROM_FLAGS, Override, make_job, parse, require_known_settings, winning_overrides
from .profiles import PROFILES
from .reading import Reading, Rule, find_rule, rule_on
from .settings_files import Authors, Effort, Pair, SettingsFile
from .shipped import shipped_settings
from .table import Row, Table

USERS_MEASURES = ("pr_auc", "mae", "r2")  # each is shown where the task has it


@dataclass(frozen=True)
class Choices:
    """How the user narrows, widens or changes a table."""

    profile: str | None = None
    methods: Sequence[str] = ()
    datasets: Sequence[str] = ()
    seeds: Sequence[int] = ()
    set: Mapping[str, Any] = field(default_factory=dict)
    settings_file: Path | None = None
    add: Sequence[str] = ()
    data_dir: Path | None = None
    data_options: Mapping[str, Any] = field(default_factory=dict)
    select: str | None = None
    untuned: bool = False
    measures: Sequence[str] = ()  # in place of the table's
    add_measures: Sequence[str] = ()
    checksums: Mapping[str, str] = field(default_factory=dict)  # by data set, a copy in place of the one to download


@dataclass(frozen=True, kw_only=True)
class Run:
    """One seed of one cell."""

    row: int
    column: str
    row_spec: RowSpec
    job: Job
    select: Rule  # as it was asked for
    overrides: Sequence[Override]  # all that its job was made with, in rising priority

    @property
    def reading(self) -> Reading:
        """What it shows of its job."""
        return Reading(self.row_spec.readout, rule_on(self.job.source, self.select))

    @property
    def pair(self) -> Pair:
        """Its data set and method, for which settings are chosen together."""
        return self.job.dataset, self.job.model_spec.name

    def settings_with_origins(self) -> list[tuple[str, Any, str]]:
        """The name and value of each setting of its job, and where that came from."""
        job, lines = self.job, []
        for cls, values in zip(job.model_spec.settings_classes, (job.settings, job.pool_settings), strict=False):
            changes = winning_overrides(cls, self.row_spec, job.source, self.overrides)
            for name, value in values.items():
                lines.append((name, value, changes[name].origin if name in changes else "the method's default"))
        return lines


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A table with everything decided: its rows, columns and seeds, and the job behind each run."""

    table: Table
    profile: str
    seeds: list[int]
    rows: list[Row]
    columns: list[Source]
    requests: dict[str, DataRequest]  # by column, as it was asked for
    runs: list[Run]
    select: Rule  # unless a row has its own
    untuned: bool  # whether the user turned the shipped settings off, and with them the authors' first trial
    budget: list[Override]  # the profile's
    given: list[Override]  # the table's and the user's, in rising priority, but for the choices of --tune
    origins: Mapping[Pair, Effort | Authors]  # of the settings that are not the methods' own defaults
    lapsed: list[Pair]  # those whose chosen settings are for other code or data
    not_run: list[Source]  # those of the table's other data sets that are not among the columns

    def label(self, row: int, as_latex: bool = False) -> str:
        """The name under which the row with this number is printed. Any maths becomes text, unless `as_latex`."""
        declared, runs = self.rows[row], [run for run in self.runs if run.row == row]
        notes = (
            []
            if declared.label
            else [*(f"{key}={value}" for key, value in declared.settings.items()), declared.variant]
        )
        if declared.select and not declared.label:
            notes.append(f"select={declared.select}")
        if any(run.job.is_oracle for run in runs):
            notes.append("oracle")
        note = ", ".join(filter(None, notes))
        label = declared.label or runs[0].row_spec.label
        if declared.maths and not as_latex:
            label = re.sub(r"\$.*?\$", lambda maths: LatexNodes2Text().latex_to_text(maths[0]), label)
        return label + (f" ({note})" if note else "")

    def labels_of(self, runs: Iterable[Run]) -> str:
        """The rows of these runs, listed for a sentence."""
        labels = [self.label(row) for row in sorted({run.row for run in runs})]
        return ", ".join(f"'{label}'" if "," in label else label for label in labels)


def make_plan(table: Table, choices: Choices) -> Plan:
    """Apply the user's choices to `table`. Any bad name or value raises `InputError` here, before training."""
    profile = (choices.profile or table.profile).lower()
    for name in (profile, *table.budget, *table.datasets_at):
        if name not in PROFILES:
            raise unknown("profile", name, PROFILES)
    select = find_rule(choices.select or table.select)
    seeds = list(dict.fromkeys(choices.seeds or table.seeds or PROFILES[profile].seeds))
    requests = _requests(table, profile, choices)
    columns = [request.source for request in requests]
    for column in columns:
        require_known_settings(column)
    table = _with_measures(_with_suggestions(table, columns), choices)
    rows = _rows(table, choices)

    names, untuned = [column.name for column in columns], choices.untuned or table.untuned
    file = SettingsFile.read(choices.settings_file) if choices.settings_file else SettingsFile()
    file = file.without(file.efforts.keys() - _pairs(rows, names))
    budget = _budget(table, profile, columns)
    from_table = parse(table.settings, names, "the table")
    from_file = parse(file.values, names, f"the file {choices.settings_file}")
    from_flags = parse(choices.set, names, FROM_FLAGS)

    runs, chosen = [], dict[Pair, _Chosen]()
    for number, row in enumerate(rows):
        row_spec, from_row = RowSpec.named(row.method), parse(row.settings, names, "the row")
        for name, request in zip(names, requests, strict=True):
            read = replace(request, name=f"{name}-{row.variant}") if row.variant else request
            pair = read.source.name, row_spec.model_spec.name
            chosen[pair] = _chosen(row_spec, read.source, file, table, None if untuned else profile)
            overrides = [*budget, *chosen[pair].shipped, *from_table, *from_file, *from_flags, *from_row]
            rule_on(read.source, row.select or select)
            for seed in seeds:
                job = make_job(row_spec, read, seed, overrides)
                runs.append(
                    Run(
                        row=number,
                        column=name,
                        row_spec=row_spec,
                        job=job,
                        select=row.select or select,
                        overrides=overrides,
                    )
                )
        _require_used(from_row, runs[-len(seeds) * len(columns) :], f"the row {row.method}")
    _require_used(from_flags, runs, "any of the chosen methods and data sets")

    tuned = [pair for pair, each in chosen.items() if pair in file.efforts and each.origin]
    searched = [override for override in from_file if override.scopes in tuned]
    given = [o for o in (*from_table, *from_file, *from_flags) if o not in searched and _is_used(o, runs)]
    others = [DataRequest(name, choices.data_dir).declared for name in table.other_datasets]
    not_run = [source for source in others if source.name not in names]
    return Plan(
        table=table,
        profile=profile,
        seeds=seeds,
        rows=rows,
        columns=columns,
        requests=dict(zip(names, requests, strict=True)),
        runs=runs,
        select=select,
        untuned=choices.untuned,
        budget=budget,
        given=given,
        origins={pair: each.origin for pair, each in chosen.items() if each.origin},
        lapsed=[pair for pair, each in chosen.items() if each.has_lapsed],
        not_run=not_run,
    )


def _budget(table: Table, profile: str, columns: Sequence[Source]) -> list[Override]:
    """The profile's settings, then those that a data set has for it, and then the table's."""
    origin, names = f"the profile {profile}", [column.name for column in columns]
    of_datasets = {column.name: column.paper_budget for column in columns if profile == "paper"}
    overrides = [
        *parse(PROFILES[profile].settings, origin=origin),
        *parse(of_datasets, names, f"the data set, at {origin}"),
        *parse(table.budget.get(profile, {}), names, origin),
    ]
    return [replace(override, is_budget=True) for override in overrides]


@dataclass(frozen=True)
class _Chosen:
    shipped: Sequence[Override] = ()
    origin: Effort | Authors | None = None
    has_lapsed: bool = False


def _chosen(row_spec: RowSpec, source: Source, file: SettingsFile, table: Table, profile: str | None) -> _Chosen:
    """A search in the user's file takes the place of the settings that are shipped for `profile`."""
    if effort := file.efforts.get((source.name, row_spec.model_spec.name)):
        holds = effort.holds_for(row_spec.model_spec, source)
        is_tuned = holds and effort.trials > 1  # one trial chooses nothing
        return _Chosen(origin=effort if is_tuned else None, has_lapsed=not holds)
    if profile is None:
        return _Chosen()
    found = shipped_settings(row_spec.model_spec, source, profile, table.budget.get(profile, {}))
    overrides = [Override((), name, value, found.origin_in_words) for name, value in found.values.items()]
    return _Chosen(overrides, found.origin if overrides else None, found.has_lapsed)


def _with_measures(table: Table, choices: Choices) -> Table:
    measures = list(dict.fromkeys([*(choices.measures or table.measures), *choices.add_measures]))
    for measure in measures:
        find_measure(measure)
    return table.model_copy(update={"measures": measures})


def _rows(table: Table, choices: Choices) -> list[Row]:
    """The table's rows for the chosen methods, in the table's order, then a new row for each method that it lacks."""
    wanted, added = ([RowSpec.named(name).name for name in names] for names in (choices.methods, choices.add))
    kept = [row for row in table.all_rows if not wanted or RowSpec.named(row.method).name in wanted + added]
    present = {RowSpec.named(row.method).name for row in kept}
    rows = kept + [Row(method=name) for name in dict.fromkeys(wanted + added) if name not in present]
    if not rows:
        raise InputError(f"The table {table.name!r} has no rows. Give it rows or a sweep, or use --methods.")
    return rows


def _requests(table: Table, profile: str, choices: Choices) -> list[DataRequest]:
    """The columns, in the table's order. Each data set gets those of the data options that it has."""
    names = choices.datasets or table.datasets_at.get(profile) or table.datasets
    if not names:
        raise InputError(f"The table {table.name!r} has no columns. Give it datasets, or use --datasets.")
    options, requests = {**table.data, **choices.data_options}, dict[str, DataRequest]()
    for name in names:
        accepted = DataRequest(name).accepted
        request = DataRequest(name, choices.data_dir, {key: value for key, value in options.items() if key in accepted})
        if checksum := choices.checksums.get(request.declared.name):
            request = replace(request, options={**request.options, "checksum": checksum})
        if requests.setdefault(request.source.name, request).source != request.source:
            raise InputError(f"Two data sets have the name {request.source.name!r}. Rename one.")
    for key in options:
        if not any(key in request.options for request in requests.values()):
            raise InputError(f"The data option {key!r} does not apply to {', '.join(requests)}. Remove it.")
    order = {name.lower(): place for place, name in enumerate(table.datasets)}
    return [requests[name] for name in sorted(requests, key=lambda name: order.get(name, len(order)))]


def _with_suggestions(table: Table, columns: Sequence[Source]) -> Table:
    """With the baseline that all columns suggest, unless it is a sweep, and with more measures for a user's data."""
    rows, measures, baseline = table.rows, table.measures, columns[0].baseline
    if baseline and all(column.baseline == baseline for column in columns):
        is_present = any(row.method.lower() == baseline for row in rows)
        if not (table.sweep or is_present):
            rows = [Row(method=baseline), *rows]
    if all(column.provenance == OWN for column in columns):
        measures = list(dict.fromkeys([*measures, *USERS_MEASURES]))
    return table.model_copy(update={"rows": rows, "measures": measures})


def _pairs(rows: Sequence[Row], columns: Sequence[str]) -> set[Pair]:
    """The data sets and methods that the table trains. A tuned file may also hold others, which are unknown here."""
    return {
        (f"{column}-{row.variant}" if row.variant else column, RowSpec.named(row.method).model_spec.name)
        for row in rows
        for column in columns
    }


def _is_used(override: Override, runs: Iterable[Run]) -> bool:
    return any(override.applies(run.row_spec, run.job.source) for run in runs)


def _require_used(overrides: Iterable[Override], runs: Sequence[Run], where: str) -> None:
    for override in overrides:
        if not _is_used(override, runs):
            raise InputError(f"The setting {override} does not apply to {where}. Remove it; --list shows who has it.")
