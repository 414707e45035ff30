"""An encoder: any PyG layer, for every method.

sugarbench --table 1 --profile quick --plugin examples/encoder.py --methods erm sugar-ens --set layer=graphconv
"""

from torch import nn
from torch_geometric.nn import GraphConv

from sugarbench.baselines import register_layer


@register_layer("graphconv")
class GraphConvLayer(nn.Module):
    """Subgraph methods learn through `around.edge_weight`, so a layer should use it. It may be None."""

    def __init__(self, width, edge_features):
        super().__init__()
        self.conv = GraphConv(width, width)

    def forward(self, h, around):
        return self.conv(h, around.edge_index, around.edge_weight)
