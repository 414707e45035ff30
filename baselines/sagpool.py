"""Lee et al. 2019, Self-Attention Graph Pooling.

Paper: https://arxiv.org/abs/1904.08082
"""

from torch import nn

from .core.registry import register
from .topkpool import TopKPool


@register("sagpool", "SAGPool", version=1)
class SAGPool(TopKPool):
    """TopKPool, with each node scored by a graph convolution."""

    def new_coarsening(self) -> nn.Module:
        from torch_geometric.nn import SAGPooling

        return SAGPooling(self.settings.width, self.settings.kept_nodes)
