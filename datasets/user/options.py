"""What a user may say about a file of molecules."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ..core.errors import InputError, unknown
from .pyg_graphs import TASK_NAMES

SPLITS = ("scaffold", "ogb-scaffold", "size", "random", "ordered:COLUMN", "domain:COLUMN", "column:COLUMN")


@dataclass(frozen=True, kw_only=True)
class Options:
    """docs/molecule-files.md explains each. A list may also be given as its only item."""

    smiles_column: str | None = None
    worksheet: str | None = None
    where: str | Sequence[str] | Mapping[str, str] = ()
    label_column: str | Sequence[str] | None = None
    task: str | None = None
    positive: str | None = None
    threshold: float | None = None
    active: str | None = None
    unit: str | None = None
    standardise: bool = True
    split: str = "scaffold"

    def __post_init__(self) -> None:
        if (f"{self.rule}:COLUMN" if self.split_column else self.rule) not in SPLITS:
            raise unknown("split", self.split, SPLITS)
        if self.task not in (None, *TASK_NAMES):
            raise unknown("task", str(self.task), TASK_NAMES)
        if not isinstance(self.standardise, bool):
            raise InputError(f"standardise = {self.standardise!r} is not valid. Give true or false.")
        has_threshold = self.threshold is not None
        if has_threshold and not (isinstance(self.threshold, int | float) and math.isfinite(self.threshold)):
            raise InputError(f"The threshold {self.threshold!r} is not a number. Give one such as 6.5.")
        if self.active not in (("above", "below") if has_threshold else (None,)):
            raise InputError("A threshold needs its direction. Give both --threshold and --active above or below.")
        if has_threshold and self.positive is not None:
            raise InputError("--positive is for classes and --threshold for measurements. Give only one.")
        if self.task == "regression" and (has_threshold or self.positive is not None):
            raise InputError("--threshold and --positive make classes, and --task regression does not. Give only one.")

    @property
    def rule(self) -> str:
        """The split's rule, without its column."""
        return self.split.partition(":")[0].strip().lower()

    @property
    def split_column(self) -> str:
        """The column that the split goes by, or an empty string."""
        return self.split.partition(":")[2].strip()

    @property
    def label_columns(self) -> list[str]:
        """The label columns that were named, if any."""
        return _listed(self.label_column)

    @property
    def conditions(self) -> dict[str, list[str]]:
        """For each column of `where`, the values that a row may have in it."""
        items = [f"{k}={v}" for k, v in self.where.items()] if isinstance(self.where, Mapping) else _listed(self.where)
        conditions: dict[str, list[str]] = {}
        for item in items:
            column, equals, value = item.partition("=")
            if not (column.strip() and equals):
                raise InputError(f"--where {item!r} is not a condition. Give one like 'Standard Type=IC50'.")
            conditions.setdefault(column.strip(), []).append(value.strip())
        return conditions

    def keyed(self) -> dict[str, Any]:
        """As plain data, in one spelling."""
        values = {name: getattr(self, name) for name in OPTION_NAMES}
        return values | {"label_column": self.label_columns, "where": self.conditions}


OPTION_NAMES = tuple(field.name for field in fields(Options))


def _listed(values: str | Sequence[str] | None) -> list[str]:
    return [values] if isinstance(values, str) else list(values or ())
