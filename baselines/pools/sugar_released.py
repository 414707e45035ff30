"""A control: SuGAr with the two faults of its released code that affect training.

Paper: https://arxiv.org/abs/2410.22228
"""

from dataclasses import dataclass, replace

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from ...datasets.core.graphs import keep_edges
from ..ciga import CIGA, CIGASettings
from ..core.method import Output
from ..core.registry import register
from ..core.settings import setting
from ..nn import Graphs, pool, subgraph, top_r
from .pool import JointStep
from .sugar import SuGAr, similarity, unit_range


@dataclass(frozen=True)
class ReleasedSettings(CIGASettings):
    """CIGA's settings, with the α of SuGAr's released example."""

    alpha: NonNegativeFloat = setting(2.0, grid=(0.5, 1, 2, 4, 8, 16, 32))


class ReleasedCIGA(CIGA):
    """If the subgraphs have k nodes, it contrasts the batch's first k embeddings, summed by those nodes' graphs."""

    settings: ReleasedSettings

    def classify(self, batch: Graphs, nodes: Tensor, scores: Tensor) -> Output:
        out = super().classify(batch, nodes, scores)
        graph = subgraph(batch, out.extra["chosen"], batch.x).batch
        return replace(out, embedding=pool(nodes[: len(graph)], graph, batch.num_graphs, "sum"))


@register("sugar-released", "SuGAr (as released)", version=1)
class ReleasedSuGAr(SuGAr):
    """SuGAr as released: it pools the wrong nodes for contrast, and compares members' edges by position."""

    member = ReleasedCIGA
    member_settings: ReleasedSettings

    def diversity(self, step: JointStep) -> Tensor:
        """The similarity of scores at equal positions in the thinned edge lists, which are different edges."""
        by_position = []
        for scores, kept in zip(step.scores, step.kept, strict=True):
            edges = kept.nonzero().squeeze(1)
            chosen = top_r(keep_edges(step.batch, edges), scores[edges], self.member_settings.ratio)
            by_position.append(scores[edges] * (11 * chosen - 10))  # those outside the top r times −10
        w = torch.stack(by_position)
        return similarity(unit_range(w, torch.ones_like(w, dtype=torch.bool)), step.batch.num_graphs)
