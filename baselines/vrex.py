"""Krueger et al. 2021, Out-of-Distribution Generalization via Risk Extrapolation.

Paper: https://arxiv.org/abs/2003.00688
"""

from dataclasses import dataclass

from pydantic import NonNegativeFloat
from torch_geometric.data import Batch

from .core.environments import Environments
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import setting
from .irm import WarmedUp, WarmupSettings


@dataclass(frozen=True)
class VRExSettings(WarmupSettings):
    """V-REx's settings.

    Args:
        penalty: the weight of the risks' variance after the warm-up.
    """

    penalty: NonNegativeFloat = setting(10.0, grid=(1, 10, 100, 1000))


@register("vrex", "V-REx", version=1)
class VREx(WarmedUp):
    """The environments' mean risk plus λ times their variance."""

    settings: VRExSettings

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        environments = Environments(batch.env, self.problem.environments)
        risks = environments.means(self.task.losses(out.logits, batch.y))
        weight = self.settings.penalty if self.warm(progress) else 1.0
        return {"risk": environments.average(risks), "variance": weight * environments.variance(risks)}
