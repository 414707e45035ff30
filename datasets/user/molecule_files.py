"""A chemist's own molecules, from a file or an OGB folder, as a data set."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.catalogue import register_dataset
from ..core.dataset import Dataset
from ..core.source import OTHER_SCAFFOLDS, UNSHIFTED, UNSTATED, Source, Validation
from ..molecules.features import BACKBONE
from ..molecules.formats import SHEET, require_small
from ..molecules.ogb import ogb_split
from ..molecules.sheet import read_sheet
from ..storage.raw import checksum
from .assembly import build
from .options import OPTION_NAMES, Options

VERSION = 3
BATCH_SIZE = 32  # at the benchmark sets' 128, a file of a thousand molecules gets too few steps
VALIDATIONS = {
    "scaffold": OTHER_SCAFFOLDS,
    "ogb-scaffold": OTHER_SCAFFOLDS,
    "size": Validation(None, "has molecules of a size between those of training and test"),
    "random": UNSHIFTED,
}


@register_dataset("FILE.csv", SHEET, options=OPTION_NAMES)
def sheet_source(name: str, **given: Any) -> Source:
    """A user's file of molecules, with any of the `Options`."""
    path, options = Path(name).expanduser().absolute(), Options(**given)
    require_small(path)

    def build_file() -> Dataset:
        return build(read_sheet(path, options.smiles_column, options.worksheet), options)

    return _source(path.name, options, {"sheet": checksum(path)}, build_file)


def ogb_source(folder: Path, **given: Any) -> Source:
    """With the folder's own scaffold split, unless another is asked for."""
    options, sheet_file = Options(**given), folder / "mapping" / "mol.csv.gz"
    split_files = []
    if options.rule == "scaffold":
        split_files = [folder / "split" / "scaffold" / f"{name}.csv.gz" for name in ("train", "valid", "test")]

    def build_folder() -> Dataset:
        sheet = read_sheet(sheet_file, options.smiles_column, options.worksheet)
        return build(sheet, options, ogb_split(split_files, len(sheet.rows)) if split_files else None)

    checksums = {file.name: checksum(file) for file in (sheet_file, *split_files)}
    return _source(folder.resolve().name, options, checksums, build_folder)


def _source(label: str, options: Options, checksums: dict[str, str], build: Callable[[], Dataset]) -> Source:
    return Source(
        name=label.lower(),
        label=label,
        build=build,
        version=VERSION,
        validation=VALIDATIONS.get(options.rule, UNSTATED),
        kind="molecule",
        options=options.keyed(),
        checksums=checksums,
        settings=BACKBONE | {"batch_size": BATCH_SIZE},
        about={"shift": f"split by {options.split}"},
        baseline="fingerprint-rf",
        has_rows=True,
    )
