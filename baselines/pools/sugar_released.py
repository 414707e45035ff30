"""A control: SuGAr with the four faults of its released code that change its scores on the motif sets.

Paper: https://arxiv.org/abs/2410.22228
"""

import random
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch_geometric.data import Batch

from ...datasets import GraphSet
from ...datasets.core.graphs import keep_edges
from ..ciga import CIGA, CIGASettings
from ..core.method import Losses, Output, Progress
from ..core.registry import register, register_readout
from ..core.settings import setting
from ..nn import Graphs, pool, subgraph, top_r
from .pool import JointStep
from .predictors import Member, Prediction, Predictor, TrainedPool, greedy, merge_scores, vote
from .sugar import SuGAr, similarity, unit_range


@dataclass(frozen=True)
class ReleasedSettings(CIGASettings):
    """CIGA's settings, with the α of SuGAr's released example."""

    alpha: NonNegativeFloat = setting(2.0, grid=(0.5, 1, 2, 4, 8, 16, 32))


class ReleasedCIGA(CIGA):
    """If the subgraphs have k nodes, it contrasts the batch's first k embeddings, summed by those nodes' graphs."""

    settings: ReleasedSettings

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        return super().loss(replace(out, embedding=misplaced_embedding(out, batch)), batch, progress)


def misplaced_embedding(out: Output, batch: Graphs) -> Tensor:
    """What the released code takes for the subgraphs' vectors: [graphs, width]."""
    graph = subgraph(batch, out.extra["chosen"], batch.x).batch
    return pool(out.extra["nodes"][: len(graph)], graph, batch.num_graphs, "sum")


def flipped(graphs: Graphs, scores: Tensor, ratio: float) -> Tensor:
    """The scores, with those outside the top r multiplied by −10: [edges] -> [edges]."""
    return scores * (11 * top_r(graphs, scores, ratio) - 10)


def released_draw(member: int, edges: int, rho: float) -> Tensor:
    """Which of so many edges a member keeps, boolean [edges]. Its number from 1 is the only seed, in every run."""
    quota = min(max(int(rho * edges + 1e-9), 1), edges)
    kept = torch.ones(edges, dtype=torch.bool)
    kept[random.Random(member).sample(range(edges), edges - quota)] = False
    return kept


@register("sugar-released", "SuGAr (as released)", version=2)
class ReleasedSuGAr(SuGAr):
    """SuGAr as released: fixed draws, contrast on the wrong nodes, and flipped scores compared by position."""

    member = ReleasedCIGA
    member_settings: ReleasedSettings
    readout = "agg-released"

    def sample_edges(self, train: GraphSet) -> Tensor | None:
        if not self.thins or self.settings.sampler != "shared":
            return super().sample_edges(train)
        counts, members = train.edge_counts.tolist(), []
        for member in range(1, self.settings.members + 1):
            draws = {edges: released_draw(member, edges, self.settings.rho) for edges in set(counts)}
            members.append(torch.cat([draws[edges] for edges in counts]))
        return torch.stack(members).to(train.device)

    def diversity(self, step: JointStep) -> Tensor:
        """The similarity of scores at equal positions in the thinned edge lists, which are different edges."""
        by_position = []
        for scores, kept in zip(step.scores, step.kept, strict=True):
            edges = kept.nonzero().squeeze(1)
            by_position.append(flipped(keep_edges(step.batch, edges), scores[edges], self.member_settings.ratio))
        w = torch.stack(by_position)
        return similarity(unit_range(w, torch.ones_like(w, dtype=torch.bool)), step.batch.num_graphs)


@dataclass(frozen=True)
class FlippedAggregate:
    """The members vote on the subgraph that their flipped scores give."""

    members: tuple[Member, ...]
    how: str

    def __call__(self, batch: Batch) -> Prediction:
        each: list[Any] = [member(batch).edge_scores for member in self.members]
        ratio, task = self.members[0].model.settings.ratio, self.members[0].model.task
        scores = merge_scores(torch.stack([flipped(batch, scores, ratio) for scores in each]), self.how)
        predictions = torch.stack([member.given(batch, scores) for member in self.members])
        return Prediction(vote(predictions, False, task), scores)


@register_readout("agg-released", version=1, needs_edge_scores=True, only_for="sugar-released")
def released_aggregation(pool: TrainedPool) -> Predictor:
    """+agg as released, which merges scores that were multiplied by −10 outside each member's top r."""
    return max((greedy(pool, partial(FlippedAggregate, how=how)) for how in ("mean", "max")), key=pool.merit)
