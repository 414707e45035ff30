"""A method: spectral decoupling (Pezeshki et al. 2021).

sugarbench --table 1 --profile quick --plugin examples/method.py --methods erm decoupled decoupled+ens
"""

from dataclasses import dataclass

from pydantic import NonNegativeFloat

from sugarbench.baselines import Settings, register, setting
from sugarbench.baselines.erm import ERM


@dataclass(frozen=True)
class DecoupledSettings(Settings):
    weight: NonNegativeFloat = setting(0.1, grid=(0.01, 0.1, 1))


@register("decoupled", "Decoupled")
class Decoupled(ERM):
    """ERM with a penalty on large logits."""

    settings: DecoupledSettings

    def loss(self, out, batch, progress):
        penalty = self.settings.weight * out.logits.square().mean()
        return {"risk": self.task.loss(out.logits, batch.y), "penalty": penalty}
