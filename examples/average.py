"""A method with a hook: stochastic weight averaging (Izmailov et al. 2018).

sugarbench --table 1 --profile quick --plugin examples/average.py --methods erm averaged
"""

from torch.optim.swa_utils import AveragedModel

from sugarbench.baselines import Method, register
from sugarbench.baselines.erm import ERM


@register("averaged", "Averaged ERM")
class Averaged(Method):
    """ERM, which predicts with the mean of its weights over the second half of training."""

    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.model = ERM(settings, problem)
        self.average = AveragedModel(self.model, use_buffers=True).requires_grad_(False)

    def forward(self, batch):
        return self.model(batch) if self.training else self.average(batch)

    def after_step(self, progress):
        if progress.fraction >= 0.5:
            self.average.update_parameters(self.model)
