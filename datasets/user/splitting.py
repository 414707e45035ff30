"""Dividing a user's molecules into training, validation and test."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.errors import counted
from ..core.splits import at_random, by_group_size, by_order, groups_of
from ..molecules.sheet import Sheet, is_empty, plain
from .options import Options
from .ordering import ordered_values

SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
VALIDATION_SHARE = 1 / 9  # of what would train: with a tenth tested, that is another tenth


@dataclass(frozen=True)
class Entry:
    """A usable row of the file."""

    position: int  # among the sheet's rows
    graph: int  # among the molecules that were read
    smiles: str  # canonical: equal for duplicates
    family: str  # equal for a molecule's salts and stereoisomers
    key: Any  # what it is split by
    labels: tuple[float | None, ...]


def keys_in_column(sheet: Sheet, options: Options) -> list[Any]:
    """What the split's column says of each row, and None where it says nothing."""
    column = options.split_column
    if options.rule == "ordered":
        return ordered_values(sheet, column)
    keys = [None if is_empty(cell) else plain(cell) for cell in sheet.column(column)]
    if options.rule == "domain":
        return keys
    for position, key in enumerate(keys):
        if key is not None and key not in SPLIT_NAMES:
            raise sheet.error(position, column, "which names no split. Write train, val or test.")
    return [key and SPLIT_NAMES[key] for key in keys]


def sides(entries: Sequence[Entry], rule: str, has_classes: bool) -> tuple[list[str], tuple[str, ...]]:
    """Each entry's split, and a note if validation had to be drawn from training."""
    # OGB counts every row. Elsewhere duplicates count once, so that the shares are those of the graphs.
    units = [(entry.position if rule == "ogb-scaffold" else entry.smiles, entry.key) for entry in entries]
    distinct = list(dict.fromkeys(units))
    side_of = dict(zip(distinct, _by_rule(rule, [key for _, key in distinct]), strict=True))
    names = [side_of[unit] for unit in units]
    if "val" in names:
        return names, ()
    drawn = _draw_validation([e for e, name in zip(entries, names, strict=True) if name == "train"], has_classes)
    names = ["val" if name == "train" and e.family in drawn else name for e, name in zip(entries, names, strict=True)]
    return names, (
        f"The split leaves no validation set, so {names.count('val')} training rows were drawn at random for it",
    )


def _by_rule(rule: str, keys: list[Any]) -> list[str]:
    if rule == "column":
        return keys
    if rule == "random":
        return at_random(len(keys))
    return by_order(keys) if rule in ("ordered", "size") else by_group_size(keys)


def _draw_validation(training: Sequence[Entry], has_classes: bool) -> set[str]:
    """Whole families, and some of each class."""
    strata: dict[str, Hashable] = {entry.family: entry.labels[0] if has_classes else None for entry in training}
    families, drawn, generator = list(strata), set[str](), np.random.RandomState(0)
    for places in groups_of(strata.values()).values():
        count = min(max(round(VALIDATION_SHARE * len(places)), 1), len(places) - 1)
        drawn.update(families[place] for place in generator.permutation(places)[:count])
    return drawn


def on_both_sides(entries: Sequence[Entry], names: Sequence[str], sheet: Sheet) -> tuple[str, ...]:
    """A note that lists the molecules which occur in more than one split, if there are any."""
    shared = [
        f"\n  {family}: " + ", ".join(f"row {sheet.lines[entries[i].position]} ({names[i]})" for i in group)
        for family, group in groups_of(entry.family for entry in entries).items()
        if len({names[i] for i in group}) > 1
    ]
    if not shared:
        return ()
    count = f"{counted(len(shared), 'molecule')} of {sheet.path.name}"
    summary = f"{count} on both sides of the split, perhaps as a salt or stereoisomer, which flatters the scores"
    return (f"{summary}:{''.join(shared)}",)
