"""What a user is told about a file: the label rule, and what became of each row."""

from __future__ import annotations

import math
from collections.abc import Sequence

from torch import Tensor

from ..core.dataset import Origin
from ..core.errors import counted
from ..molecules.features import MAX_LENGTH
from ..molecules.sheet import Sheet, is_empty, shown
from .duplicates import merged_labels
from .labels import Labels
from .measurements import parts_of
from .options import Options
from .splitting import Entry

WIDE_RANGE = 1000  # the ratio of largest to smallest, past which a few measurements rule the error


def why_no_label(cell: str) -> str:
    """Why a label cell is of no use, to follow its value in a sentence."""
    if parts_of(cell):
        return "a bound, or a value without its unit, that settles no label"
    return "which is neither a class nor a number" if cell else "an empty cell"


def label_rule(labels: Sequence[Labels], y: Tensor, choice: str, options: Options, share: str) -> str:
    """In words: each label's column, rule and counts, and the rows that --where chose."""
    parts = []
    for each, values in zip(labels, y.T, strict=True):
        known = values[~values.isnan()]
        counts = ", ".join(f"{int((known == k).sum())} {_class_in_words(name)}" for k, name in enumerate(each.classes))
        if not each.classes and len(known):
            counts = f"{len(known)} values from {known.min():.4g} to {known.max():.4g}"
        parts.append(f"column {each.column}{f' ({choice})' if choice else ''}, {each.rule}: {counts or 'no values'}")
    if options.conditions:
        conditions = " and ".join(f"{name} is {' or '.join(values)}" for name, values in options.conditions.items())
        parts.append(f"from the {share} where {conditions}")
    return "; ".join(parts)


def _class_in_words(name: str) -> str:
    return name if name[0].isalpha() else f"of class {name}"


def _listing(summary: str, sheet: Sheet, remarks: dict[int, str]) -> tuple[str, ...]:
    lines = "".join(f"\n  row {sheet.lines[position]}: {remarks[position]}" for position in sorted(remarks))
    return (f"{summary}:{lines}",) if remarks else ()


def cells_without_label(sheet: Sheet, labels: Sequence[Labels], unusable: dict[int, str]) -> tuple[str, ...]:
    """With several labels, a row stays although one of its cells is of no use."""
    remarks: dict[int, str] = {}
    for each in labels:
        for position, (cell, value) in enumerate(zip(sheet.column(each.column), each.values, strict=True)):
            if value is None and not is_empty(cell) and position not in unusable:
                remarks[position] = f"{each.column} is {shown(cell)}, {why_no_label(cell)}"
    return _listing(f"In {len(remarks)} rows of {sheet.path.name}, a label counts as missing", sheet, remarks)


def standardised_rows(sheet: Sheet, changes: dict[int, str]) -> tuple[str, ...]:
    """A note that lists how molecules were changed, if any were."""
    count = counted(len(changes), "molecule")
    return _listing(f"{count} of {sheet.path.name} standardised", sheet, changes)


def merged_rows(sheet: Sheet, groups: Sequence[Sequence[Entry]]) -> tuple[str, ...]:
    """A note that lists the duplicates, if there are any."""
    remarks = {
        entry.position: f"merged with row {sheet.lines[first.position]}" for first, *rest in groups for entry in rest
    }
    return _listing(f"{counted(len(remarks), 'duplicate')} in {sheet.path.name} merged", sheet, remarks)


def cautions_about(labels: Sequence[Labels], y: Tensor) -> list[str]:
    """Notes on measurements that span a very wide range."""
    cautions = []
    for each, values in zip(labels, y.T, strict=True):
        known = values[~values.isnan()]
        if not each.classes and len(known) and 0 < WIDE_RANGE * known.min() <= known.max():
            cautions.append(
                f"The largest values of {each.column} rule the error; its logarithm is usually the better label"
            )
    return cautions


def origins(
    whole: Sheet,
    sheet: Sheet,
    labels: Sequence[Labels],
    groups: Sequence[Sequence[Entry]],
    group_sides: Sequence[str],
    unusable: dict[int, str],
) -> tuple[Origin, ...]:
    """What became of each row of the whole file."""
    origins = {
        line: Origin(line, smiles[:MAX_LENGTH], remark="not chosen by --where")
        for line, smiles in zip(whole.lines, whole.smiles, strict=True)
    }
    for position, reason in unusable.items():
        origins[sheet.lines[position]] = origins[sheet.lines[position]]._replace(remark=reason)
    for group, side in zip(groups, group_sides, strict=True):
        first = sheet.lines[group[0].position]
        texts = tuple(_label_in_words(each, value) for each, value in zip(labels, merged_labels(group), strict=True))
        for line in (sheet.lines[entry.position] for entry in group):
            remark = "" if line == first else f"merged with row {first}"
            origins[line] = Origin(line, origins[line].smiles, side, texts, first, remark)
    return tuple(origins.values())


def _label_in_words(labels: Labels, value: float) -> str:
    if math.isnan(value):
        return ""
    return labels.classes[int(value)] if labels.classes else f"{value:.15g}"
