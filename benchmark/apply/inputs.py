"""What `predict` and `explain` read: a sheet of molecules, or the test graphs of a data set."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...datasets import GraphSet, InputError, find_source
from ...datasets.molecules.formats import is_sheet
from ...datasets.molecules.sheet import read_sheet
from ...datasets.molecules.standardise import Reading, read_molecules

CHUNK = 1024  # rows held as graphs at one time
NAME_COLUMNS = (
    "name",
    "molecule name",
    "compound name",
    "compound",
    "title",
    "molecule chembl id",
    "compound id",
    "id",
    "mol id",
    "pubchem cid",
    "cid",
    "bindingdb ligand name",
)


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of the input."""

    numbers: list[int]  # the line in the file, or the graph's number
    cells: list[list[str]]
    names: list[str]  # empty ones where the file gives none
    graphs: GraphSet | None  # of the readable rows
    kept: list[int]  # which rows those are
    problems: dict[int, str]  # the other rows, with the reason
    readings: list[Reading]  # of the readable rows, if they are a sheet's molecules. `more` is the `Standard`


@dataclass(frozen=True)
class Inputs:
    """What is to be predicted, in chunks, so that a large file is never held as graphs at once."""

    header: list[str]
    count: int
    chunks: Iterator[Chunk]
    are_molecules: bool


def read_inputs(
    name: str, to_parent: bool, smiles_column: str | None, worksheet: str | None, data_dir: Path | None
) -> Inputs:
    """The molecules of the file `name`, standardised if `to_parent`, or the test graphs of the data set `name`."""
    if not is_sheet(name):
        source = find_source(name, data_dir)
        if not source.follows.has_separate_graphs:
            raise InputError(f"{name} is one graph over time, and has no graphs to label. Give another data set.")
        data = source.load()
        rows = list(range(len(data.test)))
        if data.test.y.is_floating_point():
            header, labels = list(data.class_names), [[f"{value:g}" for value in y] for y in data.test.y.tolist()]
        else:
            header, labels = ["label"], [[data.class_names[y]] for y in data.test.y.tolist()]
        chunk = Chunk(rows, labels, [""] * len(rows), data.test, rows, {}, [])
        return Inputs(header, len(rows), iter([chunk]), are_molecules=False)

    sheet = read_sheet(Path(name).expanduser(), smiles_column, worksheet)
    smiles, name_column = sheet.smiles, sheet.find(*NAME_COLUMNS)
    names = [row[sheet.header.index(name_column)] if name_column else "" for row in sheet.rows]

    def chunks() -> Iterator[Chunk]:
        for start in range(0, len(smiles), CHUNK):
            part = slice(start, start + CHUNK)
            read = read_molecules(smiles[part], to_parent, lambda _, standard: standard)
            for row, reading in zip(read.kept, read.described, strict=True):
                if order := sheet.atom_orders.get(sheet.lines[start + row]):
                    in_record = json.loads(order)
                    reading.more.atoms[:] = [in_record[atom] for atom in reading.more.atoms]
            yield Chunk(
                sheet.lines[part], sheet.rows[part], names[part], read.graphs, read.kept, read.rejected, read.described
            )

    return Inputs(sheet.header, len(smiles), chunks(), are_molecules=True)
