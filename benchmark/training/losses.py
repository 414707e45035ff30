"""The record of a training's loss terms."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from ...baselines.core.method import Losses


class LossLog:
    """Each named term's mean over an epoch's steps and members. It is None in an epoch without that term."""

    def __init__(self, members: int = 1) -> None:
        self.members = members
        self.means: dict[str, list[float | None]] = {}
        self._terms: dict[str, list[Tensor]] = defaultdict(list)
        self._steps = 0

    def add(self, *each: Losses) -> None:
        """One step's terms, in which a tensor may hold several members'. They stay on their device for now."""
        self._steps += 1
        for losses in each:
            for name, term in losses.items():
                self._terms[name].append(term.detach() if isinstance(term, Tensor) else torch.tensor(term))

    def end_epoch(self, epoch: int) -> list[float]:
        """Returns the epoch's means."""
        count = self._steps * self.members
        means = {name: sum(_values(terms)) / count for name, terms in self._terms.items()}
        for name in {**self.means, **means}:
            mean = float(f"{means[name]:.4g}") if name in means else None
            self.means.setdefault(name, [None] * epoch).append(mean)
        self._terms, self._steps = defaultdict(list), 0
        return list(means.values())

    def state_dict(self) -> dict[str, Any]:
        """For a checkpoint, at the end of an epoch."""
        return self.means

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """From a checkpoint."""
        self.means = state


def _values(terms: list[Tensor]) -> list[float]:
    """Those of one shape and device are fetched together."""
    alike = defaultdict(list)
    for term in terms:
        alike[term.shape, term.device].append(term)
    return [value for part in alike.values() for value in torch.stack(part).flatten().tolist()]
