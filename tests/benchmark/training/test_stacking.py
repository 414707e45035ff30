import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.dummy import DummyRegressor

from helpers import assert_close, awkward_data, flat, job_for, smoke, started
from sugarbench.baselines import Output, Settings, register
from sugarbench.baselines.core import registry
from sugarbench.baselines.erm import ERM
from sugarbench.baselines.nn import Linear
from sugarbench.baselines.pools import Pool
from sugarbench.benchmark.execution.bundles import Size, bundled
from sugarbench.benchmark.execution.one_job import JobRequest
from sugarbench.benchmark.scoring.evaluation import DivergedError
from sugarbench.benchmark.tools.contracts import LATE
from sugarbench.benchmark.training import checkpoints, loop
from sugarbench.benchmark.training.checkpoints import Checkpoints
from sugarbench.benchmark.training.optimizer import Adam
from sugarbench.benchmark.training.stacking.check import obstacle
from sugarbench.benchmark.training.stacking.engine import Stacked
from sugarbench.benchmark.training.team import OneByOne, Step
from sugarbench.benchmark.training.trainer import Trainer
from sugarbench.datasets import GraphSet

TRAINABLE = [entry.name for entry in registry.entries("method", "pool")]
ALONE = {"fingerprint-rf", "gil", "graces", "imold", "sagpool", "topkpool"}
SMALL = {"max_train": 96, "max_eval": 24, "epochs": 2, "members": 2, "inference_steps": 50}


def trained(jobs, folder=None, data=None):
    """By seed: the weights or the error. Also the sizes of the stacks."""
    trainer = Trainer(data or jobs[0].load_data(), "cpu", lambda job: Checkpoints(folder and folder / job.key))
    stacks = list(trainer.train(jobs))
    return {job.seed: result for results in stacks for job, result in results}, list(map(len, stacks))


def first_losses(trainings, engine, epoch=1):
    """[jobs, steps]"""
    for training in trainings:
        training.epoch = epoch
        training.begin_epoch()
    engine.refresh()
    terms = [loop.step(trainings, engine) for _ in range(3)]
    total = [
        [sum(float(torch.as_tensor(t).detach().sum()) for part in job for t in part.values()) for job in each]
        for each in terms
    ]
    return torch.tensor(total).T


@pytest.mark.parametrize("name", TRAINABLE)
@pytest.mark.parametrize("backbone", [{}, {"layer": "gin", "dropout": 0.2, "attention": "nodes"}], ids=["gcn", "gin"])
def test_alone_and_stacked_agree_over_the_first_steps(name, backbone):
    """Between two seeds, and a trial with other rates and weights. The losses follow from all earlier gradients."""
    trial = {"lr": 3e-3, "weight_decay": 1e-3, "alpha": 2, "penalty": 0.5, "beta": 0.5, "mixed_weight": 1, "q": 0.5}

    def jobs():
        return [started(name, seed=seed, **backbone | more) for seed, more in [(1, {}), (2, {}), (1, trial)]]

    together = jobs()
    engine = loop.engine_for([training.team for training in together])
    assert isinstance(engine, OneByOne) == (name in ALONE), obstacle(
        together[0].team.members[0], together[0].team.train
    )
    if name != "fingerprint-rf":
        alone = [first_losses([training], loop.engine_for([training.team]))[0] for training in jobs()]
        torch.testing.assert_close(first_losses(together, engine), torch.stack(alone), rtol=2e-3, atol=0)


@pytest.mark.parametrize("name", ["erm+ens", "ciga+ens", "sugar", "cigav2+ens"])
@pytest.mark.parametrize(("layer", "pooling"), [("gcn", "mean"), ("gcn", "max"), ("gin", "sum")])
def test_a_stacked_pool_has_the_gradients_of_its_members_one_by_one(name, layer, pooling):
    found = []
    for engine in (OneByOne, Stacked):
        training = started(name, awkward_data(edge_features=2), layer=layer, pooling=pooling, batch_size=8)
        members = training.team.members
        torch.manual_seed(0)
        for parameter in (parameter for member in members for parameter in member.parameters()):
            parameter.data += 0.05 * torch.randn_like(parameter)
        training.begin_epoch()
        engine([training.team]).backward([training.begin_step()])
        gradients = torch.cat([parameter.grad.flatten() for member in members for parameter in member.parameters()])
        found.append((gradients, torch.cat([buffer.flatten() for member in members for buffer in member.buffers()])))
    assert_close(found[1][0], found[0][0], 1e-3)
    assert_close(found[1][1], found[0][1])


@pytest.mark.parametrize(("width", "engine"), [(64, Stacked), (128, OneByOne)])
def test_a_cpu_stacks_only_a_narrow_pool(width, engine):
    assert type(loop.engine_for([started("erm+ens", layer="gin", width=width).team])) is engine


@pytest.mark.parametrize("name", ["erm", "ciga", "gsat"])
def test_rounding_in_a_wide_network_does_not_fail_the_check(name):
    for seed in range(3):
        team = started(name, seed=seed, layer="gin", width=128, depth=4, dropout=0.1, lr=1e-3 * (seed + 1)).team
        assert obstacle(team.members[0], team.train) is None


def test_our_adam_is_pytorchs():
    rates = [(6e-4, 0.1), (3e-3, 0.0)]
    ours, theirs = (started("erm+ens", members=2).team.members for _ in range(2))
    adam = Adam(ours, rates)
    reference = torch.optim.Adam(
        {"params": model.parameters(), "lr": lr, "weight_decay": decay}
        for model, (lr, decay) in zip(theirs, rates, strict=True)
    )
    for step in range(4):
        for model in (*ours, *theirs):
            for parameter in model.parameters():
                parameter.grad = (0.01 * step - 0.1 * parameter.detach()).sin()
            if step == 1:
                model.head.weight.grad = None
        if step == 3:
            adam.reset()
            reference.state.clear()
        adam.step({})
        reference.step()
    for first, second in zip(ours, theirs, strict=True):
        torch.testing.assert_close(flat(first), flat(second), rtol=0, atol=1e-6)


class Centred(ERM):
    """Mixes the batch's graphs, too faintly for any tolerance."""

    def forward(self, batch):
        out = super().forward(batch)
        return replace(out, logits=out.logits - 1e-7 * out.logits.mean(0))


class Noisy(ERM):
    def forward(self, batch):
        out = super().forward(batch)
        return replace(out, logits=out.logits + self.training * torch.randn_like(out.logits))


class Foreign(ERM):
    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.norm = torch.nn.LayerNorm(settings.width)

    def forward(self, batch):
        embedding = self.norm(self.encoder.pooled(batch))
        return Output(self.head(embedding), embedding)


class Cooling(ERM):
    """Its forward pass reads what its loss has set."""

    temperature = 1.0

    def forward(self, batch):
        out = super().forward(batch)
        return replace(out, logits=out.logits / self.temperature)

    def loss(self, out, batch, progress):
        if progress.fraction > 0.9:
            self.temperature = 0.5
        return super().loss(out, batch, progress)


class Decayed(ERM):
    """Its loss reads its own weights and the whole batch, and draws random numbers."""

    def loss(self, out, batch, progress):
        decay = sum(parameter.square().sum() for parameter in self.parameters())
        return {"risk": self.task.loss(self(batch).logits + out.logits, batch.y), "decay": torch.rand(()) * decay / 1e3}


@dataclass(frozen=True)
class ScaledSettings(Settings):
    early: float = 1.0
    late: float = 1.0


class Scaled(ERM):
    """Its network depends on two settings: one when it is built, and one when it runs."""

    settings: ScaledSettings

    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.factor = settings.early

    def forward(self, batch):
        out = super().forward(batch)
        return replace(out, logits=out.logits * self.factor * self.settings.late)


class Clipped(ERM):
    def after_step(self, progress):
        for parameter in self.parameters():
            parameter.data = parameter.data.clamp(-10, 10)


class Bound(ERM):
    """It keeps one of its own methods, which reads a setting."""

    settings: ScaledSettings

    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.penalty = self.squares

    def squares(self, out):
        return self.settings.late * out.logits.square().mean()

    def loss(self, out, batch, progress):
        return {"risk": self.task.loss(out.logits, batch.y) + self.penalty(out)}


class Fitted(ERM):
    """It keeps a helper whose repr is the same for every seed."""

    def prepare(self, train, fit):
        self.helper = DummyRegressor().fit([[0]], torch.rand(1))
        return train

    def loss(self, out, batch, progress):
        return {"risk": self.task.loss(out.logits, batch.y) + self.helper.constant_.item()}


class Tied(ERM):
    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.twin = Linear(settings.width, self.task.outputs)
        self.twin.weight = self.head.weight


class Blinking(ERM):
    """Its switch is back where it was at the end of each epoch, and at each step of the check."""

    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.is_on = False

    def after_step(self, progress):
        self.is_on = progress.step == 0

    def loss(self, out, batch, progress):
        return {"risk": self.task.loss(out.logits, batch.y) + self.is_on}


class Hooked(ERM):
    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.head.weight.register_hook(lambda gradient: -gradient)


class Waiting(ERM):
    """Its second head rests until an epoch that a setting names."""

    settings: ScaledSettings

    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.second = Linear(settings.width, self.task.outputs)

    def forward(self, batch):
        out = super().forward(batch)
        return replace(out, extra={"second": self.second(out.embedding)})

    def loss(self, out, batch, progress):
        logits = out.extra["second"] if progress.epoch >= self.settings.late else out.logits
        return {"risk": self.task.loss(logits, batch.y)}


class Lazy(ERM):
    """Its head has no shape at first, and its hook reads the gradients."""

    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.head = torch.nn.LazyLinear(self.task.outputs)

    def after_step(self, progress):
        assert self.head.weight.grad.any()


@pytest.mark.parametrize(
    ("method", "second", "stacks"),
    [
        (Centred, {}, [1, 1]),
        (Noisy, {}, [1, 1]),
        (Foreign, {}, [1, 1]),
        (Cooling, {}, [1, 1]),
        *((method, {}, [1, 1]) for method in (Clipped, Fitted, Tied, Blinking, Hooked, Lazy)),
        (Bound, {"late": 9}, [1, 1]),
        (Waiting, {"late": 0, "weight_decay": 0.1}, [2]),
        (Decayed, {}, [2]),
        (Scaled, {}, [2]),
        (Scaled, {"early": 3}, [1, 1]),
        (Scaled, {"late": 3}, [1, 1]),
    ],
)
def test_a_users_method_is_stacked_only_where_that_changes_nothing(method, second, stacks, scratch_registry):
    register("mine", version=1)(method)
    jobs = [job_for("mine", seed=1, **SMALL), job_for("mine", seed=2, **SMALL | second)]
    together, sizes = trained(jobs)
    assert sizes == stacks
    for job in jobs:
        alone = trained([job])[0][job.seed]
        assert together[job.seed].losses["risk"] == pytest.approx(alone.losses["risk"], rel=2e-3)
        if method is Waiting:
            found, expected = (each.by_rule["last"][0]["second.weight"] for each in (together[job.seed], alone))
            torch.testing.assert_close(found, expected, rtol=0, atol=3e-4)


def test_a_pool_whose_members_share_a_part_trains_one_by_one(scratch_registry):
    @register("trunk", version=1)
    class Trunk(Pool):
        member = ERM

        def initialise(self, members):
            for member in members:
                member.encoder = members[0].encoder

    default, plain = (trained([job_for("trunk", **SMALL, fast=fast)])[0][1] for fast in (True, False))
    assert default.losses == plain.losses


def test_a_checkpoint_holds_only_its_own_job(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    jobs = [job_for("erm", seed=seed, **SMALL | {"epochs": 1}) for seed in range(4)]
    sizes = []
    for name, chosen in {"alone": jobs[:1], "stacked": jobs}.items():
        trained(chosen, tmp_path / name)
        sizes.append(next((tmp_path / name).glob(f"{jobs[0].key}*")).stat().st_size)
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01)


def test_as_many_nodes_as_edges_are_not_taken_for_one_another(scratch_registry):
    @register("gated", version=1)
    class Gated(ERM):
        def __init__(self, settings, problem):
            super().__init__(settings, problem)
            self.gate = Linear(settings.width, 1)

        def forward(self, batch):
            nodes = self.encoder(batch)
            edges = self.gate(nodes[batch.edge_index[0]]).squeeze(1)
            embedding = self.encoder.pooled(batch, edges.sigmoid())
            return Output(self.head(embedding), embedding)

    sizes = [(3, 5), (5, 3), (4, 2)]  # the first two together have 8 of each
    graphs = [{"x": np.random.rand(n, 4), "edge_index": np.random.randint(n, size=(2, e)), "y": 0} for n, e in sizes]
    data = awkward_data()
    data = replace(data, splits=data.splits | {"train": GraphSet.from_graphs(graphs)})
    found = []
    for engine_type in (OneByOne, Stacked):
        trainings = [started("gated", data, seed=seed) for seed in (1, 2)]
        engine = engine_type([training.team for training in trainings])
        for ids in ([2, 2], [0, 1]):
            terms = engine.backward([Step(np.array([[n]]), LATE) for n in ids])
        found.append([job[0]["risk"].item() for job in terms])
    assert found[1] == pytest.approx(found[0], rel=1e-4)


@pytest.mark.parametrize("name", ["erm", "gsat", "sugar"])
def test_a_job_that_diverges_fails_alone(name):
    jobs = [job_for(name, seed=seed, **SMALL, lr=1e30 if seed == 2 else 1e-3) for seed in (1, 2, 3)]
    together, sizes = trained(jobs)
    assert sizes == [3]
    assert isinstance(together[2], DivergedError)
    for job in (jobs[0], jobs[2]):
        assert together[job.seed].losses["risk"] == pytest.approx(trained([job])[0][job.seed].losses["risk"], rel=2e-3)


def test_a_stack_that_runs_out_of_memory_is_halved(monkeypatch):
    backward = Stacked.backward

    def cramped(engine, taken):
        if len(engine.members) > 2:
            raise torch.OutOfMemoryError("planted")
        return backward(engine, taken)

    monkeypatch.setattr(Stacked, "backward", cramped)
    results, sizes = trained([job_for("erm", seed=seed, **SMALL) for seed in range(5)])
    assert sizes == [2, 1, 2]
    assert all(len(result.members[0]["curve"]) == 2 for result in results.values())


@pytest.mark.parametrize("name", ["irm", "grea", "gala", "sugar"])
def test_a_stack_resumes_with_other_companions(tmp_path, monkeypatch, name):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    jobs = [job_for(name, seed=seed, **SMALL | {"epochs": 3, "dropout": 0.1, "lr": 1e-4}) for seed in (1, 2, 3)]

    def stop(ends):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(Trainer(jobs[0].load_data(), "cpu", lambda job: Checkpoints(tmp_path / job.key), stop).train(jobs[:2]))
    (saved, *_) = (job for job in jobs if list(tmp_path.glob(f"{job.key}.main*")))
    begun, begin_epoch = [], loop.Training.begin_epoch

    def noted(training):
        if training.stage == "main" and training.data.job is saved:
            begun.append(training.epoch)
        begin_epoch(training)

    monkeypatch.setattr(loop.Training, "begin_epoch", noted)
    resumed, sizes = trained([saved, jobs[2]], tmp_path)
    assert (sizes, begun) == ([2], [1, 2])
    for job in (saved, jobs[2]):
        assert resumed[job.seed].losses["risk"] == pytest.approx(trained([job])[0][job.seed].losses["risk"], rel=2e-3)


def test_stacking_changes_no_key_and_each_job_gets_its_record_and_its_share_of_the_time(tmp_path):
    for name, options in {"stacked": [], "alone": ["--stack", 1]}.items():
        assert smoke(tmp_path / name, "--methods", "erm", "gil", "sugar-ens", *options).code == 0
    stacked, alone = (pd.read_csv(tmp_path / name / "table1.csv") for name in ("stacked", "alone"))
    assert list(stacked.key) == list(alone.key)
    assert list(stacked.val_loss) == pytest.approx(list(alone.val_loss), rel=1e-2)
    assert (stacked.seconds > 0).all()
    for name, expected in {
        "stacked": {"erm": 2, "gil": 1, "sugar": 2},
        "alone": {"erm": 1, "gil": 1, "sugar": 1},
    }.items():
        records = [json.loads(path.read_text()) for path in (tmp_path / name).glob("records/*/*.json")]
        assert {record["trainer"]: record["stacked_jobs"] for record in records} == expected


def bundle_sizes(name, count, on_gpu=False, limit=None, workers=1, **settings):
    requests = [JobRequest(job_for(name, seed=seed, **settings), None) for seed in range(count)]
    sizes = {request.job.key: Size(9000, 230_000) for request in requests}
    return sorted(map(len, bundled(requests, sizes, on_gpu=on_gpu, limit=limit, workers=workers)))


def test_jobs_are_bundled_only_where_it_pays():
    assert bundle_sizes("erm", 8) == [8]
    assert bundle_sizes("erm", 16) == [8, 8]
    assert bundle_sizes("erm", 5, limit=2) == [1, 2, 2]
    assert bundle_sizes("erm", 5, workers=2) == [2, 3]
    assert bundle_sizes("sugar", 2) == bundle_sizes("erm", 2, layer="gin", width=128) == [1, 1]
    assert bundle_sizes("sugar", 5, on_gpu=True, layer="gin", width=128) == [5]
    assert bundle_sizes("erm", 2, fast=False) == [1, 1]


def test_a_dry_run_counts_the_stacks(tmp_path):
    assert "2 jobs are trained in 1 stack." in smoke(tmp_path, "--methods", "erm", "gil", "--dry-run").out
    assert "stack" not in smoke(tmp_path, "--methods", "erm", "--dry-run", "--stack", 1).out
