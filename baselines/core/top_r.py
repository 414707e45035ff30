"""The top-r architecture that CIGA, DIR, GIL and GALA share."""

from dataclasses import dataclass, replace
from typing import Literal

from pydantic import NonNegativeInt
from torch import Tensor, nn

from ...datasets import Problem
from ..nn import MLP, EdgeScorer, Encoder, Graphs, batch_norms, momentum, subgraph, top_r
from .method import Output, SubgraphMethod
from .settings import Settings, Share


@dataclass(frozen=True)
class TopRSettings(Settings):
    """The settings of a top-r model. A data set brings its own values.

    Args:
        ratio: r, the share of each graph's edges that is kept.
        classifier_input: whether the classifier reads the node features or the featurizer's embeddings.
        classifier_width: the classifier's width, or 0 for the featurizer's.
    """

    ratio: Share = 0.8
    classifier_input: Literal["features", "embeddings"] = "features"
    classifier_width: NonNegativeInt = 0  # 0 is the featurizer's width


class TopR(SubgraphMethod):
    """A featurizer scores edges; each graph's best share r form G_c, weighted σ(s), which a second GNN classifies."""

    settings: TopRSettings

    def __init__(self, settings: TopRSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        inputs = settings.width if settings.classifier_input == "embeddings" else problem.node_features
        self.featurizer = Encoder(self.backbone)
        self.scorer = self.new_scorer()
        self.classifier = Encoder(
            replace(self.backbone, inputs=inputs, width=settings.classifier_width or settings.width)
        )
        self.head = self.new_head()

    def new_scorer(self) -> nn.Module:
        """The module that scores edges: (graphs, [nodes, width]) -> [edges]."""
        return EdgeScorer(self.settings.width)

    def new_head(self) -> nn.Module:
        """The module that classifies a subgraph's vector: [graphs, width] -> [graphs, outputs]."""
        return MLP(self.classifier.width, 2 * self.classifier.width, self.task.outputs)

    def embed(self, batch: Graphs) -> Tensor:
        return self.featurizer(batch)

    def score_edges(self, batch: Graphs, nodes: Tensor) -> Tensor:
        return self.scorer(batch, nodes)

    def classify(self, batch: Graphs, nodes: Tensor, scores: Tensor) -> Output:
        chosen = top_r(batch, scores, self.settings.ratio)
        embedding = self._encode(batch, nodes, chosen, scores)
        return Output(self.head(embedding), embedding, scores, {"nodes": nodes, "chosen": chosen})

    def encode_rest(self, batch: Graphs, out: Output) -> Tensor:
        """The classifier's vector of G_s, the other edges, weighted σ(−s): [graphs, width].

        Inference sees only G_c, so G_s is kept out of the running BatchNorm statistics.
        """
        assert out.edge_scores is not None
        with momentum(batch_norms(self.classifier), 0.0):
            return self._encode(batch, out.extra["nodes"], ~out.extra["chosen"], -out.edge_scores)

    def _encode(self, batch: Graphs, nodes: Tensor, chosen: Tensor, scores: Tensor) -> Tensor:
        part = subgraph(batch, chosen, nodes if self.settings.classifier_input == "embeddings" else batch.x)
        return self.classifier.pooled(part, scores.index_select(0, part.edges).sigmoid())
