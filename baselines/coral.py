"""Sun and Saenko 2016, Deep CORAL: Correlation Alignment for Deep Domain Adaptation."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat
from torch import Tensor
from torch_geometric.data import Batch

from .core.environments import EnvironmentSettings
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import setting
from .erm import ERM


@dataclass(frozen=True)
class CORALSettings(EnvironmentSettings):
    """CORAL's settings.

    Args:
        penalty: the weight of the distance between the environments' covariances.
    """

    penalty: NonNegativeFloat = setting(1.0, grid=(0.001, 0.01, 0.1, 1))


def covariance_gap(h: Tensor, env: Tensor) -> Tensor:
    """The mean over pairs of environments of ‖C_e − C_e′‖²/(4d²): [graphs, d], [graphs] -> [].

    No covariance is formed, since there may be hundreds: with c the centred h, ⟨C_e, C_e′⟩ is the sum of
    (c_i·c_j)²/((n_e − 1)(n_e′ − 1)) over i in e and j in e′. An environment with one graph in the batch is skipped.
    """
    together = (env.unsqueeze(0) == env.unsqueeze(1)).to(h.dtype)
    sizes = together.sum(1, keepdim=True)
    centred = h - together @ h / sizes
    weights = 1 / (sizes - 1).clamp(min=1)
    products = (centred @ centred.T).square() * weights * weights.T
    count = ((sizes > 1) / sizes).sum().round()
    over_pairs = count * (products * together).sum() - products.sum()
    return over_pairs / (count * (count - 1) / 2).clamp(min=1) / (4 * h.size(1) ** 2)


@register("coral", "CORAL", version=1)
class CORAL(ERM):
    """The graphs' vectors should have the same covariance in every environment."""

    settings: CORALSettings

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        return {
            "risk": self.task.loss(out.logits, batch.y),
            "alignment": self.settings.penalty * covariance_gap(out.embedding, batch.env),
        }
