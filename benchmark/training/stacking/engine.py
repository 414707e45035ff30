"""A stack's step: one forward pass for all members, and then each member's own loss."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from ....baselines import Output
from ....baselines.core.method import Losses, named_terms
from ....baselines.nn.layout import CannotStackError, Layout, stacked
from ....baselines.pools import JointStep
from ....datasets import GraphSet
from ...scoring.evaluation import BATCH_SIZE, EvaluationSet
from ..team import OneByOne, Step, Team
from .model import StackedModel
from .supply import LazyBatch, Supplied, Supply
from .vectorised import VectorisedLoss


class Stacked:
    """An `Engine` that runs all members of its teams as one model."""

    def __init__(self, teams: Sequence[Team]) -> None:
        self.teams, self.members = teams, [member for team in teams for member in team.members]
        for member in self.members:
            member.train()
        self.stack, self.supply = StackedModel(self.members), Supply(teams)
        self.vectorised: VectorisedLoss | None = VectorisedLoss(self.members, teams[0].train.device)

    def refresh(self) -> None:
        """See `Engine`."""
        self.stack.require_alike()
        self.stack.require_unchanged()
        self.stack.follow_freezing()

    def backward(self, steps: Sequence[Step]) -> list[list[Losses]]:
        """See `Engine`."""
        self.stack.require_unchanged()
        supplied, outputs = self.supply.batch(steps), list[Output]()
        out = self._forward(supplied.layout)
        together = self._losses_together(out, supplied, steps)
        if together is None:
            outputs = _divided(out, supplied.layout)
            terms = self._losses_in_turn(outputs, supplied, steps)
            parts = [term for each in terms for losses in each for term in losses.values()]
        else:
            sizes = [len(team.members) for team in self.teams]
            by_team = {name: term.detach().split(sizes) for name, term in together.items()}
            terms = [[{name: each[number] for name, each in by_team.items()}] for number in range(len(sizes))]
            parts = list(together.values())
        for each, joint in zip(terms, self._joint_losses(out, supplied, steps), strict=False):
            each.append(joint)
            parts += joint.values()
        torch.cat([part.view(-1) for part in parts if isinstance(part, Tensor)]).sum().backward()
        self.stack.share_gradients(_sparing(outputs))
        return terms

    def validate(self, split: EvaluationSet, teams: Sequence[Team]) -> list[Tensor]:
        """See `Engine`. On a CPU, the batches are large enough that one pass for all members would gain nothing."""
        if split.device == "cpu" or len(teams) < len(self.teams):
            return OneByOne(teams).validate(split, teams)
        return list(split.task.predictions(self.logits(split.graphs)).cpu())

    @torch.no_grad()
    def logits(self, graphs: GraphSet) -> Tensor:
        """Of every member for all `graphs`, in evaluation mode: [members, graphs, outputs]."""
        count, parts = len(self.members), []
        self.stack.model.eval()
        for start in range(0, len(graphs), BATCH_SIZE):
            ids = np.tile(np.arange(start, min(start + BATCH_SIZE, len(graphs))), count)
            sizes = [len(ids) // count] * count
            layout = self.supply.layout(graphs.batch(ids), sizes, graphs.node_counts[ids], graphs.edge_counts[ids])
            parts.append(self._forward(layout).logits.unflatten(0, (count, -1)))
        self.stack.model.train()
        return torch.cat(parts, 1)

    def _forward(self, layout: Layout) -> Output:
        with stacked(layout):
            out = self.stack.model(layout.batch)
        if type(out) is not Output or not all(isinstance(x, Tensor) for x in out.extra.values()):
            raise CannotStackError("Its output holds something that cannot be divided among the members.")
        return out

    def _losses_together(self, out: Output, supplied: Supplied, steps: Sequence[Step]) -> Losses | None:
        """None unless the members are at one place in their training, and the loss allows it."""
        if self.vectorised is None or len({(step.progress, step.ids.shape[1]) for step in steps}) > 1:
            return None
        try:
            return named_terms(self.vectorised(out, supplied, steps[0].progress))
        except Exception:  # a real fault shows again when the members are asked in turn
            self.vectorised = None
            return None

    def _losses_in_turn(self, outputs: list[Output], supplied: Supplied, steps: Sequence[Step]) -> list[list[Losses]]:
        layout = supplied.layout
        fields = {name: field.split(layout.graphs.counts) for name, field in supplied.graph_fields.items()}
        places, terms = enumerate(outputs), []
        for team, step in zip(self.teams, steps, strict=True):
            losses = []
            with team.draws:
                for number, (place, member_out) in enumerate(islice(places, len(team.members))):
                    ids, known = step.ids[number], {name: parts[place] for name, parts in fields.items()}
                    batch = LazyBatch(partial(team.batch, number, ids), num_graphs=len(ids), **known)
                    losses.append(named_terms(team.members[number].loss(member_out, batch, step.progress)))
            terms.append(losses)
        return terms

    def _joint_losses(self, out: Output, supplied: Supplied, steps: Sequence[Step]) -> list[Losses]:
        scores, kept = out.edge_scores, supplied.kept
        if scores is None or not any(team.shares_batches for team in self.teams):
            return []
        if kept is None or supplied.places is None:
            kept = torch.ones_like(scores, dtype=torch.bool)
        else:
            scores = scores.new_zeros(len(kept)).index_copy(0, supplied.places, scores)
        sizes = [int(team.train.edge_counts[step.ids].sum()) for team, step in zip(self.teams, steps, strict=True)]
        losses: list[Losses] = []
        for team, step, its_scores, its_kept in zip(
            self.teams, steps, scores.split(sizes), kept.split(sizes), strict=True
        ):
            if team.pool is None or not team.shares_batches:
                losses.append({})
                continue
            shape = len(team.members), len(its_kept) // len(team.members)
            batch = LazyBatch(partial(team.train.batch, step.ids[0]), num_graphs=step.ids.shape[1])
            with team.draws:
                losses.append(
                    named_terms(team.pool.loss(JointStep(batch, its_scores.view(shape), its_kept.view(shape))))
                )
        return losses


def _divided(out: Output, layout: Layout) -> list[Output]:
    """Each member's own part of a stack's output."""
    logits, embeddings = out.logits.split(layout.graphs.counts), out.embedding.split(layout.graphs.counts)
    scores = [None] * len(logits) if out.edge_scores is None else out.edge_scores.split(layout.edges.counts)
    extra = {name: x.split(getattr(layout, layout.level_of(x, name)).counts) for name, x in out.extra.items()}
    outputs = [
        Output(logits[m], embeddings[m], scores[m], {name: parts[m] for name, parts in extra.items()})
        for m in range(len(logits))
    ]
    for part in (part for output in outputs for part in _differentiable(output)):
        part.retain_grad()
    return outputs


def _differentiable(out: Output) -> list[Tensor]:
    parts = (out.logits, out.embedding, out.edge_scores, *out.extra.values())
    return [part for part in parts if part is not None and part.requires_grad]


def _sparing(outputs: Sequence[Output]) -> set[int]:
    """After the backward pass: the members whose loss left an output unused that another's used."""
    used = [[part.grad is not None for part in _differentiable(output)] for output in outputs]
    by_any = [any(flags) for flags in zip(*used, strict=True)]
    return {number for number, flags in enumerate(used) if flags != by_any}
