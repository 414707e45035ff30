"""Is the subgraph right? Edge scores against the true edges of the motif sets. All results are in percent."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from ...baselines.nn import edge_graph, top_r
from ...baselines.nn.kernels import top_edges
from ...datasets import GraphSet
from ...datasets.core.tasks import roc_auc


class TrueSubgraphs:
    """The graphs of a split that has `edge_gt`. Scores are [edges], in the order of those graphs."""

    def __init__(self, graphs: GraphSet, ratio: float) -> None:
        self.batch, self.ratio = graphs.batch(np.arange(len(graphs))), ratio
        self.truth, self.graph = self.batch.edge_gt.bool(), edge_graph(self.batch)

    def measure(self, scores: Tensor) -> dict[str, float]:
        """How well edge scores [edges] find the true edges, by the measures of docs/tables.md."""
        sizes = self._count(self.truth)
        found = self._count(top_edges(scores, self.graph, sizes)[0] & self.truth)
        measures = {"edge_auc": roc_auc(scores, self.truth), "edge_precision": _percent((found / sizes)[sizes > 0])}
        if "edge_motif" in self.batch and self.batch.edge_motif.max() == 2:
            chosen = top_r(self.batch, scores, self.ratio)
            motifs = (self.batch.edge_motif == 1, self.batch.edge_motif == 2)
            first, second = (2 * self._count(chosen & motif) > self._count(motif) for motif in motifs)
            measures |= {"both_motifs": _percent(first & second), "one_motif": _percent(first ^ second)}
        return measures

    def overlap(self, scores: Sequence[Tensor]) -> dict[str, float]:
        """How far the top-r subgraphs of two members or more agree."""
        chosen = [top_r(self.batch, member, self.ratio) for member in scores]
        return {"overlap": _jaccard(chosen), "true_overlap": _jaccard([member & self.truth for member in chosen])}

    def _count(self, marked: Tensor) -> Tensor:
        return torch.bincount(self.graph[marked], minlength=self.batch.num_graphs)


def _jaccard(sets: Sequence[Tensor]) -> float:
    return 100 * fmean(int((a & b).sum()) / max(int((a | b).sum()), 1) for a, b in combinations(sets, 2))


def _percent(values: Tensor) -> float:
    return 100 * float(values.double().mean())
