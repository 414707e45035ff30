"""What a method is: a network, and a loss on its output. sugarbench does everything else."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from ...datasets import GraphSet, InputError, Problem, Task
from ...datasets.core.procedure import ProcedureName
from ..nn import Backbone
from .settings import Settings

if TYPE_CHECKING:
    from torch_geometric.data import Batch

Losses = dict[str, Tensor]
Fit = Callable[["Method", int], None]  # trains a helper model on the training set for so many epochs


def named_terms(losses: Losses) -> Losses:
    """What a method's `loss` returned, once it is known to be a dict."""
    if not isinstance(losses, dict):
        raise InputError(f"loss() returned a {type(losses).__name__}. Return a dict of terms, such as {{'risk': …}}.")
    return losses


def total_loss(losses: Losses) -> Tensor:
    """The sum of a method's named loss terms."""
    first, *rest = named_terms(losses).values()
    return sum(rest, first)


@dataclass
class Output:
    """What `forward` returns for a batch. Only `logits` and `embedding` are required."""

    logits: Tensor  # [graphs, outputs]
    embedding: Tensor  # [graphs, width]
    edge_scores: Tensor | None = None  # [edges], before any sigmoid
    extra: dict[str, Tensor] = field(default_factory=dict)  # whatever else the loss needs


@dataclass(frozen=True)
class Progress:
    """Where training stands. Epochs and steps count from 0 over the whole run."""

    epoch: int
    epochs: int
    step: int
    steps: int

    @property
    def fraction(self) -> float:
        """The share of all steps that is done, from 0 to just below 1."""
        return self.step / self.steps


class Trainable(nn.Module):
    """What the registry and the training loop know of every method, of graphs or of links."""

    procedures: ClassVar[tuple[ProcedureName, ...]] = ("splits",)  # those of data sets that it can follow
    inputs: ClassVar[tuple[str, ...]] = ()  # fields that it reads beyond a graph's structure and features
    needs_classes: ClassVar[bool] = False  # True if it cannot learn numbers, or several labels

    @classmethod
    def is_oracle(cls, settings: Any) -> bool:
        """Whether `batch.env` holds the true environments. Otherwise it is a fixed coin flip per graph."""
        return getattr(settings, "environments", False)

    @classmethod
    def reads_environments(cls) -> bool:
        """Whether it uses the `batch.env` that it is given, so that a caption must say what that holds."""
        functions = [member for owner in cls.__mro__ for member in vars(owner).values() if inspect.isfunction(member)]
        return any("env" in inspect.unwrap(function).__code__.co_names for function in functions)

    @classmethod
    def departure(cls, task: Task) -> str | None:
        """For the caption: how it departs from its paper to take this task."""
        return None

    def is_selectable(self, epoch: int) -> bool:
        """Whether validation may keep the weights after this epoch, counted from 0. If none may, the last are kept.

        By default any may, but for those before a PyTorch `AveragedModel` among its parts has begun to average.
        """
        return all(part.n_averaged > 0 for part in self.modules() if isinstance(part, AveragedModel))

    def after_step(self, progress: Progress) -> None:
        """Called without gradients after each step of the optimiser, as for an average of weights."""

    def resets_optimizer(self, progress: Progress) -> bool:
        """Whether Adam forgets its moments before this step."""
        return False


class Method(Trainable):
    """The base of every method for graphs: ordinary PyTorch for one model.

    A subclass defines `forward`, and perhaps `loss` and the hooks. Its annotation `settings: MySettings` names its own
    settings class. State belongs in buffers, so that it survives a resume.

    Args:
        settings: the checked values of the method's settings class.
        problem: the numbers of features and environments, and the task.

    Attributes:
        task: gives `loss(logits, y)`, and `outputs`, the number of logits per graph.
        backbone: the shape of the data set's GNN, for `Encoder(self.backbone)`.
    """

    settings: Settings
    max_gradient_norm: ClassVar[float | None] = None  # a longer gradient is shortened to this

    def __init__(self, settings: Settings, problem: Problem) -> None:
        super().__init__()
        self.settings, self.problem, self.task = settings, problem, problem.task
        self.backbone = Backbone(
            problem.node_features,
            problem.edge_features,
            settings.layer,
            settings.depth,
            settings.width,
            settings.dropout,
            settings.pooling,
            settings.virtual_node,
            settings.backbone_norm,
        )

    def forward(self, batch: Batch) -> Output:
        """Outside training, `batch` has no labels."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward(batch) that returns an Output.")

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        """Named terms, whose sum is minimised."""
        return {"risk": self.task.loss(out.logits, batch.y)}

    def prepare(self, train: GraphSet, fit: Fit) -> GraphSet:
        """Called once before training. Returns the graphs to train on."""
        return train

    def frozen(self, epoch: int) -> Iterable[nn.Parameter]:
        """The parameters that do not move in this epoch."""
        return ()

    def after_epoch(self, epoch: int, batches: Callable[[], Iterable[Batch]]) -> None:
        """Called without gradients before the epoch is validated. `batches()` is a pass over the training graphs."""

    def own_rates(self, progress: Progress) -> dict[str, float]:
        """The learning rates at this step of the parts that do not use `lr`, by the names of their attributes."""
        return {}

    def traits(self, batch: Batch) -> dict[str, Tensor]:
        """Named numbers, [graphs] each. On a motif set, the record gets their mean for each shape of base."""
        return {}

    @torch.no_grad()
    def apply_to(self, graphs: GraphSet) -> Output:
        """The logits and embeddings of all `graphs`, in evaluation mode."""
        outputs = [self.eval()(batch) for batch in graphs.batches(self.settings.batch_size)]
        return Output(torch.cat([out.logits for out in outputs]), torch.cat([out.embedding for out in outputs]))


class SubgraphMethod(Method):
    """A method that scores edges, and can classify from scores that are not its own."""

    def embed(self, batch: Batch) -> Tensor:
        """Node embeddings: [nodes, width]."""
        raise NotImplementedError

    def score_edges(self, batch: Batch, nodes: Tensor) -> Tensor:
        """Raw scores, whose sigmoid is the edge's weight: [edges]."""
        raise NotImplementedError

    def classify(self, batch: Batch, nodes: Tensor, scores: Tensor) -> Output:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Output:
        nodes = self.embed(batch)
        return self.classify(batch, nodes, self.score_edges(batch, nodes))
