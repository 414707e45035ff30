"""A file of molecules as a table of text with a column of SMILES, whatever its format."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from unicodedata import normalize

from ..core.errors import InputError, unknown
from . import formats
from .features import SHOWN_LENGTH

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # lines
SMILES_NAME = r"(\w+ ?)?smiles?( \w+| \(\w+\))?|pubchem \w+ \w+ smiles"  # but not a title that mentions SMILES
EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "nd", "n.d.", "-", "–", "—", "?"}


def plain(text: str) -> str:
    """A name or label without regard to letter case, Unicode form or how its words are joined."""
    return " ".join(normalize("NFKC", text).replace("_", " ").split()).casefold()


def is_empty(cell: str) -> bool:
    """Whether a cell is blank, or one of the usual signs for no value."""
    return cell.casefold() in EMPTY


def shown(cell: str) -> str:
    """A cell in quotes and cut short, for a message."""
    return repr(cell[:SHOWN_LENGTH])


@dataclass(frozen=True)
class Sheet:
    """A file's rows as text, below its header."""

    path: Path
    header: list[str]
    rows: list[list[str]]  # stripped, and as long as the header
    lines: list[int]  # where each row starts in the file, or an SDF record's number
    smiles_column: str
    units: dict[str, str] = field(default_factory=dict)  # by column, where a row below the header gives them
    atom_orders: dict[int, str] = field(default_factory=dict)  # by SDF record; see `formats.sdf_rows`

    @property
    def smiles(self) -> list[str]:
        """Each row's SMILES."""
        return self.column(self.smiles_column)

    def find(self, *names: str) -> str | None:
        """The header's spelling of the first of `names` that it has."""
        spellings = {plain(name): name for name in reversed(self.header)}
        return next((spellings[plain(name)] for name in names if plain(name) in spellings), None)

    def column(self, name: str) -> list[str]:
        """Each row's cell in the column `name`, however that is spelt."""
        places = [place for place, heading in enumerate(self.header) if plain(heading) == plain(name)]
        if not places:
            raise unknown(f"column of {self.path.name}", name, filter(None, self.header))
        if len(places) > 1:
            raise InputError(f"{self.path} has {len(places)} columns named {name!r}. Rename all but one.")
        return [row[places[0]] for row in self.rows]

    def only(self, positions: Sequence[int]) -> Sheet:
        """The same sheet with only these rows."""
        return replace(self, rows=[self.rows[p] for p in positions], lines=[self.lines[p] for p in positions])

    def error(self, position: int, column: str, complaint: str) -> InputError:
        """The error for one cell, which names its row and value and ends with `complaint`."""
        value = shown(self.column(column)[position])
        return InputError(f"In {self.path}, row {self.lines[position]}, {column} is {value}, {complaint}")


def read_sheet(path: Path, smiles_column: str | None = None, worksheet: str | None = None) -> Sheet:
    """The header is the first row that names the SMILES column. Rows without any text are skipped."""
    formats.require_small(path)
    if path.suffix.lower().startswith(".xls"):
        return _read_excel(path, smiles_column, worksheet)
    if worksheet:
        raise InputError(f"{path} is not an Excel file, so --worksheet does not apply. Remove it.")
    with formats.unpacked(path) as (suffix, file), formats.cells_of_any_size():
        atom_orders: dict[int, str] = {}
        if suffix in ("sdf", "sd"):
            rows = formats.sdf_rows(file, path, atom_orders)
        elif suffix in ("smi", "smiles"):
            rows = formats.smi_rows(formats.read_lines(file, path))
        else:
            return _read_delimited(path, formats.read_lines(file, path), smiles_column)
        header = next(rows)[1]
        sheet = _sheet(path, header, smiles_column or header[0], rows)
    return sheet if smiles_column else replace(sheet, atom_orders=atom_orders)


def _read_delimited(path: Path, lines: list[str], wanted: str | None) -> Sheet:
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        readings = {each: next(csv.reader([line], delimiter=each, skipinitialspace=True), []) for each in DELIMITERS}
        delimiter = max(readings, key=lambda each: len(readings[each]))
        header = [cell.strip() for cell in readings[delimiter]]
        if smiles := _smiles_column(header, wanted, path):
            # BindingDB leaves quotation marks bare, and adds cells for each further chain of a protein.
            is_bindingdb = delimiter == "\t" and header[0].startswith("BindingDB") and '"' not in line
            rows = formats.delimited_rows(lines, delimiter, number, path, quoted=not is_bindingdb)
            if is_bindingdb:
                rows = ((place, cells[: len(header)]) for place, cells in rows)
            return _sheet(path, header, smiles, rows, f"Put quotes around any cell that contains {delimiter!r}.")
    raise _no_header(path, wanted, lines)


def _read_excel(path: Path, wanted: str | None, worksheet: str | None) -> Sheet:
    book, found = formats.worksheets(path), {}
    if worksheet:
        if not (titles := [title for title in book if plain(title) == plain(worksheet)]):
            raise unknown(f"worksheet of {path.name}", worksheet, book)
        book = {titles[0]: book[titles[0]]}
    for title, rows in book.items():
        for number, header in enumerate(rows[:HEADER_WITHIN], 1):
            if smiles := _smiles_column(header, wanted, path):
                found[title] = number, smiles
                break
    if not found:
        raise _no_header(path, wanted, (" ".join(row) for rows in book.values() for row in rows))
    if len(found) > 1:
        raise InputError(f"{path} has molecules in the worksheets {', '.join(found)}. Choose one with --worksheet.")
    ((title, (number, smiles)),) = found.items()
    rows, header = book[title][number:], book[title][number - 1]
    # Here a cell cannot spill into the next, so what stands beyond the header is only a remark.
    width = max(place for place, name in enumerate(header, 1) if name)
    return _sheet(path, header, smiles, enumerate((row[:width] for row in rows), number + 1))


def _smiles_column(header: list[str], wanted: str | None, path: Path) -> str | None:
    """None if this row is not the header."""
    exact = [name for name in header if plain(name) == plain(wanted or "smiles")]
    if exact or wanted:
        return exact[0] if exact else None
    alike = [name for name in header if re.fullmatch(SMILES_NAME, plain(name[:SHOWN_LENGTH]))]
    if len(alike) > 1:
        raise InputError(f"{path} has the columns {' and '.join(alike)}. Choose one with --smiles-column.")
    return alike[0] if alike and (sum(map(bool, header)) > 1 or " " not in alike[0]) else None


def _no_header(path: Path, wanted: str | None, lines: Iterable[str]) -> InputError:
    start = next((line.strip()[:200] for line in lines if line.strip()), "")
    return InputError(
        f"{path} has no column named {wanted or 'smiles'!r}; it starts with {start!r}. "
        "Add a header, or name the column with --smiles-column."
    )


def _sheet(
    path: Path, header: list[str], smiles: str, numbered: Iterable[tuple[int, list[str]]], remedy: str = ""
) -> Sheet:
    while not header[-1]:
        header = header[:-1]
    rows, lines, units = [], [], {}
    for line, cells in numbered:
        if any(cells[len(header) :]):
            raise InputError(f"Row {line} of {path} has more cells than the header's {len(header)}. {remedy}")
        cells = cells[: len(header)] + [""] * (len(header) - len(cells))
        if header[0] == "PUBCHEM_RESULT_TAG" and cells[0].startswith("RESULT_"):  # it describes the columns
            if cells[0] == "RESULT_UNIT":
                units = dict(zip(header, cells, strict=True))
        elif any(cells) and cells != header:  # files joined end to end repeat it
            rows.append(cells)
            lines.append(line)
    if not rows:
        raise InputError(f"{path} has no rows below its header. Give a file with one molecule per row.")
    if len(rows) > formats.MAX_ROWS:
        raise formats.too_large(path)
    return Sheet(path, header, rows, lines, smiles, units)
