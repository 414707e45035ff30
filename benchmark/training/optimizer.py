"""Adam for a team, with each member's own learning rate and weight decay."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ...baselines import Method, Progress
from ...datasets import InputError

Rates = Sequence[tuple[float, float]]
DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}


class Adam:
    """The kernel of `torch.optim.Adam(fused=True)`, without the Python around it, which takes four times as long.

    It has a group for each rate and weight decay, and for each part of a method that has a rate of its own.
    """

    def __init__(self, members: Sequence[Method], rates: Rates) -> None:
        alike: dict[tuple[str, float, float], list[nn.Parameter]] = defaultdict(list)
        for model, (lr, weight_decay) in zip(members, rates, strict=True):
            for part, parameters in _parts(model).items():
                alike[part, lr, weight_decay] += parameters
        self.groups = [Group(parameters, *key) for key, parameters in alike.items()]
        self.default_lr = members[0].settings.lr

    def step(self, own_rates: Mapping[str, float]) -> None:
        """Move the parameters that have a gradient, and clear it. A member's rate scales the `own_rates` too."""
        for group in self.groups:
            group.step(group.lr / self.default_lr * own_rates[group.part] if group.part in own_rates else group.lr)

    def reset(self) -> None:
        """Forget the moments and the number of steps."""
        for tensor in self.state_dict():
            tensor.zero_()

    def state_dict(self) -> list[Tensor]:
        """For a checkpoint."""
        return [tensor for group in self.groups for tensor in (group.steps, *group.means, *group.squares)]

    def load_state_dict(self, state: list[Tensor]) -> None:
        """From a checkpoint."""
        for tensor, saved in zip(self.state_dict(), state, strict=True):
            tensor.copy_(saved)


class Group:
    """Parameters with one rate and weight decay, and their moments."""

    def __init__(self, parameters: list[nn.Parameter], part: str, lr: float, weight_decay: float) -> None:
        self.parameters, self.part, self.lr, self.weight_decay = parameters, part, lr, weight_decay
        self.means, self.squares = ([torch.zeros_like(each) for each in parameters] for _ in range(2))
        self.steps = torch.zeros(len(parameters), device=parameters[0].device)
        self._each_ones_steps = self.steps.unbind()

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """One step of Adam."""
        moving = [
            (parameter, parameter.grad, *state)
            for parameter, *state in zip(self.parameters, self.means, self.squares, self._each_ones_steps, strict=True)
            if parameter.grad is not None
        ]
        if not moving:
            return
        parameters, gradients, means, squares, steps = map(list, zip(*moving, strict=True))
        if len(moving) == len(self.parameters):
            self.steps += 1
        else:
            torch._foreach_add_(steps, 1)
        torch._fused_adam_(
            parameters, gradients, means, squares, [], steps, lr=lr, weight_decay=self.weight_decay, **DEFAULTS
        )
        for parameter in parameters:
            parameter.grad = None


def _parts(model: Method) -> dict[str, list[nn.Parameter]]:
    """The parameters of each part that `own_rates` names and, under "", the rest."""
    special, parts = model.own_rates(Progress(0, 1, 0, 1)), defaultdict(list)
    for name, parameter in model.named_parameters():
        part = name.partition(".")[0]
        parts[part if part in special else ""].append(parameter)
    if unknown := special.keys() - parts.keys():
        raise InputError(f"own_rates() names {min(unknown)!r}, which has no parameters. Name an attribute that has.")
    return parts
