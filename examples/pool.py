"""A pool: SuGAr with another diversity term.

sugarbench --table 1 --profile quick --plugin examples/pool.py --methods sugar-ens decorrelated decorrelated+wa
"""

import torch.nn.functional as F

from sugarbench.baselines import register
from sugarbench.baselines.pools.sugar import SuGAr


@register("decorrelated", "SuGAr (decorrelated)")
class Decorrelated(SuGAr):
    """SuGAr, penalising the squared correlation of two members' edge scores."""

    def diversity(self, step):
        means = step.scores.sum(1, keepdim=True) / step.kept.sum(1, keepdim=True)
        unit = F.normalize((step.scores - means) * step.kept, dim=1)
        return (unit @ unit.T).triu(1).square().sum()
