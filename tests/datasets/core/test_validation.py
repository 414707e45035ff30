"""Bad graphs never become a score, and harmless ways of writing good ones are accepted."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from helpers import awkward_data, smoke
from sugarbench.datasets import (
    Classification,
    Dataset,
    GraphSet,
    InputError,
    MultiLabel,
    Regression,
    Source,
    from_graphs,
    load_dataset,
    register_dataset,
)

PATH = np.array([[0, 1, 1, 2], [1, 0, 2, 1]])


def graphs(count=8):
    return [{"x": np.full((3, 2), n / count), "edge_index": PATH, "y": n % 2} for n in range(count)]


def register(task=None, every=lambda graph: {}, **faults):
    """The data set "mine". `faults` change graph 5 of the split that they name."""

    def build():
        splits = {name: [graph | every(graph) for graph in graphs()] for name in ("train", "val", "test")}
        for name, change in faults.items():
            splits[name][5] |= change
        packed = {name: GraphSet.from_graphs(split) for name, split in splits.items()}
        return Dataset(packed, task or Classification(2), undirected=True)

    register_dataset("mine")(lambda: Source("mine", "Mine", build, version=str(np.random.rand())))


@pytest.mark.parametrize("split", ["train", "val", "test"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"edge_index": PATH + 1}, "node 3"),
        ({"edge_index": PATH - 1}, "node -1"),
        ({"edge_index": PATH * 10**9}, "node 1000000000"),
        ({"edge_index": PATH / 2}, "node 0.5"),
        ({"edge_index": PATH.T}, "[2, edges]"),
        ({"edge_index": PATH[:, :3]}, "without its reverse"),
        ({"x": np.full((3, 2), np.nan)}, "not finite"),
        ({"x": np.full((3, 2), np.inf)}, "not finite"),
        ({"x": np.zeros((3, 5))}, "width of x"),
        ({"x": np.zeros((0, 2)), "edge_index": PATH[:, :0]}, "no nodes"),
        ({"edge_attr": np.zeros((4, 1))}, "edge_attr"),
        ({"y": 2}, "label 2"),
        ({"y": -100}, "label -100"),
        ({"y": 0.5}, "label 0.5"),
        ({"y": [0, 1]}, "width of y"),
        ({"y": "active"}, "lacks y"),
    ],
)
def test_a_bad_graph_is_refused_before_training(tmp_path, scratch_registry, split, change, words):
    register(**{split: change})
    finished = smoke(tmp_path, "--methods", "erm", datasets=["mine"])
    assert finished.code == 2
    assert f"Graph 5 of {split} " in finished.err
    assert words in finished.err


@pytest.mark.parametrize(
    "every",
    [
        lambda graph: {"y": float(graph["y"])},
        lambda graph: {"y": bool(graph["y"])},
        lambda graph: {"y": [[graph["y"]]]},
        lambda graph: {"y": torch.tensor([graph["y"]], dtype=torch.int32)},
        lambda graph: {"edge_index": PATH.astype(np.int32)},
        lambda graph: {"edge_index": PATH.astype(float)},
        lambda graph: {"name": "a graph", "pos": np.zeros((3, 2))},
    ],
)
def test_a_harmless_shape_or_type_gives_the_same_data(scratch_registry, every):
    register(every=every)
    expected, found = GraphSet.from_graphs(graphs()), load_dataset("mine").test
    torch.testing.assert_close(found.fields, expected.fields)


@pytest.mark.parametrize(("task", "y"), [(Regression(1), np.nan), (Regression(1), np.inf), (MultiLabel(1), -1)])
def test_other_tasks_check_their_labels(scratch_registry, task, y):
    register(task, val={"y": y})
    with pytest.raises(InputError, match="Graph 5 of val has the label"):
        load_dataset("mine")


@pytest.mark.parametrize("outputs", [1, 3])
def test_pygs_flat_targets_become_a_row_per_graph(scratch_registry, outputs):
    register(Regression(outputs), lambda graph: {"y": torch.arange(outputs) + graph["x"][0, 0]})
    assert load_dataset("mine").train.y[4].tolist() == [0.5, 1.5, 2.5][:outputs]


def pyg(label, **more):
    lists = [
        Data(
            x=torch.tensor(graph["x"]), edge_index=torch.tensor(PATH), y=label(n), **{k: v(n) for k, v in more.items()}
        )
        for n, graph in enumerate(graphs(16))
    ]
    return [lists] * 3


def test_from_graphs_keeps_environments_and_edge_weights():
    splits = pyg(lambda n: n % 2, env=lambda n: n // 4, edge_weight=lambda n: torch.full((4,), n / 2))
    data = load_dataset(from_graphs("mine", *splits))
    assert data.train.fields[data.environment].unique().tolist() == [0, 1, 2, 3]
    assert data.test[3].edge_attr.tolist() == [[1.5]] * 4


def test_from_graphs_takes_the_environment_by_name():
    splits = pyg(lambda n: n % 2, assay=lambda n: n // 8)
    assert load_dataset(from_graphs("mine", *splits, environment="assay")).environment == "assay"
    with pytest.raises(InputError, match="'site' is not a number on each graph"):
        from_graphs("mine", *splits, environment="site")


def test_float_targets_are_not_made_into_classes(tmp_path):
    whole = pyg(lambda n: torch.tensor([float(n % 4)]))
    with pytest.raises(InputError, match="task='regression'"):
        from_graphs("mine", *whole)
    names = [from_graphs("mine", *whole, task=task) for task in ("regression", "classification")]
    assert [load_dataset(name).task.metric for name in names] == ["rmse", "accuracy"]

    name = from_graphs("mine", *pyg(lambda n: torch.tensor([1000 + n / 3])))
    caption = smoke(tmp_path, "--methods", "erm", datasets=[name]).out
    assert "Test score: RMSE (in the labels' unit" in caption
    assert "%" not in caption
    assert pd.read_csv(tmp_path / "table1.csv").test.max() < 100  # unscaled, two steps would leave it near 1000


def test_a_misspelt_setting_of_a_data_set_is_refused(tmp_path, scratch_registry):
    register_dataset("mine")(lambda: Source("mine", "Mine", awkward_data, version=1, settings={"widht": 8}))
    finished = smoke(tmp_path, datasets=["mine"])
    assert finished.code == 2
    assert "Did you mean 'width'" in finished.err
