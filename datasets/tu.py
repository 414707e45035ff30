"""Sets of TUDataset (Morris et al. 2020): split at random, split by size, or whole for the SVM procedure."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from .core.catalogue import register_dataset
from .core.dataset import Dataset
from .core.errors import InputError, unknown
from .core.graphs import GraphSet, one_hot_degrees
from .core.source import PAPER, UNSHIFTED, UNVERIFIED, Provenance, Source
from .core.splits import NAMES, at_random, divide
from .core.tasks import Balanced, Classification
from .core.validation import is_undirected
from .storage.bundles import Parts, bundle

SITE = "https://www.chrsmrrs.com/graphkerneldatasets"
PARTS = Parts(("_A.txt", "_graph_indicator.txt", "_graph_labels.txt"), ("_node_labels.txt",))
# Our name: its label, and the names of its files.
SETS = {
    "mutag": ("MUTAG", "MUTAG"),
    "ptc-mr": ("PTC-MR", "PTC_MR"),
    "proteins": ("PROTEINS", "PROTEINS_full", "PROTEINS"),
    "nci1": ("NCI1", "NCI1"),
    "nci109": ("NCI109", "NCI109"),
    "dd": ("D&D", "DD"),
    "imdb-b": ("IMDB-B", "IMDB-BINARY"),
    "imdb-m": ("IMDB-M", "IMDB-MULTI"),
    "rdt-b": ("RDT-B", "REDDIT-BINARY"),
    "rdt-m5k": ("RDT-M5K", "REDDIT-MULTI-5K"),
    "collab": ("COLLAB", "COLLAB"),
}
CHECKSUMS = {
    "mutag": "369832f86b4e139ff37a3ffa2b4743180d441957ed608338536654c76a92c4ef",
    "ptc-mr": "d68d878e000f197b2913b24d0bc14ba4a1fbd0078f5b6be0219e7eb918172741",
    "proteins": "c331b6454257dce9e156eafefa9c19f03d240b6c96d1729ea92ef201b5a6ad6b",
    "nci1": "038901303e884e8b9785d8ad87be493a79b9eebfdaeb10c9923ec141873f4104",
    "nci109": "64d198d5109b627f54be353ddd27ea4451d4ed28d358db966cd204db0f793f82",
    "imdb-b": "47885ad274d2c5c5cf0a6cd79f20d5af9ad30e11faabd849a59504e05a022533",
    "imdb-m": "4be46ce4289bdb09b4ae321906d3af4a86866ee312db0dbb4081053bbbf415ad",
}
BACKBONE = {"layer": "gin", "depth": 3, "width": 64, "pooling": "sum", "ratio": 0.8}
# For the size splits, from the scripts of Chen et al. 2022.
SIZE_BACKBONE = BACKBONE | {"layer": "gcn", "pooling": "mean", "dropout": 0.3, "batch_size": 32}
SIZE_SETTINGS: dict[str, dict[str, object]] = {
    "nci1": {"ratio": 0.6},
    "nci109": {"ratio": 0.7},
    "proteins": {"layer": "gin", "pooling": "max", "ratio": 0.3},
    "dd": {"ratio": 0.3},
}
SMALL_GRAPHS, VALIDATION_SHARE = 500, 0.1
WEIGHTED = "On a TU set split by rank of size, the loss weights each class by the inverse of its share in training."
DEGREES = 64  # one-hot, for sets without node labels
OUR_DRAW = Provenance("a reconstruction", "the split is drawn here, and the graphs in each part are not the source's")
OUR_VALIDATION = Provenance(
    "a reconstruction", "split by the rule of Bevilacqua et al. 2021, with our own validation draw"
)


@register_dataset("tu-NAME[-LIMIT|-size|-svm]", r"tu-(.+?)(?:-(\d+|size|svm))?")
def tu_source(name: str, division: str | None, *, data_dir: Path, checksum: str = "") -> Source:
    """A TU set by its name: split at random, at a number of nodes or by rank of size, or whole for the SVM."""
    name, division = name.lower(), division and division.lower()
    if name not in SETS:
        raise unknown("TU set", f"tu-{name}", [f"tu-{known}" for known in SETS])
    label, *file_names = SETS[name]
    raw = bundle(tuple(file_names), SITE, PARTS, CHECKSUMS.get(name))
    checksum = checksum or raw.checksum(data_dir)
    shift, settings, provenance = "none", BACKBONE, PAPER if division == "svm" else OUR_DRAW
    if division == "size":
        label, shift = f"{label}-Size", "training has the smaller half of the graphs, and test the largest tenth"
        settings, provenance = SIZE_BACKBONE | SIZE_SETTINGS.get(name, {}), OUR_VALIDATION
    elif division and division != "svm":
        label = f"{label}-{int(division)}"
        shift = f"training graphs have at most {int(division)} nodes, and most test graphs more"
    return Source(
        name=f"tu-{name}" + (f"-{division}" if division else ""),
        label=label,
        build=lambda: build(raw.fetch_copy(data_dir, checksum), division),
        version=1,
        validation=UNSHIFTED,
        checksums={raw.name: checksum},
        settings=settings,
        provenance=provenance if raw.is_published(checksum) else UNVERIFIED,
        about={"shift": shift, "source": "TUDataset (Morris et al. 2020)", "licence": "none stated with the files"},
        caveat=WEIGHTED if division == "size" else "",
        lacks=raw.lacks(data_dir),
        procedure="svm" if division == "svm" else "splits",
    )


def build(path: Path, division: str | None) -> Dataset:
    """Read the set's files and split its graphs."""
    with PARTS.gathered(path) as folder:
        graphs = read_tu(folder, path)
        if not any(folder.glob("*_node_labels.txt")):
            graphs = graphs.with_fields(x=one_hot_degrees(graphs, DEGREES))
    task = Classification(int(graphs.y.max()) + 1)
    if division == "svm":
        splits = dict.fromkeys(NAMES, graphs)
    elif division == "size":
        splits = divide(graphs, by_size_rank(graphs))
        task = Balanced.weighted_for(splits["train"].y, task.outputs)
    else:
        splits = divide(graphs, by_node_limit(graphs, int(division)) if division else at_random(len(graphs)))
    return Dataset(splits, task, is_undirected(graphs))


def by_size_rank(graphs: GraphSet) -> list[str]:
    """Graphs up to the median size train, but for a tenth that validates. From the 90th percentile on they test."""
    median, largest = np.percentile(graphs.node_counts, (50, 90))
    if median >= largest:
        raise InputError(f"Too many graphs have {median:.0f} nodes for a split by size. Leave out the -size.")
    small = np.random.RandomState(0).permutation(np.flatnonzero(graphs.node_counts <= median))
    held_out = int(VALIDATION_SHARE * len(small))
    names = np.where(graphs.node_counts >= largest, "test", "unused").astype(object)
    names[small[:held_out]], names[small[held_out:]] = "val", "train"
    return names.tolist()


def by_node_limit(graphs: GraphSet, limit: int) -> list[str]:
    """A random 500 of the graphs within the limit train, but for a tenth that validates. All the others test."""
    small = np.random.RandomState(0).permutation(np.flatnonzero(graphs.node_counts <= limit))[:SMALL_GRAPHS]
    held_out = round(VALIDATION_SHARE * len(small))
    if not held_out or len(small) == len(graphs):
        raise InputError(
            f"{len(small)} of the {len(graphs)} graphs have at most {limit} nodes, which leaves a split empty. "
            f"Choose a limit nearer their median, {np.median(graphs.node_counts):.0f}."
        )
    names = np.full(len(graphs), "test", object)
    names[small[:held_out]], names[small[held_out:]] = "val", "train"
    return names.tolist()


def tu_files(folder: Path) -> list[Path]:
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
        *sorted(
            file
            for file in edges[0].parent.iterdir()
            if file.name.startswith(prefix) and file.suffix == ".txt" and file != edges[0]
        ),
    ]


def read_tu(folder: Path, shown: Path) -> GraphSet:
    """The graphs of a folder of TU text files. Errors name the path `shown`."""
    from torch_geometric.io import read_tu_data

    files = tu_files(folder)
    name = files[0].name.removesuffix("_A.txt")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for file in files:  # PyG fails on a blank line, and drops a last line that has no line break
                lines = file.read_text(encoding="utf-8-sig").splitlines()
                text = "".join(f"{line}\n" for line in lines if line.strip())
                Path(scratch, file.name).write_text(text, encoding="utf-8")
            data, slices, _ = read_tu_data(scratch, name)
            graph = np.loadtxt(Path(scratch, f"{name}_graph_indicator.txt"), np.int64)
    except (OSError, ValueError, IndexError, RuntimeError) as error:
        raise InputError(f"Cannot read the TU set {shown} ({error}). Check that its files are whole.") from None
    nodes, edge_counts = np.bincount(graph - 1), slices["edge_index"].diff().numpy()
    x = torch.ones(len(graph), 1) if data.x is None else data.x
    if data.y is None or data.y.is_floating_point() or (len(data.y), len(x)) != (len(nodes), len(graph)):
        raise InputError(f"The TU set {shown} lacks one class label per graph or one line per node. Check its files.")
    fields = {"x": x, "edge_index": data.edge_index.T.contiguous(), "y": data.y}
    fields |= {} if data.edge_attr is None else {"edge_attr": data.edge_attr}
    return GraphSet(fields, nodes, np.pad(edge_counts, (0, len(nodes) - len(edge_counts))))
