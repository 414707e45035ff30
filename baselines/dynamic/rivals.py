"""DIDA's network under IRM, V-REx and GroupDRO, with the snapshots as environments."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from ...datasets import Problem
from ..core.environments import Environments
from ..core.method import Losses, Progress
from ..core.registry import register
from ..core.settings import setting
from ..groupdro import reweight
from ..irm import irm_penalty, scale_derivative
from .method import LinkMethod, LinkSettings, Pairs, States
from .network import MOST_SNAPSHOTS


@dataclass(frozen=True)
class IRMSettings(LinkSettings):
    """The settings of IRM on links. `penalty` is the weight of its penalty after the warm-up."""

    penalty: NonNegativeFloat = setting(1.0, grid=(0.01, 0.1, 1, 10))


@dataclass(frozen=True)
class VRExSettings(LinkSettings):
    """The settings of V-REx on links. `penalty` is the weight of the variance after the warm-up."""

    penalty: NonNegativeFloat = setting(10.0, grid=(1, 10, 100, 1000))


@dataclass(frozen=True)
class GroupDROSettings(LinkSettings):
    """The settings of GroupDRO on links. `eta` is the step size of the snapshots' weights."""

    eta: NonNegativeFloat = setting(0.01, grid=(0.001, 0.01, 0.1))


class Penalised(LinkMethod):
    """As for graphs, the penalty has the weight 1 for a quarter of the shortest run, and Adam is then reset."""

    settings: IRMSettings | VRExSettings

    def penalty(self, logits: Tensor, y: Tensor, snapshots: Environments) -> Tensor:
        """The term that compares the snapshots: logits and labels [pairs, 1] -> []."""
        raise NotImplementedError

    def loss(self, states: States, pairs: Pairs, progress: Progress) -> Losses:
        logits, snapshots = pairs.logits(states.invariant), Environments(pairs.time, len(states.invariant))
        weight = self.settings.penalty if progress.epoch >= self._warmup else 1.0
        risk = snapshots.average(snapshots.means(self.task.losses(logits, pairs.y)))
        return {"risk": risk, "penalty": weight * self.penalty(logits, pairs.y, snapshots)}

    def resets_optimizer(self, progress: Progress) -> bool:
        return progress.epoch == self._warmup

    @property
    def _warmup(self) -> int:
        return min(self.settings.epochs, self.settings.least_epochs) // 4


@register("dynamic-irm", "IRM (dynamic)", version=1)
class DynamicIRM(Penalised):
    """One scale of the logits must be optimal in every snapshot."""

    settings: IRMSettings

    def penalty(self, logits: Tensor, y: Tensor, snapshots: Environments) -> Tensor:
        """IRM's penalty, with a snapshot as an environment."""
        return irm_penalty(scale_derivative(self.task, logits, y), snapshots)


@register("dynamic-vrex", "V-REx (dynamic)", version=1)
class DynamicVREx(Penalised):
    """The snapshots' mean risk plus λ times their variance."""

    settings: VRExSettings

    def penalty(self, logits: Tensor, y: Tensor, snapshots: Environments) -> Tensor:
        """The variance of the snapshots' risks."""
        return snapshots.variance(snapshots.means(self.task.losses(logits, y)))


@register("dynamic-groupdro", "GroupDRO (dynamic)", version=1)
class DynamicGroupDRO(LinkMethod):
    """A weighted risk whose weights drift towards the worst snapshot."""

    settings: GroupDROSettings
    log_q: Tensor

    def __init__(self, settings: GroupDROSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.register_buffer("log_q", torch.zeros(MOST_SNAPSHOTS))

    def loss(self, states: States, pairs: Pairs, progress: Progress) -> Losses:
        count = len(states.invariant)
        risks = Environments(pairs.time, count).means(self.task.losses(pairs.logits(states.invariant), pairs.y))
        self.log_q[:count] = log_q = reweight(self.log_q[:count], risks, self.settings.eta)
        return {"worst_risk": log_q.exp() @ risks}
