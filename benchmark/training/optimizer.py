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
        alike: dict[tuple[str, float, float, torch.dtype], list[nn.Parameter]] = defaultdict(list)
        seen = set()  # members may share a part
        for model, (lr, weight_decay) in zip(members, rates, strict=True):
            for part, parameters in _parts(model).items():
                for parameter in (each for each in parameters if id(each) not in seen):
                    alike[part, lr, weight_decay, parameter.dtype].append(parameter)
                    seen.add(id(parameter))
        self.groups = [Group(parameters, *key[:3]) for key, parameters in alike.items()]
        self.default_lr = members[0].settings.lr

    def step(self, own_rates: Mapping[str, float], factor: float = 1.0) -> None:
        """Move the parameters that have a gradient, at `factor` times their rate. A member's scales the `own_rates`."""
        for group in self.groups:
            lr = group.lr / self.default_lr * own_rates[group.part] if group.part in own_rates else group.lr
            group.step(factor * lr)

    def zero_grad(self) -> None:
        """Drop the gradients."""
        for group in self.groups:
            for parameter in group.parameters:
                parameter.grad = None

    def reset(self) -> None:
        """Forget the moments and the number of steps."""
        for group in self.groups:
            group.steps.zero_()
            group.moments.clear()

    def state_dict(self) -> list[dict[str, Any]]:
        """For a checkpoint."""
        return [{"steps": group.steps, "moments": group.moments} for group in self.groups]

    def load_state_dict(self, state: list[dict[str, Any]]) -> None:
        """From a checkpoint."""
        for group, saved in zip(self.groups, state, strict=True):
            group.steps.copy_(saved["steps"])
            group.moments = {n: [each.to(group.steps.device) for each in pair] for n, pair in saved["moments"].items()}


class Group:
    """Parameters with one rate and weight decay."""

    def __init__(self, parameters: list[nn.Parameter], part: str, lr: float, weight_decay: float) -> None:
        self.parameters, self.part, self.lr, self.weight_decay = parameters, part, lr, weight_decay
        self.moments: dict[int, list[Tensor]] = {}  # made at a parameter's first step, when a lazy one has a shape
        self.steps = torch.zeros(len(parameters), device=parameters[0].device)
        self._each_ones_steps = self.steps.unbind()

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """One step of Adam."""
        moving = []
        for number, parameter in enumerate(self.parameters):
            if parameter.grad is not None:
                if number not in self.moments:
                    self.moments[number] = [torch.zeros_like(parameter), torch.zeros_like(parameter)]
                moving.append((parameter, parameter.grad, *self.moments[number], self._each_ones_steps[number]))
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


def _parts(model: Method) -> dict[str, list[nn.Parameter]]:
    """The parameters of each part that `own_rates` names and, under "", the rest."""
    special, parts = model.own_rates(Progress(0, 1, 0, 1)), defaultdict(list)
    for name, parameter in model.named_parameters():
        part = name.partition(".")[0]
        parts[part if part in special else ""].append(parameter)
    if unknown := special.keys() - parts.keys():
        raise InputError(f"own_rates() names {min(unknown)!r}, which has no parameters. Name an attribute that has.")
    return parts
