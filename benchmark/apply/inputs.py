"""What `predict` and `explain` read: a sheet of molecules, or the test graphs of a data set."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...datasets import GraphSet, InputError, find_source
from ...datasets.molecules.features import featurise
from ...datasets.molecules.own import SHEET
from ...datasets.molecules.sheet import read_sheet

CHUNK = 2048  # rows held as graphs at one time


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of the input."""

    numbers: list[int]  # the line in the file, or the graph's number
    cells: list[list[str]]
    smiles: list[str] | None
    graphs: GraphSet | None  # of the readable rows
    kept: list[int]  # which rows those are
    problems: dict[int, str]  # the other rows, with the reason


@dataclass(frozen=True)
class Inputs:
    header: list[str]
    count: int
    chunks: Iterator[Chunk]


def read_inputs(name: str, smiles_column: str | None, data_dir: Path | None) -> Inputs:
    if not re.fullmatch(SHEET, name, re.IGNORECASE):
        source = find_source(name, data_dir)
        if source.procedure == "links":
            raise InputError(f"{name} is one graph over time, and has no graphs to label. Give another data set.")
        data = source.load()
        rows = list(range(len(data.test)))
        if data.test.y.is_floating_point():
            header, labels = list(data.class_names), [[f"{own:g}" for own in y] for y in data.test.y.tolist()]
        else:
            header, labels = ["label"], [[data.class_names[y]] for y in data.test.y.tolist()]
        return Inputs(header, len(rows), iter([Chunk(rows, labels, None, data.test, rows, {})]))

    sheet = read_sheet(Path(name).expanduser(), smiles_column)
    smiles = sheet.smiles

    def chunks() -> Iterator[Chunk]:
        for start in range(0, len(smiles), CHUNK):
            part = slice(start, start + CHUNK)
            read = featurise(smiles[part])
            yield Chunk(sheet.lines[part], sheet.rows[part], smiles[part], read.graphs, read.kept, read.rejected)

    return Inputs(sheet.header, len(smiles), chunks())
