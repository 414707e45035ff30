"""Sagawa et al. 2020, Distributionally Robust Neural Networks for Group Shifts.

Paper: https://arxiv.org/abs/1911.08731
"""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.environments import Environments, EnvironmentSettings
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import setting
from .erm import ERM


@dataclass(frozen=True)
class GroupDROSettings(EnvironmentSettings):
    """GroupDRO's settings.

    Args:
        eta: the step size of the environments' weights.
    """

    eta: NonNegativeFloat = setting(0.01, grid=(0.001, 0.01, 0.1))


def reweight(log_q: Tensor, risks: Tensor, eta: float) -> Tensor:
    """q_e ← q_e·exp(η·R_e), normalised, in logarithms: [environments] -> [environments]."""
    return (log_q + eta * risks.detach()).log_softmax(0)


@register("groupdro", "GroupDRO", version=1)
class GroupDRO(ERM):
    """A weighted risk whose weights drift towards the worst environment."""

    settings: GroupDROSettings
    log_q: Tensor

    def __init__(self, settings: GroupDROSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.register_buffer("log_q", torch.zeros(problem.environments).log_softmax(0))

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        risks = Environments(batch.env, self.problem.environments).means(self.task.losses(out.logits, batch.y))
        self.log_q = reweight(self.log_q, risks, self.settings.eta)
        return {"worst_risk": self.log_q.exp() @ risks}
