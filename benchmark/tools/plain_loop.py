"""The yardstick: ERM and CIGA as a competent user would write them in PyG. It shares no layer with ours."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.pool.select.topk import topk
from torch_geometric.typing import OptTensor
from torch_geometric.utils import degree, scatter

from ...baselines.ciga import contrast, others, same
from ...datasets import Dataset, Problem


class GCNConv(MessagePassing):
    """Our GCN layer, as it is usually written with PyG."""

    def __init__(self, width: int, edge_features: int) -> None:
        super().__init__(aggr="add")
        self.root = nn.Parameter(torch.randn(width))
        self.linear = nn.Linear(width, width)
        self.bond = nn.Linear(edge_features, width) if edge_features else None

    def forward(self, h: Tensor, edge_index: Tensor, edge_attr: Tensor | None, weight: Tensor | None) -> Tensor:
        x = self.linear(h)
        degrees = degree(edge_index[0], len(x), x.dtype) + 1
        scale = degrees.rsqrt()
        norm = scale[edge_index[0]] * scale[edge_index[1]]
        e = self.bond(edge_attr) if self.bond else None
        received = self.propagate(edge_index, x=x, e=e, w=norm if weight is None else norm * weight)
        return received + (x + self.root).relu() / degrees.unsqueeze(1)

    def message(self, x_j: Tensor, e: OptTensor, w: Tensor) -> Tensor:
        """One edge's message."""
        return w.unsqueeze(1) * (x_j if e is None else x_j + e).relu()


class GINConv(MessagePassing):
    """Our GIN layer, as it is usually written with PyG."""

    def __init__(self, width: int, edge_features: int) -> None:
        super().__init__(aggr="add")
        self.eps = nn.Parameter(torch.zeros(1))
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.BatchNorm1d(2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.bond = nn.Linear(edge_features, width) if edge_features else None

    def forward(self, h: Tensor, edge_index: Tensor, edge_attr: Tensor | None, weight: Tensor | None) -> Tensor:
        e = self.bond(edge_attr) if self.bond else None
        return self.mlp((1 + self.eps) * h + self.propagate(edge_index, x=h, e=e, w=weight))

    def message(self, x_j: Tensor, e: OptTensor, w: OptTensor) -> Tensor:
        """One edge's message."""
        message = (x_j if e is None else x_j + e).relu()
        return message if w is None else w.unsqueeze(1) * message


class GNN(nn.Module):
    """Our encoder, from those layers."""

    def __init__(self, inputs: int, edge_features: int, settings: Any) -> None:
        super().__init__()
        conv = GCNConv if settings.layer == "gcn" else GINConv
        self.input = nn.Linear(inputs, settings.width)
        self.convs = nn.ModuleList(conv(settings.width, edge_features) for _ in range(settings.depth))
        self.norms = nn.ModuleList(nn.BatchNorm1d(settings.width) for _ in range(settings.depth))
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None, weight: Tensor | None = None) -> Tensor:
        h = self.input(x)
        for layer, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True), 1):
            h = norm(conv(h, edge_index, edge_attr, weight))
            h = self.dropout(h.relu() if layer < len(self.convs) else h)
        return h


class PlainERM(nn.Module):
    """ERM, as it is usually written."""

    def __init__(self, settings: Any, problem: Problem) -> None:
        super().__init__()
        self.settings = settings
        self.gnn = GNN(problem.node_features, problem.edge_features, settings)
        self.head = nn.Linear(settings.width, problem.task.outputs)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        h = self.gnn(batch.x, batch.edge_index, batch.edge_attr)
        pooled = scatter(h, batch.batch, 0, batch.num_graphs, self.settings.pooling)
        return self.head(pooled), pooled

    def loss(self, batch: Batch) -> Tensor:
        return F.cross_entropy(self(batch)[0], batch.y)


class PlainCIGA(nn.Module):
    """CIGA, as it is usually written."""

    def __init__(self, settings: Any, problem: Problem) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.embeds = settings.classifier_input == "embeddings"
        self.featurizer = GNN(problem.node_features, problem.edge_features, settings)
        self.scorer = nn.Sequential(nn.Linear(2 * width, 4 * width), nn.ReLU(), nn.Linear(4 * width, 1))
        self.classifier = GNN(width if self.embeds else problem.node_features, problem.edge_features, settings)
        self.head = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, problem.task.outputs))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        h = self.featurizer(batch.x, batch.edge_index, batch.edge_attr)
        source, target = batch.edge_index
        scores = self.scorer(torch.cat([h[source], h[target]], 1)).squeeze(1)
        kept = topk(scores.detach(), self.settings.ratio, batch.batch[source])
        nodes, edge_index = batch.edge_index[:, kept].unique(return_inverse=True)
        edge_attr = None if batch.edge_attr is None else batch.edge_attr[kept]
        h = self.classifier((h if self.embeds else batch.x)[nodes], edge_index, edge_attr, scores[kept].sigmoid())
        pooled = scatter(h, batch.batch[nodes], 0, batch.num_graphs, self.settings.pooling)
        return self.head(pooled), pooled

    def loss(self, batch: Batch) -> Tensor:
        logits, pooled = self(batch)
        return F.cross_entropy(logits, batch.y) + self.settings.alpha * contrast(pooled, same(batch.y), others(batch.y))


PLAIN: dict[str, Any] = {"erm": PlainERM, "ciga": PlainCIGA}


class PlainLoop:
    """One such model with PyG's loader and Adam: what our speed is measured against."""

    def __init__(self, method: str, settings: Any, data: Dataset, device: str, evaluation_batch: int) -> None:
        self.model, self.device, self.task = PLAIN[method](settings, data.problem).to(device), device, data.task
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=settings.lr)
        self.train = DataLoader(list(data.train.only("y")), settings.batch_size, shuffle=True)
        self.val, self.y = DataLoader(list(data.val.only()), evaluation_batch), data.val.y

    def epoch(self) -> float:
        """Train for one epoch."""
        self.model.train()
        for batch in self.train:
            self.optimizer.zero_grad()
            self.model.loss(batch.to(self.device)).backward()
            self.optimizer.step()
        self.model.eval()
        with torch.no_grad():
            logits = torch.cat([self.model(batch.to(self.device))[0] for batch in self.val])
        return self.task.score(self.task.predictions(logits).cpu(), self.y)
