"""The code that a GPU runs, on a pretend one. The cases marked `cuda` repeat it on a real one."""

import contextlib

import pytest
import torch
from pretend_gpu import DEVICE, pretend_gpu
from torch.utils._python_dispatch import TorchDispatchMode

from helpers import assert_close, job_for, request_for, started
from molecules import sheet
from sugarbench.baselines import register
from sugarbench.baselines.core import registry
from sugarbench.baselines.erm import ERM
from sugarbench.benchmark.api import load_model
from sugarbench.benchmark.execution.one_job import Context, run_jobs
from sugarbench.benchmark.records.store import Store, all_records
from sugarbench.benchmark.training import checkpoints, loop
from sugarbench.benchmark.training.team import Team
from sugarbench.datasets import load_dataset

TRAINABLE = [entry.name for entry in registry.entries("method", "pool") if entry.name != "fingerprint-rf"]
TINY = {"max_train": 12, "max_eval": 12, "batch_size": 12, "epochs": 2, "members": 2, "depth": 1, "width": 8}
pytestmark = pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")
DEVICES = [pytest.param(DEVICE, id="pretend"), pytest.param("cuda:0", marks=pytest.mark.cuda)]


def on(device):
    return pretend_gpu() if device == DEVICE else contextlib.nullcontext()


class DrawnOnTheCpu(TorchDispatchMode):
    """CUDA has a generator of its own, so a comparison must take the CPU's random numbers there."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded not in function.tags:
            return function(*args, **kwargs)
        device = kwargs.get("device") or next((arg.device for arg in args if isinstance(arg, torch.Tensor)), "cpu")
        on_cpu = [arg.cpu() if isinstance(arg, torch.Tensor) else arg for arg in args]
        drawn = function(*on_cpu, **kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {}))
        return args[0].copy_(drawn) if function._schema.is_mutable else drawn.to(device)


def gradients(teams, steps):
    engine = loop.engine_for(teams)
    for seed, team in enumerate(teams):
        team.draws.seed(seed)
    with DrawnOnTheCpu():
        engine.backward(steps)
    parameters = [parameter for team in teams for member in team.members for parameter in member.parameters()]
    return torch.cat([each.grad.flatten() for each in parameters if each.grad is not None]).cpu(), type(engine)


def moved(team, device):
    members = [type(each)(each.settings, each.problem).to(device) for each in team.members]
    for member, original in zip(members, team.members, strict=True):
        member.load_state_dict(original.state_dict())
    return Team(members, team.train.to(device), team.pool, None if team.kept is None else team.kept.to(device))


def assert_gradients_of_the_cpu(name, device, **settings):
    data = load_dataset("spmotif-0.9").capped(12, 6)
    trainings = [started(name, data, seed=seed, members=2, depth=2, pretrain_epochs=0, **settings) for seed in (1, 2)]
    for training in trainings:
        training.epoch = 1
        training.begin_epoch()
        training.thaw()
    teams, steps = [training.team for training in trainings], [training.begin_step() for training in trainings]
    with on(device):
        found, engine = gradients([moved(team, device) for team in teams], steps)
    expected, engine_on_the_cpu = gradients(teams, steps)
    assert engine is engine_on_the_cpu
    assert_close(found, expected, 2e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", TRAINABLE)
def test_two_seeds_get_the_gradients_of_the_cpu(name, device):
    assert_gradients_of_the_cpu(name, device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["erm", "gsat", "disc", "sugar"])
def test_so_do_gins_with_dropout(name, device):
    assert_gradients_of_the_cpu(name, device, layer="gin", dropout=0.5)


def run_on(device, out, name, dataset="spmotif-0.9", seeds=(1,), on_progress=lambda ends: None, **settings):
    """Train and score whole jobs. Returns their errors."""
    jobs = [job_for(name, dataset, seed, **TINY | {"inference_steps": 2} | settings) for seed in seeds]
    readout = "ens" if jobs[0].model_spec.pooled else "model"
    jobs[0].load_data()
    with on(device):
        return run_jobs(tuple(request_for(job, readout) for job in jobs), Context(Store(out), (), device), on_progress)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", [*TRAINABLE, "fingerprint-rf"])
def test_every_method_and_read_out_runs_on_molecules(tmp_path, name, device):
    dataset = "spmotif-0.9" if name == "leci" else str(sheet(tmp_path / "my.csv"))  # it needs true environments
    assert run_on(device, tmp_path, name, dataset, trees=3) == {}
    assert len(all_records(tmp_path)) == 1


@pytest.mark.parametrize("device", DEVICES)
def test_links_run(tmp_path, device):
    assert run_on(device, tmp_path, "dida", "dynamic-communities-0.8", epochs=1, width=4) == {}


@pytest.mark.parametrize("device", DEVICES)
def test_a_stack_resumes_and_predicts(tmp_path, monkeypatch, device):
    def stop(ends):
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    with pytest.raises(KeyboardInterrupt):
        run_on(device, tmp_path, "sugar", seeds=(1, 2), on_progress=stop)
    reports = []
    assert run_on(device, tmp_path, "sugar", seeds=(1, 2), on_progress=reports.extend) == {}
    assert [end.epoch for end in reports] == [2, 2]
    for _, record in all_records(tmp_path):
        assert record.stacked_jobs == 2
        assert all(member["val"] == max(member["curve"]) for member in record.members)

    graphs = load_dataset("spmotif-0.9").test[:5]
    for row in ("sugar-ens", "sugar+wa-uniform"):
        with on(device):
            model = load_model(row, tmp_path, device=device)
            found = model.predict(graphs)[0], model.edge_weights(graphs)
        model = load_model(row, tmp_path)
        assert_close(found[0], model.predict(graphs)[0], 1e-3)
        assert_close(found[1], model.edge_weights(graphs), 1e-3)


def test_it_catches_a_tensor_that_was_left_on_the_cpu(tmp_path, scratch_registry):
    @register("homeless", version=1)
    class Homeless(ERM):
        def loss(self, out, batch, progress):
            return {"risk": self.task.loss(out.logits * torch.ones(3), batch.y)}

    assert run_on("cpu", tmp_path / "cpu", "homeless") == {}
    (error,) = run_on(DEVICE, tmp_path / "gpu", "homeless").values()
    assert "Expected all tensors to be on the same device" in error


def counted(name, jobs, **settings):
    """The pretend GPU after one step, and its operations in one validation."""
    data = load_dataset("spmotif-0.9").capped(24, 12)
    with pretend_gpu() as gpu:
        trainings = [started(name, data, DEVICE, seed=seed, batch_size=12, **settings) for seed in range(jobs)]
        teams = [training.team for training in trainings]
        engine = loop.engine_for(teams)
        for training in trainings:
            training.begin_epoch()
        loop.step(trainings, engine)
        gpu.operations = gpu.waits = gpu.uploads = 0
        loop.step(trainings, engine)
        step = {"operations": gpu.operations, "waits": gpu.waits, "uploads": gpu.uploads}
        engine.validate(trainings[0].data.validations["val"], teams)
        return step | {"validation": gpu.operations - step["operations"]}


def test_five_pools_share_most_of_their_operations():
    one, five = (counted("sugar", jobs, members=10) for jobs in (1, 5))
    assert five["operations"] / 5 <= 0.3 * one["operations"]
    assert five["validation"] <= 1.05 * one["validation"]
    assert five["waits"] == one["waits"]


@pytest.mark.parametrize(("name", "jobs", "waits"), [("erm", 1, 0), ("erm", 5, 0), ("ciga", 1, 2), ("sugar", 1, 4)])
def test_a_step_seldom_waits_for_the_device(name, jobs, waits):
    assert counted(name, jobs)["waits"] == waits


def test_a_lone_models_batch_is_uploaded_once():
    assert counted("erm", 1)["uploads"] == 1
