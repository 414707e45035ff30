"""Small graphs, jobs and runs that many tests need."""

import contextlib
import io
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from sugarbench.benchmark import experiment
from sugarbench.benchmark.cli.main import main
from sugarbench.benchmark.execution.one_job import JobRequest
from sugarbench.benchmark.planning.job import RowSpec
from sugarbench.benchmark.planning.overrides import make_job, parse
from sugarbench.benchmark.planning.reading import Reading
from sugarbench.benchmark.tools.contracts import with_fingerprints
from sugarbench.benchmark.training import loop
from sugarbench.benchmark.training.checkpoints import Checkpoints
from sugarbench.benchmark.training.data import TrainingData
from sugarbench.benchmark.training.procedures import Wanted
from sugarbench.benchmark.training.selection import weights_of
from sugarbench.benchmark.training.trainer import Trained
from sugarbench.datasets import Classification, DataRequest, Dataset, GraphSet, load_dataset

ROOT = Path(__file__).parents[2]


def awkward_graphs(seed, count, edge_features=0, edgeless=True):
    """Random graphs with isolated nodes, duplicate edges and self-loops; some have no edge at all."""
    rng = np.random.default_rng(seed)
    graphs = []
    for number in range(count):
        nodes = int(rng.integers(1, 12))
        edges = 0 if edgeless and rng.random() < 0.2 else int(rng.integers(1, 20))
        graph = {"x": rng.normal(size=(nodes, 4)), "edge_index": rng.integers(nodes, size=(2, edges)), "y": number % 3}
        graphs.append(graph | ({"edge_attr": rng.normal(size=(edges, edge_features))} if edge_features else {}))
    return GraphSet.from_graphs(graphs)


def awkward_data(seed=0, count=24, edge_features=0):
    splits = {name: awkward_graphs([seed, n], count, edge_features) for n, name in enumerate(("train", "val", "test"))}
    return Dataset(splits, Classification(3), environment="y")


def job_for(method, dataset="spmotif-0.9", seed=1, **settings):
    return make_job(RowSpec.named(method), DataRequest(dataset), seed, parse(settings))


def request_for(job, readout="model"):
    return JobRequest(job, Wanted(frozenset([Reading(readout)])))


def setup_for(method, data=None, device="cpu", dataset="spmotif-0.9", seed=1, **settings):
    defaults = {"epochs": 2, "members": 3} | ({"inference_steps": 50} if method.startswith("eiil") else {})
    job = job_for(method, dataset, seed, **defaults | settings)
    data = data or load_dataset(dataset).capped(96, 48)
    return TrainingData(job, with_fingerprints(data) if job.model_spec.method.inputs else data, device)


def started(*arguments, **settings):
    return loop.start(setup_for(*arguments, **settings))


def steps(training, epoch):
    """Train for that epoch, yielding each step's whole loss."""
    engine, training.epoch = loop.engine_for([training.team]), epoch
    training.begin_epoch()
    engine.refresh()
    for _ in range(training.steps_per_epoch):
        (terms,) = loop.step([training], engine)
        yield sum(torch.as_tensor(term).detach().sum() for part in terms for term in part.values())


def run_epoch(training, epoch):
    return list(steps(training, epoch))


def train(training_data, stem=None):
    training = loop.start(training_data, Checkpoints(stem))
    for error in loop.run([training]).values():
        raise error
    return Trained.of(training.selection, training.log, training.checkpoints.seconds)


def script_validation(monkeypatch, scores):
    """Each epoch's scores for each member, by split. Returns the list that gets the heads' weights of each epoch."""
    epochs, seen, end_epoch = iter(scores), [], loop.Training.end_epoch

    def scripted(training, _):
        seen.append([weights_of(member).get("head.weight") for member in training.team.members])
        end_epoch(training, next(epochs))

    monkeypatch.setattr(loop.Training, "end_epoch", scripted)
    return seen


def flat(model):
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


def gradients(loss, parameters):
    found = torch.autograd.grad(loss, list(parameters), retain_graph=True, materialize_grads=True)
    return torch.cat([gradient.flatten() for gradient in found])


def assert_close(actual, expected, tolerance=1e-4):
    """Within a share of the largest value, since float32 sums lose digits in proportion to that."""
    scale = max(float(expected.detach().abs().max()), 1e-2) if expected.numel() else 1.0
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance * scale)


@dataclass
class Finished:
    code: int
    out: str
    err: str


def run(*arguments):
    """The command, in this process. Unless --workers is given, so are its jobs, which saves starting workers."""
    out, err = io.StringIO(), io.StringIO()
    in_process = mock.patch.object(experiment, "default_workers", lambda devices: 0)
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), in_process:
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    return Finished(code, out.getvalue(), err.getvalue())


def smoke(out, *arguments, table="1", datasets=("sumotif-0.6",)):
    columns = ("--datasets", *datasets) if datasets else ()
    return run("--table", table, "--profile", "smoke", "--device", "cpu", "--out", out, *columns, *arguments)


def with_test_split(data, graphs):
    return replace(data, splits=data.splits | {"test": graphs})
