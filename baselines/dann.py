"""Ganin et al. 2016, Domain-Adversarial Training of Neural Networks."""

from dataclasses import dataclass

import torch.nn.functional as F
from pydantic import NonNegativeFloat
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.environments import EnvironmentSettings
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import setting
from .erm import ERM
from .leci import ramp, reverse_gradient
from .nn import Linear


@dataclass(frozen=True)
class DANNSettings(EnvironmentSettings):
    """DANN's settings.

    Args:
        penalty: the weight of the adversary's loss.
    """

    penalty: NonNegativeFloat = setting(0.1, grid=(0.001, 0.01, 0.1, 1))


@register("dann", "DANN", version=1)
class DANN(ERM):
    """An adversary guesses the environment from a graph's vector, and the encoder learns to foil it."""

    settings: DANNSettings

    def __init__(self, settings: DANNSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.adversary = Linear(settings.width, problem.environments)

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        guess = self.adversary(reverse_gradient(out.embedding, ramp(progress)))
        return {
            "risk": self.task.loss(out.logits, batch.y),
            "adversary": self.settings.penalty * F.cross_entropy(guess, batch.env),
        }
