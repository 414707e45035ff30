"""Zhang et al. 2022, Dynamic Graph Neural Networks Under Spatio-Temporal Distribution Shift.

Paper: https://openreview.net/forum?id=1tIUqrUuJxx
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from ...datasets import InputError, Problem
from ..core.method import Losses, Progress
from ..core.registry import register
from ..core.settings import setting
from .method import LinkMethod, LinkSettings, Pairs, States

GUARD = 1e-6
BLOCK = 256  # pairs at a time, so that their products with all samples stay in the cache


@dataclass(frozen=True)
class DIDASettings(LinkSettings):
    """DIDA's settings.

    Args:
        penalty: the weight of the loss under interventions.
        samples: how many pairs' variant states serve as interventions.
    """

    presets: ClassVar = {"leaking": {**LinkSettings.presets["leaking"], "penalty": 0.1}}

    penalty: NonNegativeFloat = setting(0.01, grid=(0.001, 0.01, 0.1))
    samples: Annotated[int, Field(ge=2)] = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.disentangle:
            raise InputError("DIDA needs variant states, so disentangle=false cannot apply. Set it for dynamic-erm.")


def intervened_risks(logits: Tensor, linked: Tensor, s: Tensor) -> Tensor:
    """ℓ_j = BCE(s_j·σ(logits), y) over all pairs: [pairs], boolean [pairs], [samples] -> [samples]."""
    s = s.clamp(GUARD, 1 - GUARD)
    total = F.logsigmoid(logits[linked]).sum() + linked.sum() * s.log()
    for block in logits[~linked].sigmoid().split(BLOCK):
        total = total + (1 - torch.outer(s, block)).log().sum(1)
    return -total / len(logits)


def intervention(risks: Tensor) -> Tensor:
    """mean ℓ + S²·Var ℓ, with the unbiased variance: [samples] -> []."""
    return risks.mean() + len(risks) ** 2 * risks.var()


@register("dida", "DIDA", version=1)
class DIDA(LinkMethod):
    """The risk on invariant patterns should be low and steady whichever variant pattern is put with them."""

    settings: DIDASettings
    intervenes = True

    def __init__(self, settings: DIDASettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        width = settings.width
        self.variant_head = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))

    def loss(self, states: States, pairs: Pairs, progress: Progress) -> Losses:
        assert states.variant is not None
        logits, variant = pairs.logits(states.invariant), self.variant_head(torch.cat(pairs.states(states.variant), 1))
        losses = {"risk": self.task.loss(logits, pairs.y)}
        s = variant.detach()[torch.randint(len(variant), (self.settings.samples,), device=variant.device), 0].sigmoid()
        if self.settings.form == "released":  # its head is never trained, and has a second sigmoid
            s = s.sigmoid()
        else:
            losses["variant_risk"] = self.task.loss(variant, pairs.y)
        risks = intervened_risks(logits.squeeze(1), pairs.y.squeeze(1) == 1, s)
        return losses | {"intervention": self.settings.penalty * intervention(risks)}
