import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

from helpers import awkward_graphs
from sugarbench.datasets import InputError, find_source, load_dataset
from sugarbench.datasets.synthetic.motifs import CRANE, CYCLE, HOUSE


def class_means(graphs):
    y = graphs.y.numpy()
    return [(graphs.node_counts[y == c].mean(), graphs.edge_counts[y == c].mean()) for c in range(3)]


def test_sizes_match_the_released_generator():
    data = load_dataset("spmotif-0.9")
    assert [split.y.bincount().tolist() for split in (data.train, data.val, data.test)] == [
        [3000] * 3,
        *[[1000] * 3] * 2,
    ]
    np.testing.assert_allclose(class_means(data.train), [(31.6, 34.1), (23.3, 33.7), (21.5, 38.6)], atol=0.7)
    np.testing.assert_allclose(class_means(data.val), [(26.2, 35.5), (26.0, 36.5), (26.5, 36.7)], atol=1)
    np.testing.assert_allclose(np.mean(class_means(data.test), 0), (89, 132), rtol=0.04)


@pytest.mark.parametrize(("name", "bias"), [("spmotif-0.9", 0.9), ("sumotif-0.6", 0.6)])
def test_only_training_is_biased(name, bias):
    for split, graphs in load_dataset(name).splits.items():
        favoured = bias if split in ("train", "id_val") else 1 / 3
        shares = torch.bincount((graphs.fields["base"] - graphs.y) % 3) / len(graphs)
        assert shares.tolist() == pytest.approx([favoured, (1 - favoured) / 2, (1 - favoured) / 2], abs=0.025)


@pytest.mark.parametrize(
    ("name", "motifs"),
    [("spmotif-0.9", [[CYCLE], [HOUSE], [CRANE]]), ("sumotif-0.6", [[CYCLE, CRANE], [HOUSE, CYCLE], [CRANE, HOUSE]])],
)
def test_ground_truth_is_the_classes_motifs(name, motifs):
    for graph in load_dataset(name).train[:90]:
        own, edges = motifs[graph.y], [tuple(edge) for edge in graph.edge_index.T.tolist()]
        first = graph.num_nodes - 5 * len(own)
        expected = sorted((first + 5 * n + u, first + 5 * n + v) for n, motif in enumerate(own) for u, v in motif)
        assert [edge for edge, true in zip(edges, graph.edge_gt, strict=True) if true] == expected
        assert expected == [(u, v) for u, v in edges if u >= first]
        assert edges == sorted(set(edges))
        assert all(u < v for u, v in edges)
        assert nx.is_connected(nx.Graph(edges))
        assert graph.x.shape[1] == 4


def test_clean_data_has_neither_leak():
    def tree_sizes(name):
        train = load_dataset(name).train
        trees = ((train.fields["base"] == 0) & (train.y > 0)).numpy()
        return set(train.node_counts[trees] - 5)

    assert (tree_sizes("spmotif-0.9"), tree_sizes("spmotif-0.9-clean")) == ({1, 3, 4, 7, 13}, {15, 40})
    data = load_dataset("spmotif-0.9-clean")
    assert data.undirected
    assert all(graph.is_undirected() for graph in data.train[:20])


def test_the_data_is_the_same_everywhere():
    assert load_dataset("spmotif-0.9").content_hash == "6523030d87d3137b"


def test_names():
    assert find_source("SUMotif-.60").name == "sumotif-0.6"
    assert (
        find_source("spmotif-0.9", undirected=True, equal_height=True).identity
        == find_source("spmotif-0.9-clean").identity
    )
    variants = ("", "-undirected", "-equal-height", "-clean")
    assert len({str(find_source(f"spmotif-0.9{suffix}").options) for suffix in variants}) == 4


@pytest.mark.parametrize(
    "name", ["spmotif-1.5", "spmotif-nan", "spmotif-0,9", "spmotif--1", "motif", "spmotif-0.9-dirty"]
)
def test_bad_names(name):
    with pytest.raises(InputError, match=name):
        find_source(name)


def test_a_batch_is_pygs():
    graphs, ids = awkward_graphs(0, 20, edge_features=2), [5, 0, 5, 19, 7]
    ours, theirs = graphs.batch(ids), Batch.from_data_list([graphs[i] for i in ids])
    assert isinstance(ours, Batch)
    assert ours.num_graphs == 5
    for first, second in [(ours, theirs), *zip(ours.to_data_list(), theirs.to_data_list(), strict=True)]:
        assert set(first.keys()) == set(second.keys())
        assert all(torch.equal(value, second[name]) for name, value in first.items())


def test_a_cap_keeps_the_classes_shares():
    small = load_dataset("spmotif-0.9").capped(30, 6)
    assert [split.y.bincount().tolist() for split in small.splits.values()] == [[10] * 3, [2] * 3, [2] * 3, [2] * 3]
