"""Adam for a team, with each member's own learning rate and weight decay."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.optim import Adam

from ..baselines.pools.teams import Team

Rates = Sequence[tuple[float, float]]


def make_optimizer(team: Team, rates: Rates) -> Adam:
    if len(team.models) < len(rates) and len(set(rates)) > 1:
        return MemberwiseAdam(team.models[0], rates)
    groups = [
        {"params": model.parameters(), "lr": lr, "weight_decay": weight_decay}
        for model, (lr, weight_decay) in zip(team.models, rates, strict=False)
    ]
    return Adam(groups, fused=True)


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
