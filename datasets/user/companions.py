"""The columns that qualify a column of measurements: its relation ("<", ">"), its unit and its type.

Exports name them in many ways, so they are known by their content, and given to a column by their name or place.
"""

import re
from collections.abc import Callable

from ..core.errors import InputError
from ..molecules.sheet import Sheet, is_empty, plain
from .units import known_unit, unit_in_name

RELATIONS = {"": "=", "=": "=", "==": "=", "~": "=", "≈": "=", "<": "<", "<<": "<", ">": ">", ">>": ">"}
RELATIONS |= {"<=": "≤", "≤": "≤", ">=": "≥", "≥": "≥"}
POTENCY = re.compile(r"\b(?:[a-z]{2}\d\d|k[idb]|mic)\b")  # IC50, EC90, Ki, …
NEGATIVE_LOG = re.compile(r"\b(?:p|neg ?log ?)([a-z]{2}\d\d|k[idb]|mic|chembl|activity)\b")
MAIN_VALUE = re.compile(r"(pubchem )?(standard |activity |ac)?value|result|activity|potency|measurement")
TYPE_NAME = re.compile(r"(standard|activity|measurement|result) (type|name)|acname|endpoint")
ROLE = re.compile(r"^pubchem | ?(value|relation|qualifier|operator|modifier|mod|prefix|sign|units?|type|name)$")


def relation_in(cell: str) -> str | None:
    """One of =, <, ≤, ≥ and >, or None if the cell holds no relation. An empty one means =."""
    return RELATIONS.get("" if is_empty(cell) else cell.strip("'\" "))


def is_negative_log(column: str) -> bool:
    """Whether the name is one like pIC50, where more means a lower concentration."""
    return bool(NEGATIVE_LOG.search(plain(column)))


def is_logarithm(column: str) -> bool:
    """Whether the name says that its values cannot be converted by a factor."""
    return is_negative_log(column) or bool(re.search(r"\b(log|ln\b)", plain(column)))


def relation_column(sheet: Sheet, column: str) -> tuple[str | None, bool]:
    """The column of its relations, and whether they speak of the concentration behind a negative logarithm."""
    found = _companion(sheet, column, _holds_relations)
    if found is None or not is_negative_log(column) or _stem(found) == _stem(column):
        return found, False
    return found, bool(_stem(found) == "standard" or _concentrations(sheet, column))


def unit_column(sheet: Sheet, column: str) -> str | None:
    """The column of its units."""
    return None if is_logarithm(column) else _companion(sheet, column, _holds_units)


def type_column(sheet: Sheet, column: str) -> str | None:
    """The column that says whether each value is an IC50, a Ki and so on."""
    return _companion(sheet, column, _holds_types)


def _companion(sheet: Sheet, column: str, holds: Callable[[str, set[str]], bool]) -> str | None:
    """One that is named after `column`, or else one that is named after no column and can only mean this one."""
    found = []
    for place, name in enumerate(sheet.header):
        if name != column and holds(plain(name), {row[place] for row in sheet.rows if not is_empty(row[place])}):
            found.append(name)
    if named := [name for name in found if _stem(name) == _stem(column)]:
        return named[0]
    rivals = _concentrations(sheet, column)
    if log := NEGATIVE_LOG.search(plain(column)):
        return next(
            (name for name in found if _stem(name) in (log[1], "standard") or _is_free(sheet, name, found)), None
        )
    free = [name for name in found if _is_free(sheet, name, found)]
    if not free or (rivals and not _is_concentration(column)):
        return None
    if not rivals and len(free) == 1:
        return free[0]
    return _by_place(sheet, column, free, rivals)


def _by_place(sheet: Sheet, column: str, free: list[str], rivals: list[str]) -> str | None:
    def neighbours(name: str) -> list[str]:
        place = sheet.header.index(name)
        return [other for other in sheet.header[max(place - 1, 0) : place + 2] if other in (column, *rivals)]

    beside = [name for name in free if neighbours(name) == [column]]
    if len(beside) == 1:
        return beside[0]
    if not beside and all(len(neighbours(name)) == 1 for name in free):
        return None
    raise InputError(
        f"In {sheet.path} it is unclear whether the column {free[0]} belongs to {column}. "
        f"Put the name of the column that it belongs to before its own, as in '{_stem(column)} {free[0]}'."
    )


def _stem(name: str) -> str:
    """What "IC50 (nM)", "IC50_nM" and "IC50 Qualifier" share."""
    words = re.sub(r" ?[(\[].*", "", plain(name))
    if unit_in_name(words):
        words = words.rpartition(" ")[0]
    return ROLE.sub("", words)


def _is_free(sheet: Sheet, name: str, of_its_kind: list[str]) -> bool:
    """Whether it is named after no column of numbers."""
    namesakes = [other for other in sheet.header if _stem(other) == _stem(name) and other not in of_its_kind]
    return not any(_has_numbers(sheet, other) for other in namesakes)


def _has_numbers(sheet: Sheet, name: str) -> bool:
    place = sheet.header.index(name)
    return any(re.match(r"[-<>=~ ]*\.?\d", row[place]) for row in sheet.rows)


def _is_concentration(name: str) -> bool:
    stem = re.sub(r" ?[(\[].*", "", plain(name))
    return not is_logarithm(name) and bool(POTENCY.search(stem) or MAIN_VALUE.fullmatch(stem))


def _concentrations(sheet: Sheet, column: str) -> list[str]:
    """The other columns that a relation or unit without a name could be meant for."""
    return [name for name in sheet.header if name != column and _is_concentration(name) and _has_numbers(sheet, name)]


def _holds_relations(name: str, cells: set[str]) -> bool:
    is_named_so = bool(re.search("(relation|qualifier)$", name))
    return bool(cells) and (any if is_named_so else all)(relation_in(cell) for cell in cells)


def _holds_units(name: str, cells: set[str]) -> bool:
    if re.search(r"\bunits?\b", name):
        return any(not re.fullmatch(r"[-\d.,]+|UO_\d+", cell) for cell in cells)
    return bool(cells) and all(known_unit(cell) for cell in cells) and not cells <= {"M", "m"}


def _holds_types(name: str, cells: set[str]) -> bool:
    names_potencies = name.endswith("type") and any(POTENCY.fullmatch(plain(cell)) for cell in cells)
    return bool(cells) and bool(TYPE_NAME.fullmatch(name) or names_potencies)
