"""PyG's layers, the virtual node and the schedule, which every method can have."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from helpers import awkward_data, flat, job_for, run_epoch, setup_for, started, train
from sugarbench.baselines import register, register_layer
from sugarbench.baselines.core import registry
from sugarbench.baselines.erm import ERM
from sugarbench.baselines.nn import LAYERS, Backbone, Encoder
from sugarbench.baselines.nn.pyg_layers import PYG_LAYERS
from sugarbench.benchmark.tools.contracts import CONTRACTS, Subject, prediction_ignores_its_batch
from sugarbench.benchmark.training.stacking.check import obstacle
from sugarbench.datasets import GraphSet, InputError


@pytest.mark.parametrize("layer", PYG_LAYERS)
def test_a_pyg_layer_trains_on_awkward_graphs(layer):
    trained = train(setup_for("erm", awkward_data(edge_features=3), layer=layer, virtual_node=True, batch_size=5))
    assert all(tensor.isfinite().all() for tensor in trained.weights[0].values())
    prediction_ignores_its_batch(Subject("erm", layer=layer))


@pytest.mark.parametrize(
    "settings", [{"layer": "graphconv"}, {"layer": "leconv", "backbone_norm": False}, {"virtual_node": True}]
)
def test_a_subgraph_method_keeps_its_contracts(settings):
    subject = Subject("ciga", **settings)
    for contract in CONTRACTS:
        contract(subject)


@pytest.mark.parametrize("layer", ["gat", "sage", "pna"])
def test_a_layer_that_ignores_edge_weights_is_refused_where_they_matter(layer):
    with pytest.raises(InputError, match=f"layer={layer} ignores edge weights, which sugar-ens needs"):
        job_for("sugar-ens", layer=layer)
    with pytest.raises(InputError, match=f"layer={layer} ignores edge weights"):
        Encoder(Backbone(4, 0, layer, 1, 8, 0.0, "sum"))(awkward_data().train.batch([0]), torch.ones(1))


def test_so_is_a_users_layer(scratch_registry):
    @register_layer("deaf", version=1)
    class Deaf(nn.Linear):
        def __init__(self, width, edge_features):
            super().__init__(width, width)

        def forward(self, h, around):
            return super().forward(h)

    assert job_for("erm", layer="deaf")
    with pytest.raises(InputError, match="layer=deaf ignores edge weights"):
        job_for("gsat", layer="deaf")


@pytest.mark.parametrize("layer", ["gcn", "gin"])
def test_a_virtual_node_joins_a_graphs_nodes_and_no_others(layer):
    def changed_nodes(backbone):
        graphs = GraphSet.from_graphs({"x": torch.randn(2, 4), "edge_index": []} for _ in range(2))
        encoder, batch = Encoder(backbone).eval(), graphs.batch([0, 1])
        before = encoder(batch)
        batch.x[0] += 5
        return (encoder(batch) != before).any(1).tolist()

    plain = Backbone(4, 0, layer, 2, 16, 0.0, "sum")
    assert changed_nodes(plain) == [True, False, False, False]
    assert changed_nodes(replace(plain, virtual_node=True)) == [True, True, False, False]


@pytest.mark.parametrize("name", ["erm", "ciga"])
def test_models_with_a_virtual_node_stack(name):
    team = started(name, virtual_node=True, layer="gin", dropout=0.5).team
    assert obstacle(team.members[0], team.train) is None


def test_the_rate_drops_to_a_tenth():
    def first_move(epoch):
        training = started("erm", epochs=4, lr_drop_at=0.75, batch_size=96)
        before = flat(training.team.members[0])
        run_epoch(training, epoch)
        return (flat(training.team.members[0]) - before).abs().max().item()

    assert [first_move(2), first_move(3)] == pytest.approx([1e-3, 1e-4], rel=0.01)


def test_a_users_own_version_takes_a_common_name_until_it_is_forgotten(scratch_registry):
    ours, our_key = registry.find("swa", "method"), job_for("erm", layer="sage").key
    register("swa", version=1)(type("Mine", (ERM,), {}))
    register_layer("sage", version=1)(type("Mine", (LAYERS["gin"],), {}))
    assert registry.find("swa", "method").target.__name__ == "Mine"
    assert job_for("erm", layer="sage").key != our_key
    for name in ("swa", "erm"):
        with pytest.raises(InputError, match="already registered"):
            register(name, version=1)(type("Second", (ERM,), {}))
    registry.forget("swa"), registry.forget("layer=sage")
    assert registry.find("swa", "method") is ours
    assert LAYERS["sage"] is PYG_LAYERS["sage"]
