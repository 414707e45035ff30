"""Arjovsky et al. 2019, Invariant Risk Minimization.

Paper: https://arxiv.org/abs/1907.02893
"""

from dataclasses import dataclass

from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor
from torch_geometric.data import Batch

from ..datasets import Task
from .core.environments import Environments, EnvironmentSettings
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import setting
from .erm import ERM


@dataclass(frozen=True)
class WarmupSettings(EnvironmentSettings):
    """For a penalty that starts at weight 1.

    Args:
        warmup_steps: the steps before it takes its weight, but at most a quarter of all.
    """

    warmup_steps: NonNegativeInt = 500


@dataclass(frozen=True)
class IRMSettings(WarmupSettings):
    """IRM's settings.

    Args:
        penalty: the weight of the invariance penalty after the warm-up.
    """

    penalty: NonNegativeFloat = setting(1.0, grid=(0.01, 0.1, 1, 10))


class WarmedUp(ERM):
    """DomainBed's rule: a penalty takes its weight after a warm-up, and Adam is then reset.

    The warm-up lasts a quarter of training at most.
    """

    settings: WarmupSettings

    def warm(self, progress: Progress) -> bool:
        """Whether the warm-up is over."""
        return progress.step >= self._warmup(progress)

    def resets_optimizer(self, progress: Progress) -> bool:
        return progress.step == self._warmup(progress)

    def _warmup(self, progress: Progress) -> int:
        return min(self.settings.warmup_steps, progress.steps // 4)


def scale_derivative(task: Task, logits: Tensor, y: Tensor) -> Tensor:
    """δ_i = d loss(w·z_i, y_i)/dw at w = 1: [graphs, outputs], [graphs] -> [graphs]."""
    return (task.gradients(logits, y) * logits).sum(-1)


def irm_penalty(delta: Tensor, environments: Environments) -> Tensor:
    """mean_e (mean_{i∈e} δ_i)². DomainBed's product of two half-batch means is unbiased, but can be negative.

    The square is biased by Var δ/n. With a few graphs per environment, a weight as large as DomainBed's 100
    therefore only punishes confident logits, and the model never fits.
    """
    return environments.average(environments.means(delta).square())


@register("irm", "IRM", version=1)
class IRM(WarmedUp):
    """One scale of the logits must be optimal in every environment."""

    settings: IRMSettings

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        environments = Environments(batch.env, self.problem.environments)
        risks = environments.means(self.task.losses(out.logits, batch.y))
        penalty = irm_penalty(scale_derivative(self.task, out.logits, batch.y), environments)
        weight = self.settings.penalty if self.warm(progress) else 1.0
        return {"risk": environments.average(risks), "invariance": weight * penalty}
