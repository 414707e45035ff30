"""The built-in read-outs. `NAME+READOUT` is a table row for any method or pool NAME."""

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch_geometric.data import Batch

from ..core.registry import register_readout
from .predictors import Aggregate, Average, Member, Prediction, Predictor, TrainedPool, Vote, greedy


@register_readout("best", version=1)
def best_member(pool: TrainedPool) -> Predictor:
    """The member with the best validation score."""
    return max(pool.members, key=pool.merit)


@register_readout("ens", version=1)
def uniform_vote(pool: TrainedPool) -> Predictor:
    """The soft vote of all members."""
    return Vote(pool.members)


@register_readout("ens-hard", version=1)
def uniform_hard_vote(pool: TrainedPool) -> Predictor:
    """The hard vote of all members."""
    return Vote(pool.members, hard=True)


@register_readout("vote", version=1)
def greedy_vote(pool: TrainedPool) -> Predictor:
    """The soft vote of greedily chosen members."""
    return greedy(pool, Vote)


@register_readout("vote-hard", version=1)
def greedy_hard_vote(pool: TrainedPool) -> Predictor:
    """The hard vote of greedily chosen members."""
    return greedy(pool, partial(Vote, hard=True))


@register_readout("wa", version=1)
def greedy_average(pool: TrainedPool) -> Predictor:
    """The weight average of greedily chosen members."""
    return greedy(pool, partial(Average, pool=pool))


@register_readout("wa-uniform", version=1)
def uniform_average(pool: TrainedPool) -> Predictor:
    """The weight average of all members."""
    return Average(pool.members, pool)


@register_readout("agg-mean", version=1, needs_edge_scores=True)
def greedy_mean(pool: TrainedPool) -> Predictor:
    """Greedily chosen members vote on the subgraph of their mean edge scores."""
    return greedy(pool, partial(Aggregate, how="mean"))


@register_readout("agg-max", version=1, needs_edge_scores=True)
def greedy_max(pool: TrainedPool) -> Predictor:
    """Greedily chosen members vote on the subgraph of their highest edge scores."""
    return greedy(pool, partial(Aggregate, how="max"))


@register_readout("agg", version=1, needs_edge_scores=True)
def aggregation(pool: TrainedPool) -> Predictor:
    """Whichever of +agg-mean and +agg-max validates better; on a tie, the mean."""
    return max(greedy_mean(pool), greedy_max(pool), key=pool.merit)


@register_readout("agg-hard", version=1, needs_edge_scores=True)
def hard_aggregation(pool: TrainedPool) -> Predictor:
    """The members and subgraph of +agg, with a hard vote."""
    chosen = aggregation(pool)
    assert isinstance(chosen, Aggregate)
    return replace(chosen, hard=True)


@register_readout("agg-mean-uniform", version=1, needs_edge_scores=True)
def uniform_mean(pool: TrainedPool) -> Predictor:
    """All members vote on the subgraph of their mean edge scores."""
    return Aggregate(pool.members, "mean")


@register_readout("agg-max-uniform", version=1, needs_edge_scores=True)
def uniform_max(pool: TrainedPool) -> Predictor:
    """All members vote on the subgraph of their highest edge scores."""
    return Aggregate(pool.members, "max")


@dataclass(frozen=True)
class RandomScores:
    """A control: one member that classifies from random edge scores."""

    members: tuple[Member, ...]

    def __call__(self, batch: Batch) -> Prediction:
        scores = torch.randn(batch.num_edges, device=batch.x.device)
        return Prediction(self.members[0].given(batch, scores), scores)


@register_readout("random", version=1, needs_edge_scores=True)
def random_scores(pool: TrainedPool) -> Predictor:
    """The best member, given random edge scores: the floor for measures of subgraphs."""
    return RandomScores(best_member(pool).members)
