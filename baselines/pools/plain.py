"""The pool that any method has: the members of an ensemble, or of DiWA (Ramé et al. 2022).

Paper: https://arxiv.org/abs/2205.09739
"""

import torch

from ..core.registry import register_row
from .pool import Pool

VERSION = 1
RATE_FACTORS = (0.6, 1.0, 3.0)
WEIGHT_DECAYS = (1e-6, 1e-5, 1e-4)


class PlainPool(Pool):
    """Members share their initialisation, and differ in data order, learning rate and weight decay."""

    @property
    def shares_batches(self) -> bool:
        return False

    def rates(self) -> list[tuple[float, float]]:
        return [(lr * _draw(RATE_FACTORS), weight_decay + _draw(WEIGHT_DECAYS)) for lr, weight_decay in super().rates()]


def _draw(values: tuple[float, ...]) -> float:
    return values[int(torch.randint(len(values), (), device="cpu"))]


register_row("diwa-erm", "erm+wa", "DiWA (ERM)")
register_row("diwa", "ciga+wa", "DiWA")
register_row("ens-erm", "erm+ens", "ENS (ERM)")
register_row("ens", "ciga+ens", "Ensemble")
