"""TRIANGLES, the factor set and Spurious-Motif."""

import networkx as nx
import numpy as np
import pytest
import torch

from sugarbench.datasets import InputError, find_source, load_dataset


def test_triangles():
    data = load_dataset("triangles")
    assert data.train.y.bincount().tolist() == [300] * 10 and data.test.y.bincount().tolist() == [50] * 10
    assert (data.train.node_counts.max(), data.test.node_counts.min(), data.test.node_counts.max()) == (25, 26, 100)
    for graph in (*data.train[::100], *data.test[::20]):
        drawn = nx.empty_graph(graph.num_nodes)
        drawn.add_edges_from(graph.edge_index.T.tolist())
        assert sum(nx.triangles(drawn).values()) // 3 == int(data.class_names[graph.y]) == graph.y + 1
        assert graph.x.argmax(1).tolist() == [degree for _, degree in drawn.degree]
    small = [graph for name in ("train", "val", "iid_test") for graph in data.splits[name] if graph.num_nodes < 8]
    assert len({(graph.num_nodes, str(graph.edge_index.tolist())) for graph in small}) == len(small)


def test_a_factor_graphs_labels_are_its_communities_densities():
    train = load_dataset("factors").train
    assert (train.y.sum(1) == 4).all()
    blocks = train.fields["x"].view(-1, 4, 10, 4, 10).sum((2, 4))
    within = blocks.diagonal(dim1=1, dim2=2)
    assert (within.sort(1).values / 90 - (train.y.nonzero()[:, 1].view(-1, 4) + 1) / 10).abs().mean() < 0.06
    assert (blocks.sum() - within.sum()) / (len(train) * 1200) == pytest.approx(0.05, abs=0.002)


def test_spurious_motif():
    data = load_dataset("spurious-motif-0.9-test-0.6")
    assert [len(split) for split in data.splits.values()] == [3000, 3000, 6000, 6000, 900]
    shares = [float((split.y == split.fields["base"]).float().mean()) for split in data.splits.values()]
    assert shares == pytest.approx([0.9, 1 / 3, 0.6, 0.2, 0.9], abs=0.025)
    trees = data.test.select(np.flatnonzero((data.test.fields["base"] == 0) & (data.test.y == 0)))
    assert set(trees.node_counts - 5) == {15, 31, 63}
    assert (trees.edge_counts == trees.node_counts).all()  # one cycle, so no random edge
    assert torch.equal(data.train.y, load_dataset("spurious-motif-0.9").train.y)


def test_the_test_bias_is_a_suffix_or_an_option():
    assert find_source("Spurious-Motif-0.90", test_bias=0.2) == find_source("spurious-motif-0.9-test-0.2")
    with pytest.raises(InputError, match=r"test-2.*0 to 1"):
        find_source("spurious-motif-0.9-test-2")
