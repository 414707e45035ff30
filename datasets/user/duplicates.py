"""Rows that hold the same molecule."""

from collections.abc import Sequence
from statistics import median, pstdev

from ..core.splits import groups_of
from .labels import Labels
from .splitting import Entry


def conflicting(entries: Sequence[Entry], labels: Sequence[Labels]) -> list[list[Entry]]:
    """The groups of duplicates with two classes, or with measurements further apart than the column's deviation."""
    tolerances = [0 if each.classes else pstdev(_known(entries, k) or [0]) for k, each in enumerate(labels)]
    groups = ([entries[i] for i in group] for group in groups_of(entry.smiles for entry in entries).values())
    return [
        group
        for group in groups
        if len(group) > 1 and any(_span(_known(group, k)) > tolerance for k, tolerance in enumerate(tolerances))
    ]


def merged_labels(group: Sequence[Entry]) -> list[float]:
    """Each label's median over the rows that have it, or NaN."""
    return [median(_known(group, k) or [float("nan")]) for k in range(len(group[0].labels))]


def _known(entries: Sequence[Entry], label: int) -> list[float]:
    return [value for entry in entries if (value := entry.labels[label]) is not None]


def _span(values: Sequence[float]) -> float:
    return max(values) - min(values) if values else 0
