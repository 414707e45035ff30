"""Two ways to compute a pool's loss: member by member, which is the reference, and stacked."""

import copy
from collections.abc import Sequence
from itertools import chain
from types import SimpleNamespace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch_geometric.data import Batch

from ...datasets import GraphSet, InputError
from ...datasets.core.graphs import keep_edges
from ..core.method import Losses, Method, Output, Progress
from ..nn.encoder import STACKABLE_LAYERS
from .pool import JointStep, Pool


class Team:
    """Members in training, each an ordinary model throughout. A single model is a team of one without a pool."""

    def __init__(self, members: Sequence[Method], train: GraphSet, pool: Pool | None = None) -> None:
        self.members, self.train, self.pool = members, train, pool
        self.models: Sequence[Method] = members  # what the optimiser moves
        kept = pool.sample_edges(train) if pool else None
        self.thinned = train if kept is None else train.with_fields(edge_kept=kept.T.contiguous())

    def losses(self, ids: NDArray[np.int64], progress: Progress) -> Losses:
        """Each term, summed over the members, where member m sees the training graphs ids[m]."""
        if self.pool is None or not self.pool.shares_batches:
            return self.member_losses(ids, None, progress)[0]
        batch = self.thinned.batch(ids[0])
        if "edge_kept" in batch:
            kept = batch.pop("edge_kept").T.contiguous()
            places = kept.flatten().nonzero().squeeze(1)
        else:
            kept, places = torch.ones(len(ids), batch.num_edges, dtype=torch.bool, device=batch.x.device), None
        losses, scores = self.member_losses(ids, places, progress)
        if scores is None:
            return losses
        if places is not None:
            scores = scores.new_zeros(kept.numel()).index_copy(0, places, scores)
        return summed([losses, self.pool.loss(JointStep(batch, scores.view(kept.shape), kept))])

    def member_losses(
        self, ids: NDArray[np.int64], kept: Tensor | None, progress: Progress
    ) -> tuple[Losses, Tensor | None]:
        """The sum of the members' own losses, and their edge scores.

        The scores, and the numbers of the edges `kept`, run through all members' batches laid end to end.
        """
        losses, scores, edges = [], [], int(self.train.edge_counts[ids[0]].sum())
        for m, member in enumerate(self.members):
            batch = self.batch(ids[m], None if kept is None else kept[kept // edges == m] % edges)
            out = member(batch)
            losses.append(member.loss(out, batch, progress))
            scores.append(out.edge_scores)
        return summed(losses), None if self.pool is None or scores[0] is None else torch.cat(scores)

    def batch(self, ids: NDArray[np.int64], kept: Tensor | None) -> Batch:
        """The training graphs `ids`, with only the edges `kept` if that is given."""
        batch = self.train.batch(ids)
        return batch if kept is None else keep_edges(batch, kept)


class StackedTeam(Team):
    """One model whose tensors hold all members', run once on all their graphs. The members are views into it."""

    def __init__(self, members: Sequence[Method], train: GraphSet, pool: Pool) -> None:
        super().__init__(members, train, pool)
        self.models = [copy.deepcopy(members[0])]
        for stacked, *parts in zip(*map(_tensors, [*self.models, *members]), strict=True):
            stacked.data = torch.cat([part.data for part in parts])
            for part, view in zip(parts, stacked.data.split(1), strict=True):
                part.data = view

    def member_losses(
        self, ids: NDArray[np.int64], kept: Tensor | None, progress: Progress
    ) -> tuple[Losses, Tensor | None]:
        (model,) = self.models
        batch = self.batch(ids.ravel(), kept)
        out = model(batch)

        def member_loss(logits: Tensor, embedding: Tensor, y: Tensor) -> Losses:
            return model.loss(Output(logits, embedding), SimpleNamespace(y=y), progress)

        by_member = (tensor.unflatten(0, ids.shape) for tensor in (out.logits, out.embedding, batch.y))
        return {name: each.sum() for name, each in torch.vmap(member_loss)(*by_member).items()}, out.edge_scores


def assemble(model: Method, train: GraphSet, pool: Pool | None) -> Team:
    """The team that trains `model`, or a pool of its copies."""
    if pool is None:
        return Team([model], train)
    members = [copy.deepcopy(model) for _ in range(pool.settings.members)]
    pool.initialise(members)
    stacks = (
        vars(type(model)).get("stackable", False) and model.settings.fast and model.settings.layer in STACKABLE_LAYERS
    )
    return (StackedTeam if stacks else Team)(members, train, pool)


def total_loss(losses: Losses) -> Tensor:
    """The sum of a method's named loss terms."""
    first, *rest = _named(losses).values()
    return sum(rest, first)


def summed(each: Sequence[Losses]) -> Losses:
    """The terms of several losses, added up by name."""
    total: Losses = {}
    for losses in each:
        for name, term in _named(losses).items():
            total[name] = total[name] + term if name in total else term
    return total


def _named(losses: Losses) -> Losses:
    if not isinstance(losses, dict):
        raise InputError(f"loss() returned a {type(losses).__name__}. Return a dict of terms, such as {{'risk': …}}.")
    return losses


def _tensors(model: nn.Module) -> list[Tensor]:
    return list(chain(model.parameters(), model.buffers()))
