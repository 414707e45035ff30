"""SPMotif (Wu et al. 2022) and SUMotif (Liu et al. 2025): a base graph with motifs attached, which give the label."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.random import RandomState

from ..core.catalogue import register_dataset
from ..core.dataset import ID_VAL, Dataset
from ..core.errors import InputError
from ..core.graphs import GraphSet
from ..core.source import PAPER, Provenance, Source, Validation
from ..core.tasks import Classification

Edges = Sequence[tuple[int, int]]

CYCLE = ((0, 1), (1, 2), (2, 3), (3, 4), (0, 4))
HOUSE = ((0, 1), (0, 4), (1, 2), (1, 4), (2, 3), (3, 4))
CRANE = ((0, 1), (0, 3), (1, 2), (1, 4), (2, 3), (3, 4))
MOTIF_NODES = 5
MOTIFS: dict[str, Sequence[Sequence[Edges]]] = {
    "sp": [[CYCLE], [HOUSE], [CRANE]],
    "su": [[CYCLE, CRANE], [HOUSE, CYCLE], [CRANE, HOUSE]],
}
TREE, LADDER, WHEEL = range(3)  # class c favours base c
BASES = ("tree", "ladder", "wheel")
BACKBONE = {
    "layer": "gcn",
    "depth": 3,
    "width": 32,
    "pooling": "mean",
    "dropout": 0.0,
    "batch_size": 32,
    "ratio": 0.25,
    "classifier_input": "embeddings",
}
DELEAKED = Provenance("a substitute", "generated with a leak of the label removed")
UNBIASED = Validation(None, "lacks the bias of the training graphs, but is as small as they are")
ID_PER_CLASS = 300
# By (undirected, equal_height).
SUFFIXES = {(False, False): "", (True, False): "-undirected", (False, True): "-equal-height", (True, True): "-clean"}


@dataclass(frozen=True)
class SplitPlan:
    """Ranges are inclusive; there is one range of tree heights for each class."""

    per_class: int
    bias: float = 1 / 3
    tree_heights: Sequence[tuple[int, int]] = ((3, 3),) * 3
    ladder_length: tuple[int, int] = (8, 11)
    wheel_nodes: tuple[int, int] = (15, 19)
    branching: tuple[int, int] = (2, 3)
    noise: float = 0.05  # random edges, as a share of the others


LARGE = SplitPlan(1000, tree_heights=((3, 5),) * 3, ladder_length=(30, 49), wheel_nodes=(60, 79))


@register_dataset("spmotif-B", r"(sp)motif-(.+?)(-clean|-undirected|-equal-height)?")
@register_dataset("sumotif-B", r"(su)motif-(.+?)(-clean|-undirected|-equal-height)?")
def motif_source(
    family: str, bias_text: str, suffix: str | None, *, undirected: bool = False, equal_height: bool = False
) -> Source:
    """SPMotif or SUMotif: a motif decides the class, and in training the base that it sits on goes with it."""
    family, suffix = family.lower(), suffix and suffix.lower()
    bias = parse_bias(bias_text, f"{family}motif-")
    undirected = undirected or suffix in ("-clean", "-undirected")
    equal_height = equal_height or suffix in ("-clean", "-equal-height")
    tail = f"-{bias:.15g}{SUFFIXES[undirected, equal_height]}"
    return Source(
        name=f"{family}motif{tail}",
        label=f"{family.upper()}Motif{tail}",
        build=lambda: generate(family, bias, undirected, equal_height),
        version=1,
        kind="motif",
        validation=UNBIASED,
        shapes={"base": BASES},
        classes=3,
        revision=1,
        options={"bias": bias, "undirected": undirected, "equal_height": equal_height},
        settings=BACKBONE,
        provenance=DELEAKED if undirected or equal_height else PAPER,
        about={
            "shift": f"a class has its favoured base in {bias:.0%} of training graphs and a third of the others, "
            "and test graphs are larger",
            "source": "generated, after Wu et al. 2022 and Liu et al. 2025",
            "licence": "MIT, as this package",
        },
    )


def parse_bias(text: str, prefix: str) -> float:
    """The number from 0 to 1 that follows `prefix` in a data set's name."""
    try:
        bias = float(text)
    except ValueError:
        bias = math.nan
    if not 0 <= bias <= 1:
        raise InputError(f"The bias in '{prefix}{text}' must be a number from 0 to 1, as in {prefix}0.9.")
    return bias


def generate(family: str, bias: float, undirected: bool = False, equal_height: bool = False) -> Dataset:
    """One set's splits, from fixed seeds."""
    train = SplitPlan(3000, bias)
    if not equal_height:
        train = replace(train, tree_heights=((3, 3), (0, 2), (0, 2)))
    plans = {"train": train, "val": SplitPlan(1000), "test": LARGE, ID_VAL: replace(train, per_class=ID_PER_CLASS)}
    return from_plans(plans, family, undirected)


def from_plans(plans: Mapping[str, SplitPlan], family: str, undirected: bool) -> Dataset:
    """A data set with a split for each plan, and with the shape of base as the environment."""
    splits = {}
    for stream, (name, plan) in enumerate(plans.items()):
        # RandomState, because NumPy promises never to change its numbers.
        rng = RandomState([0, stream])
        splits[name] = GraphSet.from_graphs(
            _graph(rng, plan, label, motifs, undirected)
            for _ in range(plan.per_class)
            for label, motifs in enumerate(MOTIFS[family])
        )
    return Dataset(splits, Classification(3), undirected, environment="base")


def _graph(rng: RandomState, plan: SplitPlan, label: int, motifs: Sequence[Edges], undirected: bool) -> dict[str, Any]:
    base = label if rng.random_sample() < plan.bias else (label + rng.randint(1, 3)) % 3
    low, high = (plan.tree_heights[label], plan.ladder_length, plan.wheel_nodes)[base]
    base_nodes, base_edges = _base(
        base, rng.randint(low, high + 1), rng.randint(plan.branching[0], plan.branching[1] + 1)
    )

    motif_of = dict.fromkeys(base_edges, 0)  # edge -> its motif, counted from 1
    nodes = base_nodes
    for number, motif in enumerate(motifs, 1):
        motif_of |= {(nodes + u, nodes + v): number for u, v in motif}
        motif_of[rng.randint(base_nodes), nodes] = 0
        nodes += MOTIF_NODES
    for _ in range(int(plan.noise * len(motif_of))):
        u = v = 0
        while u == v or (u, v) in motif_of:
            u, v = sorted((rng.randint(nodes), rng.randint(nodes)))
        if u < base_nodes:
            motif_of[u, v] = 0
    if undirected:
        motif_of |= {(v, u): number for (u, v), number in motif_of.items()}

    edges = sorted(motif_of)
    edge_motif = np.array([motif_of[edge] for edge in edges], dtype=np.int8)
    return {
        "x": rng.random_sample((nodes, 4)).astype(np.float32),
        "edge_index": np.array(edges, dtype=np.int64).T,
        "edge_gt": edge_motif > 0,
        "edge_motif": edge_motif,
        "y": label,
        "base": base,
    }


@cache
def _base(base: int, size: int, branching: int) -> tuple[int, Edges]:
    import networkx as nx

    if base == TREE:
        graph = nx.balanced_tree(branching, size)
    else:
        graph = nx.ladder_graph(size) if base == LADDER else nx.wheel_graph(size)
    return len(graph), [(min(edge), max(edge)) for edge in graph.edges]
