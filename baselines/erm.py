"""Empirical risk minimisation."""

from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Method, Output
from .core.registry import register
from .core.settings import Settings
from .nn import Encoder, Linear


@register("erm", "ERM", version=1)
class ERM(Method):
    """The data set's encoder and a linear head, trained on the task's loss."""

    def __init__(self, settings: Settings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.encoder = Encoder(self.backbone)
        self.head = Linear(settings.width, self.task.outputs)

    def forward(self, batch: Batch) -> Output:
        embedding = self.encoder.pooled(batch)
        return Output(self.head(embedding), embedding)
