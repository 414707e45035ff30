"""What every method and pool must do. The tests run these on ours, and `sugarbench check` on a user's."""

import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import torch
from torch import Tensor

from ...baselines import Method, Progress, SubgraphMethod
from ...baselines.core.method import total_loss
from ...baselines.nn import edge_graph, reference_kernels
from ...baselines.pools import Pool
from ...datasets import DataRequest, Dataset, load_dataset
from ..planning.job import RowSpec
from ..planning.overrides import make_job, parse
from ..training.data import TrainingData
from ..training.loop import start, step
from ..training.stacking.check import obstacle
from ..training.team import OneByOne, Step, losses_of

DATASET = "spmotif-0.9"
GRAPHS = 24
LATE = Progress(epoch=30, epochs=40, step=3000, steps=4000)  # past every warm-up


class BreachError(Exception):
    """The message explains what is wrong and what usually causes it."""


def with_fingerprints(data: Dataset) -> Dataset:
    """Random ones, for the methods that read them."""
    draw = partial(torch.randint, 256, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    return replace(data, splits={name: s.with_fields(fingerprint=draw((len(s), 8))) for name, s in data.splits.items()})


class Subject:
    """A method or pool, prepared and trained for a few steps on a few graphs."""

    def __init__(self, name: str, data: Dataset | None = None, device: str = "cpu", **settings: object) -> None:
        job = make_job(RowSpec.named(name), DataRequest(DATASET), 1, parse({"epochs": 2, "members": 3} | settings))
        data = with_fingerprints(data or load_dataset(DATASET).capped(4 * GRAPHS, GRAPHS))
        training = start(TrainingData(job, data, device))
        if training.has_parameters:
            training.begin_epoch()
            for _ in range(training.steps_per_epoch):
                step([training], OneByOne([training.team]))
            training.require_finite()
        training.thaw()
        self.team, self.model = training.team, training.team.members[0]
        self.batch, self.unseen = self.team.train.batch(range(GRAPHS)), data.val.only(*self.model.inputs).to(device)
        self.late_step = Step(np.tile(np.arange(GRAPHS), (len(self.team.members), 1)), LATE)

    def gradient(self, loss: Tensor, part: torch.nn.Module | None = None) -> Tensor:
        """The gradient of `loss` by the trainable parameters of `part`, or of the model, as one vector."""
        parameters = _trainable(self.model if part is None else part)
        if not loss.requires_grad:
            return torch.zeros(1)
        found = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
        return torch.cat([gradient.flatten() for gradient in found])


def _trainable(module: torch.nn.Module) -> list[Tensor]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def _require(holds: object, explanation: str) -> None:
    if not holds:
        raise BreachError(explanation)


def _alike(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-3, atol=1e-4)


def every_term_has_a_gradient(subject: Subject) -> None:
    """Each loss term is one finite number that moves a parameter, and their sum is not just ERM's loss."""
    model, batch = subject.model.train(), subject.batch
    if not list(model.parameters()):
        return
    out = model(batch)
    losses = model.loss(out, batch, LATE)
    total = total_loss(losses)
    for name, term in losses.items():
        _require(term.dim() == 0 and term.isfinite(), f"The loss term {name!r} is not one finite number.")
        _require(
            subject.gradient(term).any(),
            f"The loss term {name!r} moves no parameter. Look for detach(), item() or torch.tensor(...) in it.",
        )
    # A frozen copy, such as an average of the weights, differs from ERM without any change to the gradient.
    has_frozen_part = len(_trainable(model)) < len(list(model.parameters()))
    if type(model).loss is not Method.loss and not has_frozen_part:
        plain = subject.gradient(model.task.loss(out.logits, batch.y))
        _require(not torch.equal(subject.gradient(total), plain), "The loss has exactly the gradient of ERM's.")


def the_joint_loss_has_a_gradient(subject: Subject) -> None:
    """A pool's own loss is called, and each of its terms moves a member."""
    team, pool = subject.team, subject.team.pool
    if pool is None or type(pool).loss is Pool.loss:
        return
    for model in team.members:
        model.train()
    with mock.patch.object(pool, "loss", wraps=pool.loss) as calls:
        losses_of(team, subject.late_step)
    _require(calls.called, "The pool's loss is never called. Its members must share batches and give edge scores.")
    for name, term in pool.loss(*calls.call_args.args).items():
        _require(term.dim() == 0 and term.isfinite(), f"The joint loss term {name!r} is not one finite number.")
        _require(
            subject.gradient(term, torch.nn.ModuleList(team.members)).any(),
            f"The joint loss term {name!r} has no gradient. Look for detach(), item() or a comparison in it.",
        )


def every_network_learns(subject: Subject) -> None:
    """Each part of the model that is not frozen gets a gradient."""
    model, batch = subject.model.train(), subject.batch
    loss = total_loss(model.loss(model(batch), batch, LATE))
    for name, part in model.named_children():
        if _trainable(part):
            _require(
                subject.gradient(loss, part).any(),
                f"The network {name!r} gets no gradient. A mask must weight the messages, not only select them.",
            )


@torch.no_grad()
def prediction_ignores_its_batch(subject: Subject) -> None:
    """A graph gets the same logits alone as in a batch."""
    model, graphs = subject.model.eval(), subject.unseen
    together = model(graphs.batch(range(len(graphs)))).logits
    shape = (len(graphs), model.task.outputs)
    _require(together.shape == shape, f"The logits have the shape {tuple(together.shape)}, not {shape}.")
    _require(
        _alike(together, torch.cat([model(batch).logits for batch in graphs.batches(1)])),
        "A prediction changes with the rest of its batch, or from call to call. Outside training, draw no random "
        "numbers and take no statistics across graphs.",
    )


@torch.no_grad()
def prediction_ignores_edge_order(subject: Subject) -> None:
    """A graph gets the same logits however its edges are listed."""
    model, batch = subject.model.eval(), subject.unseen.batch(range(len(subject.unseen)))
    expected = model(batch).logits
    order = torch.randperm(batch.num_edges, device=batch.x.device)
    order = order[edge_graph(batch)[order].argsort(stable=True)]
    batch.edge_index = batch.edge_index[:, order]
    if batch.edge_attr is not None:
        batch.edge_attr = batch.edge_attr[order]
    _require(
        _alike(model(batch).logits, expected), "A prediction changes when a graph's edges are listed in another order."
    )


@torch.no_grad()
def given_scores_are_used(subject: Subject) -> None:
    """A subgraph method classifies from the edge scores that it is handed."""
    model, batch = subject.model.eval(), subject.unseen.batch(range(len(subject.unseen)))
    if isinstance(model, SubgraphMethod):
        out, nodes = model(batch), model.embed(batch)
        scores = out.edge_scores
        _require(scores is not None and scores.shape == (batch.num_edges,), "The output lacks one score per edge.")
        assert scores is not None
        same, other = (model.classify(batch, nodes, given).logits for given in (scores, 5 * torch.randn_like(scores)))
        _require(_alike(same, out.logits), "classify() on the model's own edge scores differs from forward().")
        _require(not torch.equal(other, out.logits), "classify() ignores the edge scores that it is given.")


def tensors_follow_their_input(subject: Subject) -> None:
    """A tensor made without a device lands on the default one, which here is one that holds no data."""
    team = subject.team
    batch = subject.unseen.batch(range(len(subject.unseen)))
    try:
        with reference_kernels(), torch.device("meta"):
            for model in team.members:
                model.train()
            results = [total_loss(losses) for losses in losses_of(team, subject.late_step) if losses]
            results.append(subject.model.eval()(batch).logits)
        stray = "a result is on it" if any(result.is_meta for result in results) else ""
    except (RuntimeError, NotImplementedError) as error:
        if "meta" not in str(error).lower():
            raise
        stray = str(error).splitlines()[0]
    _require(
        not stray, f"A tensor is made without a device, which fails on a GPU ({stray}). Use device=batch.x.device."
    )


CONTRACTS: list[Callable[[Subject], None]] = [
    every_term_has_a_gradient,
    the_joint_loss_has_a_gradient,
    every_network_learns,
    prediction_ignores_its_batch,
    prediction_ignores_edge_order,
    given_scores_are_used,
    tensors_follow_their_input,
]


def check(name: str) -> Iterator[tuple[str, str | None]]:
    """Each contract in words, with the explanation of its breach if there is one."""
    try:
        subject = Subject(name)
    except Exception:
        yield "it trains for a few steps", traceback.format_exc(limit=-3)
        return
    for contract in CONTRACTS:
        if contract is the_joint_loss_has_a_gradient and subject.team.pool is None:
            continue
        try:
            contract(subject)
            breach = None
        except BreachError as error:
            breach = str(error)
        except Exception:
            breach = traceback.format_exc(limit=-3)
        yield contract.__name__.replace("_", " "), breach


def stacking(name: str) -> str:
    """In words: whether several of its models can be trained as one."""
    subject = Subject(name)
    reason = obstacle(subject.model, subject.team.train)
    return f"its models train one by one, which is only slower. {reason}" if reason else "its models can be stacked"
