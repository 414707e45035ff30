"""OGB's molecule sets (Hu et al. 2020, from MoleculeNet), with their scaffold splits and our atom and bond features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from ..core.catalogue import register_dataset
from ..core.dataset import Dataset
from ..core.errors import InputError, unknown
from ..core.source import OTHER_SCAFFOLDS, UNVERIFIED, Provenance, Source
from ..core.splits import NAMES, divide
from ..core.tasks import Classification, MultiLabel, Regression, Task
from ..storage.bundles import Bundle, Parts, bundle
from ..storage.raw import reading
from .features import BACKBONE, featurise, left_out
from .sheet import Sheet, is_empty, plain, read_sheet

SITE = "https://snap.stanford.edu/ogb/data/graphproppred/csv_mol_download"
SPLIT_FILES = ("train.csv.gz", "valid.csv.gz", "test.csv.gz")
PARTS = Parts(("mapping/mol.csv.gz", *(f"split/scaffold/{name}" for name in SPLIT_FILES)))
BINARY = Classification(2, "roc-auc")
OUR_FEATURES = Provenance("another release", "OGB's molecules and split, with DrugOOD's atom and bond features")


@dataclass(frozen=True)
class Known:
    """One of OGB's sets: its task and, if known, the checksum of its files."""

    task: Task
    sha256: str | None = None


SETS = {
    "tox21": Known(MultiLabel(12)),
    "bace": Known(BINARY, "89608d3e9e8d62625abdb0f682f558bdcc036f0fc2bcbedff3ecb3da09421dcb"),
    "bbbp": Known(BINARY, "eccabf8dc6b299b39b56e81310abffbc189e3f8148564c151debb911032d6794"),
    "clintox": Known(MultiLabel(2)),
    "sider": Known(MultiLabel(27)),
    "toxcast": Known(MultiLabel(617)),
    "hiv": Known(BINARY, "7580a69b7c38452eb92e336d09a79e250fb142962a2ecf058552debcf747b7e9"),
    "esol": Known(Regression(1), "391c5cface2e4d65541988d95ae6ca331ab7de636bcf0c031365b5e65a398203"),
    "freesolv": Known(Regression(1), "0abcf47310ff24d9bcd56230e2ea447ae4e97e9ae0de923b212b103d4fdfb3a9"),
}


def files_of(name: str) -> Bundle:
    """The archive or folder of one of `SETS`."""
    return bundle((name, f"ogbg_mol{name}"), SITE, PARTS, SETS[name].sha256)


@register_dataset("ogbg-molNAME", r"ogbg-mol(\w+)")
def ogb_set_source(name: str, *, data_dir: Path, checksum: str = "") -> Source:
    """One of OGB's molecule sets by its name, with the molecules as published."""
    name = name.lower()
    if name not in SETS:
        raise unknown("OGB set", f"ogbg-mol{name}", [f"ogbg-mol{known}" for known in SETS])
    raw = files_of(name)
    checksum = checksum or raw.checksum(data_dir)
    return Source(
        name=f"ogbg-mol{name}",
        label=name.upper(),
        build=lambda: build(raw.fetch_copy(data_dir, checksum), SETS[name].task),
        version=1,
        validation=OTHER_SCAFFOLDS,
        kind="molecule",
        checksums={raw.name: checksum},
        settings=BACKBONE,
        provenance=OUR_FEATURES if raw.is_published(checksum) else UNVERIFIED,
        about={
            "shift": "the rarest scaffolds are kept for validation and test",
            "source": "OGB (Hu et al. 2020), from MoleculeNet (Wu et al. 2018)",
            "licence": "none stated with the files",
        },
        lacks=raw.lacks(data_dir),
    )


def build(path: Path, task: Task) -> Dataset:
    """Read the set's molecules, labels and scaffold split from its folder or archive."""
    with PARTS.gathered(path) as folder:
        try:
            sheet = read_sheet(folder / "mol.csv.gz")
            names = ogb_split([folder / name for name in SPLIT_FILES], len(sheet.rows))
            columns, y = read_labels(sheet, task)
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", f"{path}: ")) from None
    read = featurise(sheet.smiles)
    if read.graphs is None:
        raise InputError(f"No molecule of {path} is readable. Get it again.")
    graphs = read.graphs.with_fields(y=y[read.kept])
    notes = left_out(path.name, {f"row {sheet.lines[row]}": reason for row, reason in read.rejected.items()})
    splits = divide(graphs, [names[row] or "" for row in read.kept])
    return Dataset(splits, task, undirected=True, notes=notes, classes=() if task == BINARY else columns)


def read_labels(sheet: Sheet, task: Task) -> tuple[tuple[str, ...], torch.Tensor]:
    """The label columns' names, and y as the task takes it."""
    columns = tuple(name for name in sheet.header if plain(name) not in (plain(sheet.smiles_column), "mol id"))
    wanted = 1 if task == BINARY else task.outputs
    if len(columns) != wanted:
        raise InputError(f"{sheet.path} has {len(columns)} label columns, not {wanted}. Get it again.")
    y = torch.tensor([_column(sheet, column, task) for column in columns]).T
    return columns, y[:, 0].long() if task == BINARY else y


def _column(sheet: Sheet, column: str, task: Task) -> list[float]:
    values = []
    for position, cell in enumerate(sheet.column(column)):
        try:
            value = float(cell)
        except ValueError:
            value = math.nan
        valid = math.isfinite(value) if isinstance(task, Regression) else value in (0, 1)
        if not (valid or (isinstance(task, MultiLabel) and is_empty(cell))):
            raise sheet.error(position, column, "which is not a label of this set. Get the file again.")
        values.append(value)
    return values


def ogb_split(files: Sequence[Path], rows: int) -> list[str | None]:
    """Each row's split, from the three files that list the rows of each."""
    names: list[str | None] = [None] * rows
    for name, path in zip(NAMES, files, strict=True):
        with reading(path) as file:
            for line, word in enumerate(file.read().split(), 1):
                if not word.isdigit() or int(word) >= rows or names[int(word)]:
                    raise InputError(f"Line {line} of {path} is not an unused row number below {rows}. Get it again.")
                names[int(word)] = name
    if None in names:  # a row that was added would shift the numbers of all below it
        raise InputError(
            f"{files[0]} and its two siblings leave out {names.count(None)} of the {rows} rows. Get them again."
        )
    return names
