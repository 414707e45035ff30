"""A column of numbers or dates, as values that sort from earliest to latest."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from unicodedata import normalize

from ..molecules.sheet import Sheet, is_empty, plain
from .measurements import LONGEST_CELL, NUMBER, numbers

MONTH_AND_YEAR = r"(0?[1-9]|1[0-2])\.((?:19|20)\d\d)"
DAY_AND_MONTH = re.compile(r"(?<![\d./:-])(\d\d?) ?[./-] ?(\d\d?) ?[./-] ?\d\d")
REMEDY = "Write dates like 2024-12-31."


def ordered_values(sheet: Sheet, column: str) -> list[Any]:
    """None for an empty cell. Stops where two readings would order the rows differently."""
    cells = [None if is_empty(cell) else normalize("NFKC", cell[:LONGEST_CELL]) for cell in sheet.column(column)]
    distinct = list(dict.fromkeys(filter(None, cells)))
    if all(re.fullmatch(MONTH_AND_YEAR, cell) for cell in distinct):
        cells = [cell and cell.replace(".", "/") for cell in cells]
    elif all(re.fullmatch(NUMBER, cell.replace("−", "-")) and cell.count(".") < 2 for cell in distinct):
        _require_plain_numbers(sheet, column, cells)
        return numbers(sheet, column, [cell and cell.replace("−", "-") for cell in cells])

    first_places = {cell: position for position, cell in reversed(list(enumerate(cells))) if cell}
    pairs = {cell: match for cell in first_places if (match := DAY_AND_MONTH.search(cell))}
    readings = [
        {
            cell: _moment(sheet, column, position, cell, day_first and cell in pairs)
            for cell, position in first_places.items()
        }
        for day_first in (True, False)
        if all(int(match[2 if day_first else 1]) <= 12 for match in pairs.values())
    ]
    if len({tuple(sorted(reading, key=reading.__getitem__)) for reading in readings}) != 1:
        position = min(first_places[cell] for cell in pairs)
        raise sheet.error(position, column, f"in a column where day or month may come first. {REMEDY}")
    return [cell and readings[0][cell] for cell in cells]


def _moment(sheet: Sheet, column: str, position: int, cell: str, day_first: bool) -> datetime:
    from dateutil.parser import parse

    try:
        # What the cell leaves out is filled in from the default, so two defaults show whether it has a year.
        first, second = (parse(cell, dayfirst=day_first, default=datetime(year, 1, 1)) for year in (2000, 2004))
    except (ValueError, OverflowError):
        raise sheet.error(position, column, f"which is not a number or a date like the others. {REMEDY}") from None
    if first != second:
        raise sheet.error(position, column, f"in which no year can be told from a day. {REMEDY}")
    return first if first.tzinfo else first.replace(tzinfo=UTC)


def _require_plain_numbers(sheet: Sheet, column: str, cells: Sequence[str | None]) -> None:
    """In a column of dates, 12.20, 2020.9 and 31122020 look like numbers, but do not sort like them."""
    look_like_months = all(re.fullmatch(r"(19|20)\d\d\.(0?[1-9]|1[0-2])", cell) for cell in cells if cell)
    if not (look_like_months or re.search("date|month|datum", plain(column))):
        return
    for position, cell in enumerate(cells):
        is_year_first = re.fullmatch(r"(19|20)\d\d(\.?(0[1-9]|1[0-2])(\d\d)*)?", cell or "")
        if cell and not is_year_first and re.fullmatch(r"\d{1,4}[.,]\d+|\d{6,8}", cell):
            raise sheet.error(position, column, f"which may be a number or a date. {REMEDY}")
