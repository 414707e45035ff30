"""A user's folder in the layout of OGB's molecule sets (Hu et al. 2020) or of TUDataset (Morris et al. 2020)."""

import tempfile
from pathlib import Path
from typing import Any

from ..core.catalogue import register_dataset
from ..core.dataset import Dataset
from ..core.errors import InputError, unknown
from ..core.limits import MAX_FILE_BYTES
from ..core.source import UNSHIFTED, Source, Validation
from ..core.splits import at_random, by_order, divide
from ..molecules.formats import is_sheet
from ..storage.bundles import unpack
from ..storage.raw import checksum
from ..tu import read_tu, tu_files
from .molecule_files import ogb_source, sheet_source
from .options import OPTION_NAMES
from .pyg_graphs import assemble


@register_dataset("FOLDER", r"(.+\.(?:zip|tar|tar\.xz|tar\.gz|tgz))", options=OPTION_NAMES)
def folder_source(name: str, **options: Any) -> Source:
    """A user's folder or archive: an OGB molecule set, a zipped file of molecules, or a TU set."""
    path = Path(name).expanduser().absolute()
    if (path / "mapping").is_dir():
        return ogb_source(path, **options)
    if is_sheet(name):
        return sheet_source(name, **options)
    split = options.pop("split", "random").lower()
    for option in options:
        raise InputError(f"The option {option} is for molecules, and does not apply to the TU set {name!r}. Remove it.")
    if split not in ("random", "size"):
        raise unknown("split of a TU set", split, ["random", "size"])
    files = tu_files(path) if path.is_dir() else [path]
    checksums = {file.name: checksum(file) for file in files}
    if sum(file.stat().st_size for file in files) > MAX_FILE_BYTES:
        raise InputError(f"{name!r} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB. Use a part of it.")
    label = path.resolve().name.partition(".")[0]
    by_size = Validation(None, "has graphs of a size between those of training and test")
    return Source(
        name=label.lower(),
        label=label,
        build=lambda: _build(path, split),
        version=2,
        options={"split": split},
        checksums=checksums,
        validation=UNSHIFTED if split == "random" else by_size,
    )


def _build(path: Path, split: str) -> Dataset:
    with tempfile.TemporaryDirectory() as scratch:
        graphs = read_tu(path if path.is_dir() else unpack(path, (".txt",), Path(scratch)), path)
    names = at_random(len(graphs)) if split == "random" else by_order((-graphs.node_counts).tolist())
    return assemble(divide(graphs, names))
