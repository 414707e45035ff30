"""Creager et al. 2021, Environment Inference for Invariant Learning.

Paper: https://arxiv.org/abs/2010.07249
"""

from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor

from ..datasets import GraphSet, InputError
from .core.method import Fit
from .core.registry import register
from .erm import ERM
from .irm import IRM, IRMSettings, scale_derivative


@dataclass(frozen=True)
class EIILSettings(IRMSettings):
    """EIIL's settings, beside IRM's.

    Args:
        reference_epochs: how long the reference model trains, in a run of 40 epochs.
        inference_steps: the steps of Adam that search for the two environments.
    """

    reference_epochs: PositiveInt = 20
    inference_steps: PositiveInt = 10_000

    def __post_init__(self) -> None:
        if self.environments:
            raise InputError("EIIL infers its environments, so environments=true cannot apply. Set irm.environments.")


def infer_environments(delta: Tensor, steps: int) -> Tensor:
    """1[q > ½] for the q = σ(u) that maximises ½·[(Σq·δ/N)² + (Σ(1 − q)·δ/N)²]: [graphs] -> [graphs]."""
    u, shares = torch.randn_like(delta), delta / len(delta)
    total = shares.sum()
    optimizer = torch.optim.Adam([u], lr=1e-3, maximize=True, fused=True)
    for _ in range(steps):
        q = u.sigmoid()
        u.grad = (2 * (q @ shares) - total) * shares * q * (1 - q)
        optimizer.step()
    return (u > 0).long()


@register("eiil", "EIIL", version=1)
class EIIL(IRM):
    """IRM on the two environments that most violate invariance for a reference model."""

    settings: EIILSettings

    @classmethod
    def reads_environments(cls) -> bool:
        return False  # it infers its own

    def prepare(self, train: GraphSet, fit: Fit) -> GraphSet:
        reference = ERM(self.settings, self.problem)
        fit(reference, self.settings.scaled(self.settings.reference_epochs))
        delta = scale_derivative(self.task, reference.apply_to(train).logits, train.y)
        return train.with_fields(env=infer_environments(delta, self.settings.inference_steps))
