"""Wu et al. 2022, Discovering Invariant Rationales for Graph Neural Networks.

Paper: https://arxiv.org/abs/2201.12872
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch_geometric.data import Batch

from ..datasets import Problem, Task
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import PAPER_EPOCHS, setting
from .core.top_r import TopR, TopRSettings


@dataclass(frozen=True)
class DIRSettings(TopRSettings):
    """DIR's settings.

    Args:
        alpha: the weight of the loss under interventions, which also grows with the epoch.
    """

    presets: ClassVar = {
        kind: {"alpha": alpha, "classifier_input": "embeddings"}
        for kind, alpha in {"motif": 1e-2, "molecule": 1e-4, "image": 1e-4, "text": 10.0, "other": 1e-4}.items()
    }

    alpha: NonNegativeFloat = setting(1e-2, grid=(1e-4, 1e-3, 1e-2))


def intervened_risks(task: Task, causal: Tensor, spurious: Tensor, y: Tensor) -> Tensor:
    """ℓ_j = mean_i loss(z_c,i ⊙ σ(sg z_s,j), y_i): [graphs, outputs], [graphs, outputs], [graphs] -> [graphs]."""
    mixed = causal.unsqueeze(0) * spurious.detach().sigmoid().unsqueeze(1)
    return task.losses(mixed.flatten(0, 1), torch.cat([y] * len(y))).view(len(y), -1).mean(1)


@register("dir", "DIR", version=1)
class DIR(TopR):
    """The risk should be low and steady whichever graph's remainder is combined with the subgraph."""

    settings: DIRSettings

    def __init__(self, settings: DIRSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.spurious_head = self.new_head()

    def forward(self, batch: Batch) -> Output:
        out = super().forward(batch)
        if self.training:
            with torch.no_grad():
                rest = self.encode_rest(batch, out)
            out.extra["spurious_logits"] = self.spurious_head(rest)
        return out

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        spurious = out.extra["spurious_logits"]
        risks = intervened_risks(self.task, out.logits, spurious, batch.y)
        variance = risks.var() if len(risks) > 1 else 0.0
        weight = self.settings.alpha * (progress.epoch * PAPER_EPOCHS / progress.epochs) ** 1.6
        return {
            "risk": self.task.loss(out.logits, batch.y),
            "spurious_risk": self.task.loss(spurious, batch.y),
            "intervention": weight * (risks.mean() + len(risks) ** 2 * variance),
        }
