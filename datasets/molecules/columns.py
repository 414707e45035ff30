"""What a sheet's cells mean: labels, numbers, dates and the names of splits."""

import math
import re
from collections import Counter
from contextlib import suppress
from datetime import datetime
from typing import Any
from unicodedata import normalize

import numpy as np

from ..errors import InputError, unknown
from ..own_graphs import MAX_CLASSES
from .sheet import Sheet, plain

EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "nd", "n.d.", "-", "–", "—", "?"}
LABEL_NAMES = ("label", "labels", "class", "activity", "active", "y", "p np", "outcome", "hiv active")
NOT_LABELS = ("id", "mol id", "name", "split", "")
YES = {"1", "true", "t", "yes", "y", "active", "positive", "pos", "toxic"}
NO = {"0", "-1", "false", "f", "no", "n", "inactive", "not active", "negative", "neg", "non-toxic", "nontoxic"}
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
LEAST_PER_CLASS = 3
DATE_FORMATS = [
    *(
        sep.join(fields)
        for sep in "/-."
        for year in ("%Y", "%y")
        for fields in (("%d", "%m", year), ("%m", "%d", year))
    ),
    *("%Y/%m/%d", "%Y-%m-%d", "%Y-%m", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
]

Labels = tuple[list[int | None], tuple[str, ...]]  # each row's class, if it has one, and the classes' names


def is_empty(cell: str) -> bool:
    return cell.casefold() in EMPTY


def guess_label_column(sheet: Sheet, used: str = "") -> str:
    others = [
        name for name in sheet.header if plain(name) not in (plain(sheet.smiles_column), plain(used), *NOT_LABELS)
    ]
    candidates = [name for name in others if plain(name) in LABEL_NAMES] or others
    if len(candidates) != 1:
        listed = ", ".join(candidates[:20]) or "it has no other column"
        raise InputError(f"Which column of {sheet.path} holds the labels ({listed})? Name it with --label-column.")
    return candidates[0]


def class_labels(sheet: Sheet, column: str, positive: str | None) -> Labels:
    """With two classes, class 1 is the positive one."""
    cells = [None if is_empty(cell) else _class_name(cell) for cell in sheet.column(column)]
    counts = Counter(cell for cell in cells if cell is not None)
    if positive is not None:
        if (wanted := _class_name(positive)) not in counts:
            raise unknown(f"value of {column}", positive, sorted(counts)[:20])
        return [None if cell is None else int(cell == wanted) for cell in cells], (f"not {wanted}", wanted)
    if counts.keys() <= YES | NO:
        names = (next((name for name in counts if name in side), default) for side, default in ((NO, "0"), (YES, "1")))
        if not {"0", "-1"} <= counts.keys():
            return [None if cell is None else int(cell in YES) for cell in cells], tuple(names)
    if len(counts) > MAX_CLASSES or any(re.fullmatch(r"[<>=~ -]*\d*[.,]\d+(e.*)?", name) for name in counts):
        raise InputError(
            f"The column {column} of {sheet.path} looks like measurements, with {len(counts)} different values. "
            "Give --threshold and --active above or below, or choose another with --label-column."
        )
    for name, count in counts.items():
        if count < LEAST_PER_CLASS:
            remedy = "Correct it, or give --positive LABEL, or --threshold if these are measurements."
            raise sheet.error(cells.index(name), column, f"a class with only {count} molecule(s). {remedy}")
    numeric = all(re.fullmatch(r"-?\d+", name) for name in counts)
    classes = sorted(counts, key=int) if numeric else sorted(counts)
    if len(classes) == 2 and not numeric:
        raise InputError(f"Which of {classes[0]!r} and {classes[1]!r} in {sheet.path} is positive? Give --positive.")
    return [None if cell is None else classes.index(cell) for cell in cells], tuple(classes)


def _class_name(cell: str) -> str:
    """1, +1, 1.0 and 1,0 are one class."""
    whole = re.fullmatch(r"([+-]?\d+)(?:[.,]0+)?", cell.replace("−", "-"))
    return str(int(whole[1])) if whole else plain(cell)


def threshold_labels(sheet: Sheet, column: str, threshold: float, above: bool) -> Labels:
    """A value at the threshold is active. A bound such as >100 counts where it settles the class."""
    cells = sheet.column(column)
    labels: list[int | None] = []
    for cell, value in zip(cells, numbers(sheet, column, [cell.lstrip("<>=~≤≥ ") for cell in cells]), strict=True):
        if value is None:
            labels.append(None)
            continue
        low = -math.inf if cell[0] in "<≤" else math.nextafter(value, math.inf) if re.match(">[^=]", cell) else value
        high = math.inf if cell[0] in ">≥" else math.nextafter(value, -math.inf) if re.match("<[^=]", cell) else value
        ends = {int(end >= threshold if above else end <= threshold) for end in (low, high)}
        labels.append(ends.pop() if len(ends) == 1 else None)
    return labels, ("inactive", "active")


def numbers(sheet: Sheet, column: str, cells: list[str]) -> list[float | None]:
    """A comma is a decimal sign only in a column that has no point, and a comma that cannot separate thousands."""
    with_comma = [cell for cell in cells if "," in cell]
    thousands = all(re.fullmatch(r"[-+−]?[1-9]\d{0,2}(,\d{3})+", cell) for cell in with_comma)
    if with_comma and (thousands or any("." in cell and not is_empty(cell) for cell in cells)):
        complaint = "whose comma could mean thousands or decimals. Write the column's numbers like 1234.5."
        raise sheet.error(cells.index(with_comma[0]), column, complaint)
    values: list[float | None] = []
    for position, cell in enumerate(cells):
        try:
            values.append(None if is_empty(cell) else _finite(plain(cell).replace(",", ".").replace("−", "-")))
        except ValueError:
            raise sheet.error(
                position, column, "which is not a number. Write it like 1234.5, without a unit."
            ) from None
    return values


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def ordered_values(sheet: Sheet, column: str) -> list[Any]:
    """Numbers or dates, and None for an empty cell."""
    cells = [normalize("NFKC", cell) for cell in sheet.column(column)]
    distinct = sorted({cell for cell in cells if not is_empty(cell)})
    if all(re.fullmatch(r"[-+−]?\d*([.,]\d+)?([eE][-+]?\d+)?", cell) for cell in distinct):
        return numbers(sheet, column, cells)
    parsers: list[Any] = [lambda cell: datetime.fromisoformat(cell).timestamp()]
    parsers += [lambda cell, form=form: datetime.strptime(cell, form).toordinal() for form in DATE_FORMATS]
    readings, furthest = [], 0
    for parser in parsers:
        dates = []
        with suppress(ValueError):
            for cell in distinct:
                dates.append(parser(cell))
            readings.append(dates)
        furthest = max(furthest, len(dates))
    if not readings:
        complaint = "which is not a number or a date like the others. Write dates like 2024-12-31."
        raise sheet.error(cells.index(distinct[furthest]), column, complaint)
    if len({tuple(np.argsort(dates)) for dates in readings}) > 1:
        raise sheet.error(
            cells.index(distinct[0]), column, "where day or month may come first. Write it like 2024-12-31."
        )
    return list(map(dict(zip(distinct, readings[0], strict=True)).get, cells))


def split_names(sheet: Sheet, column: str) -> list[str | None]:
    names = []
    for position, cell in enumerate(sheet.column(column)):
        if not is_empty(cell) and plain(cell) not in SPLIT_NAMES:
            raise sheet.error(position, column, "which names no split. Write train, val or test.")
        names.append(SPLIT_NAMES.get(plain(cell)))
    return names
