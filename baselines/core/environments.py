"""Training environments, for the objectives that compare them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .settings import Settings


@dataclass(frozen=True)
class EnvironmentSettings(Settings):
    """`batch.env` is a fixed coin flip per graph or, with `environments`, the true environment (an oracle run)."""

    environments: bool = False


class Environments:
    """The environments of one batch. Those with fewer than `least` graphs in it are skipped."""

    def __init__(self, env: Tensor, count: int, least: int = 2) -> None:
        self.env = env
        membership = (env == torch.arange(count, device=env.device).unsqueeze(1)).float()
        self.sizes = membership.sum(1)
        present = self.sizes >= least
        self.shares = membership * (present / self.sizes.clamp(min=1)).unsqueeze(1)
        self.weights = present / present.sum().clamp(min=1)

    def means(self, values: Tensor) -> Tensor:
        """The mean within each environment, and 0 for a skipped one: [graphs, …] -> [environments, …]."""
        return self.shares @ values

    def average(self, values: Tensor) -> Tensor:
        """The mean over the environments not skipped: [environments, …] -> […]."""
        return self.weights @ values

    def variance(self, values: Tensor) -> Tensor:
        """The population variance over the environments not skipped: [environments, …] -> […]."""
        return self.average((values - self.average(values)).square())
