"""What a pool is: how its members come to differ, and the loss that joins them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor
from torch_geometric.data import Batch

from ...datasets import GraphSet, Problem
from ..core.method import Losses, Method
from ..core.settings import Settings, setting


@dataclass(frozen=True)
class PoolSettings:
    """What every pool has.

    Args:
        members: how many models it trains.
        shared_epochs: how many of the epochs train one model, which the members then start from. This is our addition.
    """

    beyond_budget: ClassVar[tuple[str, ...]] = ()  # the settings that a profile leaves alone

    members: PositiveInt = 10
    shared_epochs: NonNegativeInt = setting(0, unkeyed_at=0)


@dataclass(frozen=True)
class JointStep:
    """One batch that all members saw."""

    batch: Batch  # the whole graphs
    scores: Tensor  # [members, edges] raw edge scores, 0 where a member's copy lacks the edge
    kept: Tensor  # [members, edges] which edges each member's copy has


class Pool:
    """Members start as copies of one model, and the sum of their losses and the pool's own is minimised.

    Required: `member`. Every hook is optional, and may draw from PyTorch's generator, which is already seeded.
    """

    settings: PoolSettings
    member: ClassVar[type[Method]]
    readout: ClassVar[str] = "ens"  # what the pool's bare name stands for

    def __init__(self, settings: PoolSettings, member_settings: Settings, problem: Problem) -> None:
        self.settings, self.member_settings, self.problem = settings, member_settings, problem

    @property
    def shares_batches(self) -> bool:
        """Whether all members see the same batches. Otherwise each has its own order, and `loss` is not called."""
        return True

    def initialise(self, members: Sequence[Method]) -> None:
        """May change the identical members before training."""

    def rates(self) -> list[tuple[float, float]]:
        """Each member's learning rate and weight decay."""
        return [(self.member_settings.lr, self.member_settings.weight_decay)] * self.settings.members

    def sample_edges(self, train: GraphSet) -> Tensor | None:
        """Which training edges each member has, boolean [members, edges], or None for all."""
        return None

    def loss(self, step: JointStep) -> Losses:
        """Named terms on the members' edge scores."""
        return {}
