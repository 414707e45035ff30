"""A job's models in training, and the plain way to compute their losses."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Batch

from ...baselines import Method, Progress
from ...baselines.core.method import Losses, named_terms, total_loss
from ...baselines.pools import JointStep, Member, Pool
from ...datasets import GraphSet, InputError
from ...datasets.core.graphs import keep_edges
from ..scoring.evaluation import EvaluationSet


class Draws:
    """A job's own state of PyTorch's generators. Inside a `with` block, random numbers come from it."""

    def __init__(self, device: torch.device) -> None:
        self.generators = [torch.default_generator]
        if device.type == "cuda":
            self.generators.append(torch.cuda.default_generators[device.index])
        self.seed(0)

    def seed(self, seed: int) -> None:
        """Start again, as after `torch.manual_seed(seed)`."""
        self.states = [torch.Generator(each.device).manual_seed(seed).get_state() for each in self.generators]

    def __enter__(self) -> None:
        for generator, state in zip(self.generators, self.states, strict=True):
            generator.set_state(state)

    def __exit__(self, *_: object) -> None:
        self.states = [generator.get_state() for generator in self.generators]


class Team:
    """A job's members, each an ordinary model throughout. A single model is a team of one without a pool."""

    def __init__(
        self, members: Sequence[Method], train: GraphSet, pool: Pool | None = None, kept: Tensor | None = None
    ) -> None:
        self.members, self.train, self.pool = members, train, pool
        self.kept = kept  # boolean [members, edges]: which training edges each one has, or None for all
        self.shares_batches = pool is not None and pool.shares_batches
        self.draws = Draws(train.device)
        self._marked = train if kept is None else train.with_fields(edge_kept=kept.T.contiguous())
        self._last: tuple[NDArray[np.int64], Batch, Tensor] | None = None

    @classmethod
    def of(cls, model: Method, train: GraphSet, pool: Pool | None) -> Team:
        """The team that trains `model`, or a pool of its copies."""
        if pool is None:
            return cls([model], train)
        if not list(model.parameters()):
            raise InputError(
                f"{type(model).__name__} has no weights to train, so all members of its pool would be the same model. "
                "Name the method without a read-out such as +ens."
            )
        members = [copy.deepcopy(model) for _ in range(pool.settings.members)]
        pool.initialise(members)
        kept = pool.sample_edges(train)
        return cls(members, train, pool, kept if pool.shares_batches else None)

    def batch(self, member: int, ids: NDArray[np.int64]) -> Batch:
        """The training graphs `ids`, with the edges that this member has."""
        if self.kept is None:
            return self.train.batch(ids)
        whole, kept = self.whole(ids)
        return keep_edges(whole, kept[member].nonzero().squeeze(1))

    def whole(self, ids: NDArray[np.int64]) -> tuple[Batch, Tensor]:
        """The training graphs `ids`, and which of their edges each member has: boolean [members, edges]."""
        if self._last is None or not np.array_equal(self._last[0], ids):  # all members of a step ask for the same
            batch = self._marked.batch(ids)
            if self.kept is None:
                kept = torch.ones(len(self.members), batch.num_edges, dtype=torch.bool, device=self.train.device)
            else:
                kept = batch.pop("edge_kept").T.contiguous()
            self._last = ids, batch, kept
        return self._last[1:]


@dataclass(frozen=True)
class Step:
    """What a team trains on next."""

    ids: NDArray[np.int64]  # [members, graphs] each member's training graphs
    progress: Progress


class Engine(Protocol):
    """A way to run the models of some teams."""

    def backward(self, steps: Sequence[Step]) -> list[list[Losses]]:
        """Give every member its gradient for its team's step. Returns each team's loss terms, in parts."""

    def validate(self, split: EvaluationSet, teams: Sequence[Team]) -> list[Tensor]:
        """The predictions of each member of these teams, on the CPU. They may not be finite."""

    def refresh(self) -> None:
        """Called whenever a team has begun or ended an epoch."""


class OneByOne:
    """Member by member. It runs any method, and is the reference for a stack."""

    def __init__(self, teams: Sequence[Team]) -> None:
        self.teams = teams

    def backward(self, steps: Sequence[Step]) -> list[list[Losses]]:
        """See `Engine`."""
        terms = []
        for team, step in zip(self.teams, steps, strict=True):
            with team.draws:
                terms.append(_backward_jointly(team, step) if team.shares_batches else _backward_in_turn(team, step))
        return terms

    def validate(self, split: EvaluationSet, teams: Sequence[Team]) -> list[Tensor]:
        """See `Engine`."""
        return [split.unchecked(Member(0, model)).values for team in teams for model in team.members]

    def refresh(self) -> None:
        """See `Engine`."""


def _backward_jointly(team: Team, step: Step) -> list[Losses]:
    terms = losses_of(team, step)
    first, *rest = (total_loss(losses) for losses in terms if losses)
    sum(rest, first).backward()
    return terms


def _backward_in_turn(team: Team, step: Step) -> list[Losses]:
    """No loss joins these members, so only one's activations need be held at a time."""
    terms = []
    for number in range(len(team.members)):
        losses, _ = _forward(team, number, step)
        total_loss(losses).backward()
        terms.append({name: torch.as_tensor(term).detach() for name, term in losses.items()})
    return terms


def _forward(team: Team, number: int, step: Step) -> tuple[Losses, Tensor | None]:
    """One member's loss, and its edge scores."""
    member, batch = team.members[number], team.batch(number, step.ids[number])
    out = member(batch)
    return named_terms(member.loss(out, batch, step.progress)), out.edge_scores


def losses_of(team: Team, step: Step) -> list[Losses]:
    """Each member's loss, and then any that joins them."""
    passes = [_forward(team, number, step) for number in range(len(team.members))]
    terms, scores = [losses for losses, _ in passes], [each for _, each in passes if each is not None]
    if team.pool is None or not team.shares_batches or not scores:
        return terms
    whole, kept = team.whole(step.ids[0])
    in_place = scores[0].new_zeros(kept.shape).masked_scatter(kept, torch.cat(scores))
    return [*terms, named_terms(team.pool.loss(JointStep(whole, in_place, kept)))]
