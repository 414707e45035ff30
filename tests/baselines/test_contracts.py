"""Contracts, run over everything that is registered."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

import pytest
import torch

from helpers import (
    assert_close,
    awkward_data,
    job_for,
    setup_for,
    started,
    steps,
    train,
)
from molecules import molecules
from sugarbench.baselines.core import registry
from sugarbench.baselines.core.method import total_loss
from sugarbench.baselines.erm import ERM
from sugarbench.baselines.pools import Member, TrainedPool
from sugarbench.benchmark.tools import contracts
from sugarbench.benchmark.tools.contracts import CONTRACTS, BreachError, Subject
from sugarbench.benchmark.training.data import TrainingData
from sugarbench.benchmark.training.loop import start
from sugarbench.benchmark.training.losses import LossLog
from sugarbench.datasets import Classification, Dataset, load_dataset
from sugarbench.datasets.molecules.features import featurise

METHODS = [entry.name for entry in registry.entries("method")]
TRAINABLE = [*METHODS, *(entry.name for entry in registry.entries("pool")), "erm+ens", "ciga+ens"]
PINS = Path(__file__).with_name("pins.json")
MOLECULE_LIKE = {"layer": "gin", "pooling": "sum", "dropout": 0.1, "attention": "nodes", "feature_weight": 0.1}
MOLECULE_LIKE |= {"information": 1, "classifier_input": "features", "ratio": 0.8}


@cache
def subject(name):
    return Subject(name, inference_steps=50)


@pytest.mark.parametrize("contract", CONTRACTS)
@pytest.mark.parametrize("name", TRAINABLE)
def test_contract(name, contract):
    contract(subject(name))


@pytest.mark.parametrize("name", TRAINABLE)
def test_contracts_hold_with_edge_features_and_gin(name):
    data = load_dataset("spmotif-0.9").capped(48, 12)
    splits = {key: s.with_fields(edge_attr=torch.randn(s.edge_counts.sum(), 3)) for key, s in data.splits.items()}
    checked = Subject(name, replace(data, splits=splits), inference_steps=50, **MOLECULE_LIKE)
    for contract in CONTRACTS:
        contract(checked)


@pytest.mark.parametrize("name", TRAINABLE)
def test_awkward_graphs_and_batches_of_one_train(name):
    trained = train(setup_for(name, awkward_data(count=12), batch_size=1, members=2))
    assert all(tensor.isfinite().all() for weights in trained.weights for tensor in weights.values())


class Untouchable(dict):
    """Splits that fail when the test split is asked for."""

    def __getitem__(self, name):
        assert name in ("train", "val", "id_val"), f"training reached the {name} split"
        return super().__getitem__(name)

    items = values = None


@pytest.mark.parametrize("name", TRAINABLE)
def test_training_sees_no_test_split_and_no_ground_truth(name):
    data, job = contracts.with_fingerprints(load_dataset("spmotif-0.9").capped(48, 12)), setup_for(name, epochs=1).job
    vars(data)["splits"] = Untouchable(data.splits)
    training_data, inputs = TrainingData(job, data, "cpu"), job.model_spec.method.inputs
    train(training_data)
    assert set(training_data.train.fields) == {"x", "edge_index", "y", "env", *inputs}
    assert set(training_data.validations["val"].batches[0].keys()) == {"x", "edge_index", "batch", "ptr", *inputs}


def test_no_method_is_erm_in_disguise():
    def predictions(name):
        training_data = setup_for(name)
        model = training_data.new_model()
        model.load_state_dict(train(training_data).weights[0])
        return training_data.validations["val"].predict(Member(0, model)).values

    erm = predictions("erm")
    assert [name for name in METHODS if torch.allclose(predictions(name), erm, atol=1e-6)] == ["erm"]


def pin(name):
    """A paper-profile key, and the loss at the fifth step of an epoch past the warm-ups."""
    settings = {"pretrain_epochs": 0} if name == "idgcl" else {}  # its pretraining has a pin of its own
    training = started(name, load_dataset("spmotif-0.9").capped(160, 12), **settings)
    if not training.has_parameters:
        out = training.team.members[0].apply_to(training.team.train)
        return {
            "key": job_for(name).key,
            "loss": float(training.data.problem.task.loss(out.logits, training.team.train.y)),
        }
    return {"key": job_for(name).key, "loss": float(list(steps(training, 1))[4])}


@pytest.mark.parametrize("name", TRAINABLE)
def test_keys_and_losses_are_pinned(name):
    """If the key changed, stored records are orphaned. If only the loss did, they are outdated: raise the version."""
    found, pinned = pin(name), json.loads(PINS.read_text()).get(name)
    assert pinned, f"add to {PINS.name}: {json.dumps({name: found})}"
    assert found == {"key": pinned["key"], "loss": pytest.approx(pinned["loss"], rel=2e-3)}


def molecule_pins():
    """Fifth losses with GIN and bond features, and the mean prediction of each read-out of three perturbed members."""
    read = featurise([smiles for smiles, _ in molecules()]).graphs
    graphs = read.with_fields(y=torch.tensor([y for _, y in molecules()]))
    data = Dataset({"train": graphs, "val": graphs[:40], "test": graphs[40:80]}, Classification(2, "roc-auc"), True)
    settings = MOLECULE_LIKE | {"dropout": 0, "width": 16, "depth": 2, "lr": 1e-4}
    pins = {
        name: float(list(steps(started(name, data, **settings), 1))[4]) for name in ("erm", "ciga", "gsat", "sugar")
    }
    training_data = setup_for("sugar", data, epochs=1, **settings)
    members = tuple(Member(index, model) for index, model in enumerate(start(training_data).team.members))
    for member in members:
        torch.manual_seed(member.index)
        for parameter in member.model.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)
    pool = TrainedPool(members, lambda predictor: len(predictor.members), lambda: graphs.batches(32))
    with torch.no_grad():
        for entry in registry.entries("read-out"):
            pins[entry.name] = float(entry.target(pool)(graphs.batch(range(8))).values[:, 1].mean())
    return pins


def test_molecules_gin_and_readouts_are_pinned():
    found, pinned = molecule_pins(), json.loads(PINS.with_name("molecule_pins.json").read_text())
    expected = {name: pytest.approx(value, rel=2e-3) for name, value in pinned.items()}
    # Rounding decides among a molecule's nearly tied edges, which moves this loss by 0.3% between processors.
    expected["ciga"] = pytest.approx(pinned["ciga"], rel=6e-3)
    assert found == expected, json.dumps(found)


def test_idgcls_pretraining_is_pinned():
    """Apart from the head, whose loss after pretraining differs by 1% between CPUs.

    A bias before a BatchNorm has no true gradient, so Adam moves it by the sign of rounding errors. That cancels in
    training, and shows once the statistics are frozen.
    """
    with mock.patch.object(LossLog, "add", autospec=True, side_effect=LossLog.add) as added:
        started("idgcl", load_dataset("spmotif-0.9").capped(160, 12))
    losses = [float(total_loss(call.args[1]).detach()) for call in added.call_args_list]
    assert losses == pytest.approx([3.0611, 3.0941, 2.9052, 2.8365, 2.8202], rel=2e-3)


@pytest.mark.cuda
@pytest.mark.parametrize("name", TRAINABLE)
def test_cuda_agrees_with_the_cpu(name):
    cpu, gpu = Subject(name, inference_steps=50), Subject(name, device="cuda", inference_steps=50)
    gpu.model.load_state_dict(cpu.model.state_dict())
    on_cpu, on_gpu = (each.model.eval()(each.unseen.batch(range(12))).logits for each in (cpu, gpu))
    assert_close(on_gpu.cpu(), on_cpu, 1e-3)


class Detached(ERM):
    def loss(self, out, batch, progress):
        return super().loss(out, batch, progress) | {"penalty": out.embedding.detach().var()}


class Idle(ERM):
    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.mask = torch.nn.Linear(2, 2)


class Gossip(ERM):
    def forward(self, batch):
        out = super().forward(batch)
        return replace(out, logits=out.logits - out.logits.mean(0))


class Positional(ERM):
    def forward(self, batch):
        embedding = self.encoder.pooled(batch, torch.arange(batch.num_edges, device=batch.x.device) % 2 * 1.0)
        return replace(super().forward(batch), logits=self.head(embedding))


class Homeless(ERM):
    def loss(self, out, batch, progress):
        return {"risk": self.task.loss(out.logits * torch.ones(3), batch.y)}


@pytest.mark.parametrize(
    ("faulty", "contract"),
    [
        (Detached, contracts.every_term_has_a_gradient),
        (Idle, contracts.every_network_learns),
        (Gossip, contracts.prediction_ignores_its_batch),
        (Positional, contracts.prediction_ignores_edge_order),
        (Homeless, contracts.tensors_follow_their_input),
    ],
)
def test_each_contract_catches_its_fault(faulty, contract, scratch_registry):
    registry.register("faulty", version=1)(faulty)
    with pytest.raises(BreachError):
        contract(Subject("faulty"))
