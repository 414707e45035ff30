"""A user's folder in the layout of OGB's molecule sets (Hu et al. 2020) or of TUDataset (Morris et al. 2020)."""

import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import torch

from .catalogue import register_dataset
from .dataset import Dataset
from .errors import InputError, unknown
from .graphs import GraphSet
from .molecules.own import ogb_source
from .own_graphs import MAX_FILE_BYTES, assemble
from .raw import checksum, reading
from .source import Source
from .splits import at_random, by_order, divide


@register_dataset("FOLDER", r"(.+\.(?:zip|tar|tar\.xz|tar\.gz|tgz))")
def folder_source(name: str, *, split: str | None = None, label_column: str | None = None) -> Source:
    path = Path(name).expanduser().absolute()
    if (path / "mapping").is_dir():
        return ogb_source(path, split or "scaffold", label_column)
    if label_column:
        raise InputError(f"A TU set such as {name!r} has one label, so --label-column does not apply. Remove it.")
    split = (split or "random").lower()
    if split not in ("random", "size"):
        raise unknown("split of a TU set", split, ["random", "size"])
    files = _tu_files(path) if path.is_dir() else [path]
    checksums = {file.name: checksum(file) for file in files}
    if sum(file.stat().st_size for file in files) > MAX_FILE_BYTES:
        raise InputError(f"{name!r} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB. Use a part of it.")
    label = path.resolve().name.partition(".")[0]
    return Source(label.lower(), label, lambda: _build(path, split), 1, options={"split": split}, checksums=checksums)


def _tu_files(folder: Path) -> list[Path]:
    """The text files of the one TU set in `folder`, its edges first."""
    edges = [file for pattern in ("*_A.txt", "*/*_A.txt") for file in folder.glob(pattern)]
    if len(edges) != 1:
        raise InputError(
            f"{str(folder)!r} is neither an OGB folder, with mapping/mol.csv.gz, nor a TU folder, with one NAME_A.txt. "
            "Give the folder of one data set."
        )
    prefix = edges[0].name.removesuffix("A.txt")
    return [
        edges[0],
        *sorted(file for file in edges[0].parent.iterdir() if file.name.startswith(prefix) and file != edges[0]),
    ]


def _build(path: Path, split: str) -> Dataset:
    with tempfile.TemporaryDirectory() as scratch:
        graphs = _read_tu(path if path.is_dir() else _unpack(path, Path(scratch)), path)
    names = at_random(len(graphs)) if split == "random" else by_order((-graphs.node_counts).tolist())
    return assemble(divide(graphs, names))


def _unpack(archive: Path, folder: Path) -> Path:
    """Only plain files are taken, and only by their last name, so nothing lands outside `folder`."""
    with (
        reading(archive),
        zipfile.ZipFile(archive) if archive.suffix.lower() == ".zip" else tarfile.open(archive) as opened,
    ):
        if isinstance(opened, zipfile.ZipFile):
            members = [(m.filename, m.file_size, opened.open(m)) for m in opened.infolist()]
        else:
            members = [(m.name, m.size, file) for m in opened if m.isfile() and (file := opened.extractfile(m))]
        if sum(size for _, size, _ in members) > MAX_FILE_BYTES:
            raise InputError(
                f"{archive} unpacks to more than the limit of {MAX_FILE_BYTES >> 30} GiB. Use a part of it."
            )
        for name, _, content in members:
            if name.endswith(".txt") and not Path(name).name.startswith("."):
                with (folder / Path(name).name).open("wb") as target:
                    shutil.copyfileobj(content, target)
    return folder


def _read_tu(folder: Path, shown: Path) -> GraphSet:
    from torch_geometric.io import read_tu_data

    edges = _tu_files(folder)[0]
    try:
        data, slices, _ = read_tu_data(str(edges.parent), edges.name.removesuffix("_A.txt"))
        graph = np.loadtxt(edges.with_name(edges.name.replace("_A.txt", "_graph_indicator.txt")), np.int64)
    except (OSError, ValueError, IndexError, RuntimeError) as error:
        raise InputError(f"Cannot read the TU set {shown} ({error}). Check that its files are whole.") from None
    nodes, edge_counts = np.bincount(graph - 1), slices["edge_index"].diff().numpy()
    x = torch.ones(len(graph), 1) if data.x is None else data.x
    if data.y is None or data.y.is_floating_point() or (len(data.y), len(x)) != (len(nodes), len(graph)):
        raise InputError(f"The TU set {shown} lacks one class label per graph or one line per node. Check its files.")
    fields = {"x": x, "edge_index": data.edge_index.T.contiguous(), "y": data.y}
    fields |= {} if data.edge_attr is None else {"edge_attr": data.edge_attr}
    return GraphSet(fields, nodes, np.pad(edge_counts, (0, len(nodes) - len(edge_counts))))
