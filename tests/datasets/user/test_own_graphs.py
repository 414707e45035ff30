import shutil

import pytest
import torch
from torch_geometric.data import Data

from helpers import awkward_data
from sugarbench.datasets import InputError, from_graphs, load_dataset
from sugarbench.datasets.user import pyg_graphs


@pytest.fixture
def tu_folder(tmp_path):
    """40 paths of 2 to 11 nodes, and a last graph of one node without edges."""
    sizes, files, start = [2 + n // 4 for n in range(40)] + [1], {"A": [], "graph_indicator": []}, 1
    for graph, size in enumerate(sizes, 1):
        files["graph_indicator"] += [graph] * size
        files["A"] += [f"{u + a}, {u + b}" for u in range(start, start + size - 1) for a, b in ((0, 1), (1, 0))]
        start += size
    files |= {"graph_labels": [(-1, 1)[n % 2] for n in range(41)], "node_labels": [n % 3 for n in range(start - 1)]}
    (tmp_path / "TOY").mkdir()
    for name, lines in files.items():
        (tmp_path / "TOY" / f"TOY_{name}.txt").write_text("".join(f"{line}\n" for line in lines))
    return tmp_path / "TOY"


@pytest.mark.parametrize("archive", [None, "zip", "xztar"])
def test_a_tu_set(tu_folder, archive):
    path = shutil.make_archive(tu_folder, archive, tu_folder.parent, "TOY") if archive else tu_folder
    data = load_dataset(path, split="size")
    assert data.problem.node_features == 3
    assert data.undirected
    assert data.task.metric == "roc-auc"
    assert (data.test.node_counts.tolist(), data.test.edge_counts.tolist()) == ([2, 2, 2, 2, 1], [2, 2, 2, 2, 0])
    assert data.test.y.tolist() == [0, 1, 0, 1, 0]
    assert data.test[1].edge_index.tolist() == [[0, 1], [1, 0]]


def test_a_broken_tu_set(tu_folder):
    (tu_folder / "TOY_graph_labels.txt").write_text("1\n-1\n")
    with pytest.raises(InputError, match="one class label per graph"):
        load_dataset(tu_folder)
    with pytest.raises(InputError, match="neither an OGB folder"):
        load_dataset(tu_folder.parents[1])


def test_a_list_of_pyg_graphs():
    data = awkward_data(edge_features=2)
    name = from_graphs("Mine", list(data.train), list(data.val), list(data.test))
    assert load_dataset(name).content_hash == data.content_hash


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"x": None}, "no node features"),
        ({"x": torch.zeros(2, 5)}, "width of x"),
        ({"x": torch.full((2, 4), torch.nan)}, "not finite"),
        ({"edge_index": torch.tensor([[0], [2]])}, "from 0 to 1"),
        ({"y": torch.tensor([-1])}, "class number"),
        ({"x": torch.zeros(13, 4)}, "over the limit"),
    ],
)
def test_a_bad_graph_is_named(change, words, monkeypatch):
    monkeypatch.setattr(pyg_graphs, "MAX_NODES", 12)
    data = awkward_data()
    bad = Data(**{"x": torch.zeros(2, 4), "edge_index": torch.tensor([[0], [1]]), "y": 1} | change)
    with pytest.raises(InputError, match=f"Graph 24 of val .*{words}"):
        from_graphs("mine", list(data.train), [*data.val, bad], list(data.test))
