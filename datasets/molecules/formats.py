"""The formats that chemists save, each read into numbered rows of text."""

from __future__ import annotations

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ..core.errors import InputError
from ..core.limits import MAX_FILE_BYTES
from ..storage.raw import reading
from .features import rdkit_session

TEXT_SUFFIXES = ("csv", "tsv", "txt", "smi", "smiles", "sdf", "sd")
TEXT_FILE = rf".+\.(?:{'|'.join(TEXT_SUFFIXES)})"
SHEET = rf"({TEXT_FILE}(?:\.gz|\.zip)?|.+\.xls[xm]?)"
MAX_ROWS = 2_000_000
UNREADABLE_RECORD = "(unreadable structure)"

Rows = Iterator[tuple[int, list[str]]]  # each with its number in the file


def is_sheet(name: str) -> bool:
    """Whether `name` is a file of molecules, by its ending or, for a zip archive, by its content."""
    if re.fullmatch(SHEET, name, re.IGNORECASE):
        return True
    path = Path(name).expanduser()
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return False
    with reading(path) as file, zipfile.ZipFile(file) as archive:
        names = _sheets_in(archive)
    return bool(names) and not any(name.endswith("_A.txt") for name in names)  # the mark of a TU set


def require_small(path: Path) -> None:
    """Before anything reads the file."""
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise too_large(path)


def too_large(path: Path) -> InputError:
    """The error for a file past the limits."""
    return InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB or {MAX_ROWS:,} rows. Split it.")


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """The suffix that tells the format, and the bytes. The file may be gzipped, or the only one of a zip archive."""
    name = path.name.lower().removesuffix(".gz")
    with reading(path) as file:
        if name.endswith(".zip"):
            name, file = _only_member(zipfile.ZipFile(file), path)
        yield name.lower().rpartition(".")[2], file


def read_lines(file: IO[bytes], path: Path) -> list[str]:
    """The whole file as text."""
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES or content.count(b"\n") > MAX_ROWS + 1:
        raise too_large(path)
    return io.StringIO(_decoded(content), newline=None).readlines()


def _decoded(content: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    return (content and UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup) or ""


def _sheets_in(archive: zipfile.ZipFile) -> list[str]:
    names = [name for name in archive.namelist() if re.fullmatch(TEXT_FILE, name, re.IGNORECASE)]
    return [name for name in names if not Path(name).name.lower().startswith((".", "readme"))]


def _only_member(archive: zipfile.ZipFile, path: Path) -> tuple[str, IO[bytes]]:
    names = _sheets_in(archive)
    if len(names) != 1:
        raise InputError(
            f"{path} holds {len(names)} files of molecules ({', '.join(names[:5])}). Unpack it and give one."
        )
    if archive.getinfo(names[0]).file_size > MAX_FILE_BYTES:
        raise too_large(path)
    try:
        return names[0], archive.open(names[0])
    except RuntimeError as error:  # a password, or a kind of compression that Python lacks
        raise InputError(f"Cannot unpack {path} ({error}). Unpack it yourself.") from None


@contextmanager
def cells_of_any_size() -> Iterator[None]:
    """A block in which one huge cell does not stop the csv module."""
    before = csv.field_size_limit(MAX_FILE_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def delimited_rows(lines: list[str], delimiter: str, skipped: int, path: Path, quoted: bool = True) -> Rows:
    """The rows after the first `skipped` lines, each numbered by the line where it starts."""
    reader = csv.reader(
        (line.rstrip(" \n") + "\n" for line in lines[skipped:]),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number = skipped + 1
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Cannot read row {number} of {path} ({error}). Check its quotation marks.") from None


def smi_rows(lines: list[str]) -> Rows:
    """A header, then the rows. Without a header of its own, a line is a SMILES and a name."""
    numbered = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    numbered = [(number, line) for number, line in numbered if not line.startswith("#")]
    if numbered and "smiles" in numbered[0][1].split()[0].casefold():
        delimiter = "\t" if "\t" in numbered[0][1] else None
        columns = len(numbered[0][1].split(delimiter))
    else:
        delimiter, columns = None, 2
        yield 0, ["smiles", "name"]
    for number, line in numbered:
        yield number, [cell.strip() for cell in line.split(delimiter, columns - 1)]


def _sdf_records(file: IO[bytes], path: Path) -> Iterator[str]:
    """One at a time, since their coordinates make such a file many times larger than what is kept of it."""
    lines: list[bytes] = []
    size = 0
    for line in chain(iter(lambda: file.readline(MAX_FILE_BYTES + 1), b""), [b"$$$$"]):
        if (size := size + len(line)) > MAX_FILE_BYTES:
            raise too_large(path)
        if line.startswith(b"$$$$"):
            yield _decoded(b"".join(lines)).replace("\r\n", "\n")
            lines = []
        else:
            lines.append(line)


def sdf_rows(file: IO[bytes], path: Path, atom_orders: dict[int, str]) -> Rows:
    """A header, then each record's structure as SMILES, its title and its fields. Records count from 1.

    `atom_orders` gets, for each record, a JSON list of the number that each atom of the SMILES has in the record.
    """
    from rdkit import Chem

    records = []
    with rdkit_session():
        for number, text in enumerate(filter(str.strip, _sdf_records(file, path)), 1):
            block, end, rest = text.partition("M  END")
            molecule, smiles = Chem.MolFromMolBlock(block + end), UNREADABLE_RECORD
            if molecule is not None and molecule.GetNumAtoms():
                smiles = Chem.MolToSmiles(molecule, canonical=False)
                atom_orders[number] = molecule.GetProp("_smilesAtomOutputOrder").replace(",]", "]")
            found = re.findall(r"^>[^<\n]*<(.*)>.*\n((?:.+\n?)*)", rest, re.MULTILINE)
            records.append((smiles, block.partition("\n")[0].strip(), {name: value.strip() for name, value in found}))
    names = list(dict.fromkeys(name for _, _, fields in records for name in fields))
    taken = {name.casefold() for name in names}
    header = [f"{name} field" if name.casefold() == "smiles" else name for name in names]
    yield 0, ["smiles", "record title" if "name" in taken else "name", *header]
    for number, (smiles, title, fields) in enumerate(records, 1):
        yield number, [smiles, title, *(fields.get(name, "") for name in names)]


def worksheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each worksheet of an Excel file. A formula gives the value that Excel last stored."""
    import openpyxl

    if path.suffix.lower() == ".xls":
        raise InputError(f"{path} is in Excel's old format. Save it as .xlsx or as CSV.")
    with reading(path) as file:
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_FILE_BYTES:
            raise too_large(path)
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs store wrong ones
            return {sheet.title: [list(map(_text, row)) for row in sheet.rows] for sheet in book.worksheets}
        except (KeyError, ValueError, SyntaxError) as error:
            raise InputError(f"Cannot read {path} as an Excel file ({error}). Save it again.") from None


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, int | float) and re.search(r'(?<!["\\])%', cell.number_format or ""):
        return f"{100 * value:.12g}%"  # Excel stores 2% as 0.02
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value).strip()
