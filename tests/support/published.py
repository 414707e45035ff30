"""Small imitations of published files."""

import csv
import gzip

import numpy as np
import torch

from molecules import molecules


def tu_folder(folder, name, node_labels=True):
    """60 paths of 2 to 16 nodes in two classes."""
    sizes, files, start = [2 + n // 4 for n in range(60)], {"A": [], "graph_indicator": []}, 1
    for graph, size in enumerate(sizes, 1):
        files["graph_indicator"] += [graph] * size
        files["A"] += [f"{u + a}, {u + b}" for u in range(start, start + size - 1) for a, b in ((0, 1), (1, 0))]
        start += size
    files |= {"graph_labels": [(-1, 1)[n % 2] for n in range(60)], "node_attributes": [0.5] * (start - 1)}
    files |= {"node_labels": [graph % 2 for graph in files["graph_indicator"]]} if node_labels else {}
    (folder / name).mkdir(parents=True)
    for part, lines in files.items():
        (folder / name / f"{name}_{part}.txt").write_text("".join(f"{line}\n" for line in lines))
    return folder / name


def ogb_folder(folder, name, header, labels):
    """`labels(row, active)` gives a row's label cells."""
    (folder / name / "mapping").mkdir(parents=True)
    (splits := folder / name / "split" / "scaffold").mkdir(parents=True)
    with gzip.open(folder / name / "mapping" / "mol.csv.gz", "wt", newline="") as file:
        rows = [[*labels(n, y), smiles, f"m{n}"] for n, (smiles, y) in enumerate(molecules())]
        csv.writer(file).writerows([[*header, "smiles", "mol_id"], *rows])
    for part, rows in {"train": range(120), "valid": range(120, 140), "test": range(140, 160)}.items():
        (splits / f"{part}.csv.gz").write_bytes(gzip.compress("".join(f"{row}\n" for row in rows).encode()))
    return folder / name


def clintox(folder):
    return ogb_folder(folder, "clintox", ["approved", "toxic, in trials"], lambda n, y: [y, "" if n % 3 else 1.0 - y])


def esol(folder):
    return ogb_folder(folder, "ogbg_molesol", ["solubility"], lambda n, y: [n % 5 / 10 - 3 * y])


def strokes(count):
    rng, images = np.random.default_rng(0), np.zeros((count, 28, 28), np.uint8)
    for image in images:
        row, column = rng.integers(4, 22, 2)
        image[row : row + 3, 4:24] = image[4:24, column : column + 3] = rng.integers(100, 255)
    return images


def mnist(folder, part="train", count=60):
    for name, array in (("images-idx3", strokes(count)), ("labels-idx1", np.arange(count, dtype=np.uint8) % 10)):
        header = np.array([2048 + array.ndim, *array.shape], ">u4")
        (folder / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(header.tobytes() + array.tobytes()))


def dynamic_graph(snapshots, stored_pairs=False):
    """Links from the nodes 0 to 9 to the nodes 10 to 29."""

    def edges():
        return [torch.stack([torch.arange(30) % 10, torch.randint(10, 30, (30,))]) for _ in range(snapshots)]

    def series():
        links = edges()
        stored = {"pedges": [each[:, :20].flip(0) for each in links], "nedges": edges()} if stored_pairs else {}
        return {"edge_index_list": links, **stored}

    return {"x": torch.randn(30, 4), "train": series(), "test": series()}
