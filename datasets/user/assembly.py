"""From a sheet's rows to a data set: labels, molecules, duplicates and the split."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..core.dataset import Dataset
from ..core.errors import InputError
from ..core.graphs import GraphSet
from ..core.splits import divide, groups_of
from ..core.tasks import Classification, MultiLabel, Regression, Task
from ..molecules.features import left_out, parse, scaffold
from ..molecules.sheet import Sheet, is_empty, plain, shown
from ..molecules.standardise import Standard, read_molecules, standardise, without_stereo
from .account import (
    cautions_about,
    cells_without_label,
    label_rule,
    merged_rows,
    origins,
    standardised_rows,
    why_no_label,
)
from .duplicates import conflicting, merged_labels
from .labels import Labels, label_columns, read_labels
from .measurements import parts_of
from .options import Options
from .splitting import Entry, keys_in_column, on_both_sides, sides
from .units import known_unit

TARGET_COLUMNS = ("target chembl id", "target name", "target")


def build(whole: Sheet, options: Options, given_split: Sequence[str | None] | None = None) -> Dataset:
    """`given_split` has a split's name for each row, and takes the place of the options' rule."""
    chosen = _chosen_rows(whole, options)
    sheet, rule = whole.only(chosen), "column" if given_split else options.rule
    columns, choice = label_columns(sheet, options)
    labels = [read_labels(sheet, column, options) for column in columns]
    _require_one_task(sheet, labels)
    _require_one_target(sheet, columns, options)
    keys: list[Any] | None = keys_in_column(sheet, options) if options.split_column else None
    if given_split:
        keys = [given_split[position] for position in chosen]

    unusable = _without_label_or_key(sheet, labels, keys)
    entries, graphs, changes = _entries(sheet, labels, keys, rule, options, unusable)
    for group in conflicting(entries, labels):
        rows = ", ".join(str(sheet.lines[entry.position]) for entry in group[:10])
        unusable |= {entry.position: f"its duplicates have conflicting labels (rows {rows})" for entry in group}
    entries = [entry for entry in entries if entry.position not in unusable]
    if graphs is None or not entries:
        first = min(unusable)
        raise InputError(
            f"No row of {sheet.path} is usable. Correct it; in row {sheet.lines[first]}: {unusable[first]}."
        )

    names, split_notes = sides(entries, rule, bool(labels[0].classes))
    places = groups_of(zip((entry.smiles for entry in entries), names, strict=True))
    groups = [[entries[place] for place in group] for group in places.values()]
    group_sides = [side for _, side in places]
    y = torch.tensor([merged_labels(group) for group in groups], dtype=torch.float64)
    task = _task(labels, y[[side == "train" for side in group_sides]])
    graphs = graphs.select([group[0].graph for group in groups]).with_fields(
        y=y[:, 0].long() if isinstance(task, Classification) else y.float(),
        row=torch.tensor([sheet.lines[group[0].position] for group in groups]),
    )
    if rule == "domain":
        numbers = {key: number for number, key in enumerate(dict.fromkeys(group[0].key for group in groups))}
        graphs = graphs.with_fields(domain=torch.tensor([numbers[group[0].key] for group in groups]))

    notes = (
        *left_out(sheet.path.name, {f"row {sheet.lines[row]}": unusable[row] for row in sorted(unusable)}),
        *cells_without_label(sheet, labels, unusable),
        *standardised_rows(sheet, changes),
        *merged_rows(sheet, groups),
        *split_notes,
        *on_both_sides(entries, names, sheet),
        *cautions_about(labels, y),
    )
    return Dataset(
        splits=divide(graphs, group_sides),
        task=task,
        undirected=True,
        environment="domain" if rule == "domain" else None,
        notes=notes,
        classes=labels[0].classes if isinstance(task, Classification) else tuple(columns),
        label_rule=label_rule(labels, y, choice, options, f"{len(chosen)} of {len(whole.rows)} rows"),
        origins=origins(whole, sheet, labels, groups, group_sides, unusable),
        standardised=options.standardise,
    )


def _chosen_rows(sheet: Sheet, options: Options) -> list[int]:
    positions = list(range(len(sheet.rows)))
    for column, values in options.conditions.items():
        cells = sheet.column(column)
        found = Counter(cells[position] for position in positions)
        wanted = set(map(_comparable, values))
        spellings = {cell for cell in found if _comparable(cell) in wanted}
        positions = [position for position in positions if cells[position] in spellings]
        if not positions:
            common = ", ".join(shown(cell) for cell, _ in found.most_common(10))
            raise InputError(f"No row of {sheet.path} has {column} = {values[0]!r}. Correct --where; it has {common}.")
    return positions


def _comparable(cell: str) -> str:
    return known_unit(cell) or plain(cell).strip("'")


def _require_one_task(sheet: Sheet, labels: Sequence[Labels]) -> None:
    if len(labels) > 1 and {len(each.classes) for each in labels} not in ({0}, {2}):
        kinds = [f"{each.column} has {len(each.classes) or 'no'} classes" for each in labels[:20]]
        raise InputError(
            f"Several labels must all be yes or no, or all be measurements, but in {sheet.path} {', '.join(kinds)}. "
            "Train them apart, or give --task regression."
        )


def _require_one_target(sheet: Sheet, label_columns: Sequence[str], options: Options) -> None:
    """Activities against different proteins are different labels, unless the user pools them or splits by them."""
    present = [column for name in TARGET_COLUMNS if (column := sheet.find(name)) and column not in label_columns]
    named = set(map(plain, [*options.conditions, options.split_column]))
    if not present or any(plain(column) in named for column in present):
        return
    # A column of numbers that is called "target" is one more label, and names no protein.
    cells = [cell for cell in sheet.column(present[0]) if not (is_empty(cell) or parts_of(cell))]
    if len(set(map(plain, set(cells)))) > 1:
        counts = Counter(cells).most_common(10)
        found = ", ".join(f"{count} rows of {shown(target)}" for target, count in counts)
        raise InputError(
            f"{sheet.path} mixes several values of {present[0]}: {found}. Choose one, as with "
            f"{shlex.join(['--where', f'{present[0]}={counts[0][0]}'])}, or name each that is to be pooled."
        )


def _without_label_or_key(sheet: Sheet, labels: Sequence[Labels], keys: Sequence[Any] | None) -> dict[int, str]:
    cells, unusable = sheet.column(labels[0].column), {}
    for position, values in enumerate(zip(*(each.values for each in labels), strict=True)):
        if keys and keys[position] is None:
            unusable[position] = "it has no value to split by"
        elif len(labels) > 1 and all(value is None for value in values):
            unusable[position] = "it has none of the labels"
        elif values == (None,):
            unusable[position] = f"{labels[0].column} is {shown(cells[position])}, {why_no_label(cells[position])}"
    return unusable


def _entries(
    sheet: Sheet,
    labels: Sequence[Labels],
    keys: Sequence[Any] | None,
    rule: str,
    options: Options,
    unusable: dict[int, str],
) -> tuple[list[Entry], GraphSet | None, dict[int, str]]:
    """The usable rows, their graphs, and how their molecules were changed. Unreadable ones are added to `unusable`."""
    from rdkit.Chem import MolToSmiles

    def describe(written: str, standard: Standard) -> tuple[str, Any]:
        parent = without_stereo((standard if options.standardise else standardise(written, to_parent=True)).molecule)
        if rule == "ogb-scaffold":
            return MolToSmiles(parent), scaffold(parse(written), chirality=True)
        if rule == "scaffold":
            return MolToSmiles(parent), scaffold(parent, chirality=False)
        return MolToSmiles(parent), -standard.molecule.GetNumAtoms()

    smiles = sheet.smiles
    usable = [position for position in range(len(smiles)) if position not in unusable]
    read = read_molecules([smiles[position] for position in usable], options.standardise, describe)
    unusable |= {usable[place]: reason for place, reason in read.rejected.items()}
    entries, changes = [], {}
    for graph, (place, reading) in enumerate(zip(read.kept, read.described, strict=True)):
        position, (family, key) = usable[place], reading.more
        values = tuple(each.values[position] for each in labels)
        entries.append(Entry(position, graph, reading.smiles, family, keys[position] if keys else key, values))
        if reading.changes:
            changes[position] = f"{', '.join(reading.changes)}: {reading.smiles}"
    return entries, read.graphs, changes


def _task(labels: Sequence[Labels], train_y: Tensor) -> Task:
    classes = len(labels[0].classes)
    if not classes:
        return Regression.scaled_to(train_y)
    if len(labels) > 1:
        return MultiLabel(len(labels))
    return Classification(classes, "roc-auc" if classes == 2 else "accuracy")
