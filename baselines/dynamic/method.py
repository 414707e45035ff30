"""What a link predictor is: DIDA's network, and a loss on its scores for pairs of nodes."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from ...datasets import InputError, Problem
from ..core.method import Losses, Progress, Trainable
from ..core.registry import register
from .network import AttentionLayer, History


@dataclass(frozen=True)
class LinkSettings:
    """What every link predictor has. docs/methods.md explains the network's settings.

    Args:
        epochs: the most steps on all training snapshots.
        least_epochs: how many must pass before training may stop early.
        patience: how old the best epoch must be for training to stop.
    """

    presets: ClassVar[dict[str, dict[str, Any]]] = {"leaking": {"heads": 2, "gated": True}}

    epochs: PositiveInt = 1000  # each is one step on all training snapshots
    least_epochs: NonNegativeInt = 200
    patience: PositiveInt = 50
    lr: PositiveFloat = 0.01
    weight_decay: NonNegativeFloat = 5e-7
    depth: PositiveInt = 2
    width: PositiveInt = 16
    heads: PositiveInt = 4
    gated: bool = False
    disentangle: bool = True
    form: Literal["released", "slides"] = "released"

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise InputError(f"width={self.width} cannot be shared by heads={self.heads}. Give a multiple of it.")


@dataclass(frozen=True)
class Pairs:
    """Pairs of nodes to score from their states at `time`. y says which are linked in the next snapshot."""

    ends: Tensor  # [2, pairs]
    time: Tensor  # [pairs]
    y: Tensor  # [pairs, 1]

    def states(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """[T, nodes, width] -> 2 × [pairs, width]"""
        first, second = (z.flatten(0, 1).index_select(0, self.time * z.size(1) + end) for end in self.ends)
        return first, second

    def logits(self, z: Tensor) -> Tensor:
        """z_u·z_v: [T, nodes, width] -> [pairs, 1]"""
        first, second = self.states(z)
        return (first * second).sum(1, keepdim=True)


@dataclass(frozen=True)
class States:
    """Both are [T, nodes, width]. Only a method that intervenes gets the variant ones, in training and detached."""

    invariant: Tensor
    variant: Tensor | None


@register("dynamic-erm", "ERM (dynamic)", version=1)
class LinkMethod(Trainable):
    """DIDA's network, trained on the links alone."""

    settings: LinkSettings
    procedures = ("links",)
    intervenes: ClassVar[bool] = False

    def __init__(self, settings: LinkSettings, problem: Problem) -> None:
        super().__init__()
        self.settings, self.problem, self.task = settings, problem, problem.task
        self.input = nn.Linear(problem.node_features, settings.width, bias=False)
        self.layers = [
            AttentionLayer(settings.width, settings.heads, settings.gated, settings.disentangle)
            for _ in range(settings.depth)
        ]
        self.stack = nn.ModuleList(self.layers)

    def forward(self, x: Tensor, history: History) -> States:
        """x is [T, nodes, features]."""
        x, released = self.input(x), self.settings.form == "released"
        *lower, last = self.layers
        for layer in lower:
            seen = layer(x, history)
            x = layer.invariant(seen, history)
            x = (x + layer.variant(seen, history, released) if self.settings.disentangle else x).relu()
        seen = last(x, history)
        with torch.no_grad():
            variant = last.variant(seen, history, released) if self.intervenes and self.training else None
        return States(last.invariant(seen, history), variant)

    def loss(self, states: States, pairs: Pairs, progress: Progress) -> Losses:
        return {"risk": self.task.loss(pairs.logits(states.invariant), pairs.y)}
