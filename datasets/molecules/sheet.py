"""A CSV or TSV of molecules, as people save it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from ..errors import InputError, unknown
from ..own_graphs import MAX_FILE_BYTES
from ..raw import reading

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # lines
MAX_ROWS = 2_000_000


def plain(text: str) -> str:
    """A name or label without regard to letter case, Unicode form or how its words are joined."""
    return " ".join(normalize("NFKC", text).replace("_", " ").split()).casefold()


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    rows: list[list[str]]  # stripped, and as long as the header
    lines: list[int]  # where each row starts in the file
    smiles_column: str

    @property
    def smiles(self) -> list[str]:
        return self.column(self.smiles_column)

    def column(self, name: str) -> list[str]:
        places = [place for place, own in enumerate(self.header) if plain(own) == plain(name)]
        if not places:
            raise unknown(f"column of {self.path.name}", name, filter(None, self.header))
        if len(places) > 1:
            raise InputError(f"{self.path} has {len(places)} columns named {name!r}. Rename all but one.")
        return [row[places[0]] for row in self.rows]

    def error(self, position: int, column: str, complaint: str) -> InputError:
        value = self.column(column)[position]
        return InputError(f"In {self.path}, row {self.lines[position]}, {column} is {value!r}, {complaint}")


def read_sheet(path: Path, smiles_column: str | None = None) -> Sheet:
    """The header is the first line that names the SMILES column. Rows without any text are skipped."""
    text = _text(path)
    delimiter, header_line, header, smiles = _find_header(text, smiles_column, path)
    rows, lines = [], []
    for line, cells in _rows(text, delimiter, header_line, path):
        if any(cells[len(header) :]):
            raise InputError(
                f"Row {line} of {path} has more cells than the header's {len(header)}. "
                f"Put quotes around any cell that contains {delimiter!r}."
            )
        if any(cells) and cells[: len(header)] != header:  # files joined end to end repeat it
            rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
            lines.append(line)
    if not rows:
        raise InputError(f"{path} has no rows below its header. Give a file with one molecule per row.")
    return Sheet(path, header, rows, lines, smiles)


def require_small(path: Path) -> None:
    """Before anything reads the file."""
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise _too_large(path)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB or {MAX_ROWS:,} rows. Split it.")


def _text(path: Path) -> list[str]:
    require_small(path)
    with reading(path) as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES or content.count(b"\n") > MAX_ROWS + HEADER_WITHIN:
        raise _too_large(path)
    try:
        return io.StringIO(content.decode("utf-8-sig"), newline=None).readlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None


def _find_header(text: list[str], wanted: str | None, path: Path) -> tuple[str, int, list[str], str]:
    """The delimiter, the header's line, its names, and the SMILES column."""
    for number, line in enumerate(text[:HEADER_WITHIN], 1):
        readings = {
            each: next(csv.reader([line[: csv.field_size_limit()]], delimiter=each, skipinitialspace=True), [])
            for each in DELIMITERS
        }
        delimiter = max(readings, key=lambda each: len(readings[each]))
        header = [cell.strip() for cell in readings[delimiter]]
        exact = [name for name in header if plain(name) == plain(wanted or "smiles")]
        # Such as canonical_smiles, but not a title that mentions SMILES.
        alike = [name for name in header if re.fullmatch(r"(\w+ ?)?smiles?( \w+)?", plain(name)) and not wanted]
        if len(alike) > 1 and not exact:
            raise InputError(f"{path} has the columns {' and '.join(alike)}. Choose one with --smiles-column.")
        if exact or (alike and (sum(map(bool, header)) > 1 or " " not in alike[0])):
            while not header[-1]:
                header.pop()
            return delimiter, number, header, (exact or alike)[0]
    start = next((line.strip()[:200] for line in text if line.strip()), "")
    raise InputError(
        f"{path} has no column named {wanted or 'smiles'!r}; it starts with {start!r}. "
        "Add a header, or name the column with --smiles-column."
    )


def _rows(text: list[str], delimiter: str, skipped: int, path: Path) -> Iterator[tuple[int, list[str]]]:
    lines = (line.rstrip(" \n") + "\n" for line in islice(text, skipped, None))
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), skipped + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Cannot read row {line} of {path} ({error}). Check its quotation marks.") from None
