"""A data set: tell rings from chains, and be tested on longer ones.

sugarbench --datasets rings --profile quick --plugin examples/dataset.py
"""

import networkx as nx
import numpy as np

from sugarbench.datasets import Classification, Dataset, GraphSet, Source, register_dataset


def graphs(count, shortest, longest, rng):
    for number in range(count):
        nodes, is_ring = rng.integers(shortest, longest), number % 2
        edges = (nx.cycle_graph(nodes) if is_ring else nx.path_graph(nodes)).to_directed().edges
        yield {"x": rng.random((nodes, 4)), "edge_index": np.array(edges).T, "y": is_ring}


def build():
    rng = np.random.default_rng(0)
    plans = {"train": (600, 5, 12), "val": (200, 12, 20), "test": (200, 20, 40)}
    splits = {name: GraphSet.from_graphs(graphs(*plan, rng)) for name, plan in plans.items()}
    return Dataset(splits, Classification(2), undirected=True)


@register_dataset("rings")
def rings():
    return Source("rings", "Rings", build, version=1, settings={"layer": "gcn", "depth": 3, "width": 32})
