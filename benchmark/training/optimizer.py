"""Adam for a team, with each member's own learning rate and weight decay."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.optim import Adam

from ...baselines import Method, Progress
from ...baselines.pools.teams import Team
from ...datasets import InputError

Rates = Sequence[tuple[float, float]]


def make_optimizer(team: Team, rates: Rates) -> Adam:
    """Adam for a team, given each member's learning rate and weight decay."""
    if len(team.models) < len(rates) and len(set(rates)) > 1:
        return MemberwiseAdam(team.models[0], rates)
    groups = [group for model, rate in zip(team.models, rates, strict=False) for group in _groups(model, *rate)]
    return Adam(groups, fused=True)


def _groups(model: Method, lr: float, weight_decay: float) -> list[dict[str, Any]]:
    """One for each part with a rate of its own, and one for the rest. A member's `factor` scales those rates too."""
    special, parts = model.own_rates(Progress(0, 1, 0, 1)), defaultdict(list)
    for name, parameter in model.named_parameters():
        part = name.partition(".")[0]
        parts[part if part in special else ""].append(parameter)
    if unknown := special.keys() - parts.keys():
        raise InputError(f"own_rates() names {min(unknown)!r}, which has no parameters. Name an attribute that has.")
    shared = {"lr": lr, "weight_decay": weight_decay, "factor": lr / model.settings.lr}
    return [{"params": parameters, "part": part, **shared} for part, parameters in (parts or {"": []}).items()]


def set_own_rates(optimizer: Adam, rates: Mapping[str, float]) -> None:
    """Apply the learning rates that a method's `own_rates` gives for this step."""
    for group in optimizer.param_groups:
        if group.get("part") in rates:
            group["lr"] = group["factor"] * rates[group["part"]]


class MemberwiseAdam(Adam):
    """For a stacked model. Adam's step is proportional to its rate, so each member takes its share of the largest."""

    def __init__(self, model: nn.Module, rates: Rates) -> None:
        self.stacked = list(model.parameters())
        top = max(lr for lr, _ in rates)
        super().__init__(self.stacked, lr=top, fused=True)
        shares, decays = self.stacked[0].new_tensor([(lr / top, decay) for lr, decay in rates]).unbind(1)
        shapes = [(-1,) + (1,) * (parameter.dim() - 1) for parameter in self.stacked]
        self.unspent = [(1 - shares).view(shape) for shape in shapes]
        self.decays = [decays.reshape(shape) for shape in shapes]

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        before = [parameter.clone() for parameter in self.stacked]
        for parameter, decay in zip(self.stacked, self.decays, strict=True):
            if parameter.grad is not None:
                parameter.grad.addcmul_(parameter, decay)
        super().step()
        for parameter, old, unspent in zip(self.stacked, before, self.unspent, strict=True):
            parameter.lerp_(old, unspent)
