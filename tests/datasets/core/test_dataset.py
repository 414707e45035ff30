import torch

from sugarbench.datasets import Dataset, GraphSet, MultiLabel


def test_a_cap_keeps_a_graph_with_each_rare_label():
    y = torch.full((60, 4), torch.nan)
    y[:, 0] = torch.arange(60) % 2
    y[[7, 23, 41], [1, 2, 3]] = 1.0
    graphs = GraphSet.from_graphs([{"x": torch.ones(2, 1), "edge_index": [[0], [1]]}] * 60).with_fields(y=y)
    small = Dataset({"train": graphs, "val": graphs, "test": graphs}, MultiLabel(4)).capped(10, 0)
    assert small.train.y.isfinite().sum(0).tolist() == [10, 1, 1, 1]
