"""Five of PyG's convolutions as values of the setting `layer`. Their models are not stacked."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from .encoder import Neighbourhood

# PNA divides log(degree + 1) by its mean. The linear layer after it absorbs that constant, so one serves all data.
DEGREE_COUNTS = (0, 0, 1)


class GATLayer(nn.Module):
    """Veličković et al. 2018, with one head. It reads edge features, and no edge weights."""

    def __init__(self, width: int, edge_features: int) -> None:
        from torch_geometric.nn import GATConv

        super().__init__()
        self.conv = GATConv(width, width, edge_dim=edge_features or None)

    def forward(self, h: Tensor, around: Neighbourhood) -> Tensor:
        return self.conv(h, around.edge_index, around.edge_attr)


class SAGELayer(nn.Module):
    """Hamilton et al. 2017, with the neighbours' mean. It reads neither edge features nor edge weights."""

    def __init__(self, width: int, edge_features: int) -> None:
        from torch_geometric.nn import SAGEConv

        super().__init__()
        self.conv = SAGEConv(width, width)

    def forward(self, h: Tensor, around: Neighbourhood) -> Tensor:
        return self.conv(h, around.edge_index)


class GraphConvLayer(nn.Module):
    """Morris et al. 2019: W₁·h_v + W₂·Σ_u w_uv·h_u. It reads no edge features."""

    def __init__(self, width: int, edge_features: int) -> None:
        from torch_geometric.nn import GraphConv

        super().__init__()
        self.conv = GraphConv(width, width)

    def forward(self, h: Tensor, around: Neighbourhood) -> Tensor:
        return self.conv(h, around.edge_index, around.edge_weight)


class LEConvLayer(nn.Module):
    """Ranjan et al. 2020: W₁·h_v + Σ_u w_uv·(W₂·h_u − W₃·h_v). It reads no edge features."""

    def __init__(self, width: int, edge_features: int) -> None:
        from torch_geometric.nn import LEConv

        super().__init__()
        self.conv = LEConv(width, width)

    def forward(self, h: Tensor, around: Neighbourhood) -> Tensor:
        return self.conv(h, around.edge_index, around.edge_weight)


class PNALayer(nn.Module):
    """Corso et al. 2020: four aggregators, each under three scalings. It reads edge features, and no edge weights."""

    def __init__(self, width: int, edge_features: int) -> None:
        from torch_geometric.nn import PNAConv

        super().__init__()
        self.conv = PNAConv(
            width,
            width,
            aggregators=["mean", "min", "max", "std"],
            scalers=["identity", "amplification", "attenuation"],
            deg=torch.tensor(DEGREE_COUNTS),
            edge_dim=edge_features or None,
        )

    def forward(self, h: Tensor, around: Neighbourhood) -> Tensor:
        return self.conv(h, around.edge_index, around.edge_attr)


PYG_LAYERS = {"gat": GATLayer, "sage": SAGELayer, "graphconv": GraphConvLayer, "leconv": LEConvLayer, "pna": PNALayer}
