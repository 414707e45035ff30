"""The worked examples and the behaviour of OOD-GNN, GRACES and IDGCL."""

import math
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch_geometric import nn as pyg

from helpers import assert_close, awkward_graphs, run_epoch, setup_for, started, steps
from sugarbench.baselines import Progress, graces, idgcl, oodgnn
from sugarbench.baselines.nn import augment, edge_graph
from sugarbench.baselines.nn.operations import MixedLayer
from sugarbench.benchmark.training.loop import start
from sugarbench.datasets import GraphSet, InputError

CORRELATED = torch.tensor([[1.0, 1]] * 3 + [[-1, -1]] * 3 + [[1, -1], [-1, 1]]).unsqueeze(2)


def path(nodes, both_ways):
    edges = torch.stack([torch.arange(nodes - 1), torch.arange(1, nodes)])
    x = torch.arange(1.0, nodes + 1).unsqueeze(1)
    return {"x": x, "edge_index": torch.cat([edges, edges.flip(0)], 1) if both_ways else edges}


def test_weights_remove_the_dependence():
    assert oodgnn.dependence(CORRELATED, torch.full((8,), 1 / 8)) == pytest.approx(0.5**2)
    assert oodgnn.dependence(CORRELATED, torch.tensor([1 / 12] * 6 + [1 / 4] * 2)) == pytest.approx(0, abs=1e-7)
    p = oodgnn.decorrelating_scores(CORRELATED, torch.empty(0), spread=0.1).softmax(0)
    assert oodgnn.dependence(CORRELATED, p) < 0.05
    assert p[6:].min() > 1 / 8 > p[:6].max()


def test_the_features_of_one_dimension_may_depend_on_each_other():
    f, p = torch.randn(20, 3, 2), torch.rand(20).softmax(0)
    c = f.flatten(1).T.cov(correction=0, aweights=p).view(3, 2, 3, 2)
    assert_close(oodgnn.dependence(f, p), sum(c[i, :, j].square().sum() for i, j in [(0, 1), (0, 2), (1, 2)]))


def test_the_memory_keeps_whole_batches_and_changes_the_weights():
    plain, remembering = (started("oodgnn", memory=memory, batch_size=40) for memory in (False, True))
    first, second = (list(steps(training, 0)) for training in (plain, remembering))
    assert first[0] == second[0] and first[1] != second[1]
    assert remembering.team.members[0].past.shape == (40, 33)


def test_a_graphs_code_chooses_its_operations():
    prototypes, temperature = 3 * torch.eye(6, 8).unsqueeze(0), 4.1
    p = graces.mixture(temperature * math.log(5) * torch.eye(2, 8), prototypes, temperature)[0]
    assert p[0].tolist() == pytest.approx([0.5, 0.1, 0.1, 0.1, 0.1, 0.1])
    assert torch.equal(graces.thresholded(p), torch.eye(2, 6))
    assert graces.thresholded(torch.full((6,), 1 / 6 - 1e-7)).tolist() == pytest.approx([1 / 6] * 6)
    assert graces.prototype_similarity(prototypes) == 0
    assert graces.prototype_similarity(torch.ones(2, 6, 8)) == pytest.approx(60)


@pytest.mark.parametrize("both_ways", [False, True])
def test_a_paths_degree_shares(both_ways):
    assert graces.degree_shares(GraphSet.from_graphs([path(4, both_ways)]).batch([0]), both_ways).tolist() == [
        [0.5, 0.5, 0]
    ]


@torch.no_grad()
def test_the_operations_equal_pygs_layers():
    batch, layer = (
        GraphSet.from_graphs([path(5, True), path(4, False), path(1, False)]).batch(range(3)),
        MixedLayer(4, 0),
    )
    gcn, gat, sage, conv = pyg.GCNConv(4, 4), pyg.GATConv(4, 4), pyg.SAGEConv(4, 4), pyg.GraphConv(4, 4)
    for ours, theirs in ((layer.gcn, gcn), (layer.gat, gat)):
        ours.weight[0], ours.bias[0] = theirs.lin.weight.T, theirs.bias
    layer.attention.copy_(torch.cat([gat.att_src[0], gat.att_dst[0]]) @ gat.lin.weight)
    for ours, own, other in ((layer.sage, sage.lin_r, sage.lin_l), (layer.graph_conv, conv.lin_root, conv.lin_rel)):
        ours.weight[0], ours.bias[0] = torch.cat([own.weight, other.weight], 1).T, other.bias
    x = torch.randn(10, 4)
    expected = [each(x, batch.edge_index) for each in (gcn, pyg.GINConv(layer.gin), gat, sage, conv)] + [layer.mlp(x)]
    assert_close(torch.stack(layer.each(batch, x)), torch.stack(expected))
    choice = torch.arange(10) % 6
    assert_close(layer(batch, x, F.one_hot(choice).float()), torch.stack(expected)[choice, torch.arange(10)])


def test_graces_has_three_rates_of_which_two_decay():
    training = started("graces", epochs=2)
    model = training.team.members[0]
    with mock.patch("torch._fused_adam_") as adam:
        next(steps(training, 1))
    rate = {id(parameter): call.kwargs["lr"] for call in adam.call_args_list for parameter in call.args[0]}
    parts = model.network.input.weight, model.encoder.input.weight, model.prototypes
    assert [rate[id(part)] for part in parts] == pytest.approx([3.5e-4, 0.034 / 2, 3.9e-4 / 2])
    assert len(rate) == len(list(model.parameters()))


def test_a_rate_for_a_part_that_is_not_there_is_refused(monkeypatch):
    monkeypatch.setattr(graces.GRACES, "own_rates", lambda self, progress: {"encodr": 0.1})
    with pytest.raises(InputError, match="encodr"):
        started("graces")


def test_gamma_rises_over_the_epochs():
    training = started("graces")
    model, batch = training.team.members[0].eval(), training.team.train.batch(range(8))
    out = model(batch)
    risks = [model.loss(out, batch, Progress(epoch, 3, 0, 1))["risk"] for epoch in range(3)]
    assert_close(torch.stack(risks) / F.cross_entropy(out.logits, batch.y), torch.tensor([0.07, 0.33, 0.59]))


def test_the_bound_is_tight_and_has_the_likelihoods_gradient():
    z, other, prototypes = torch.randn(4, 6, 5, requires_grad=True), torch.randn(4, 6, 5), torch.randn(4, 5)
    prior, agreement = idgcl.log_prior(z, prototypes, 0.2), idgcl.log_agreement(z, other, 0.2)
    bound, likelihood = idgcl.elbo(prior, agreement), (prior.exp() * agreement.exp()).sum(0).log()
    assert_close(bound, likelihood)
    assert_close(*(torch.autograd.grad(each.sum(), z, retain_graph=True)[0] for each in (bound, likelihood)))


def test_two_orthogonal_graphs_with_equal_views():
    z = torch.eye(2).unsqueeze(0)
    assert -idgcl.elbo(idgcl.log_prior(z, torch.ones(1, 2), 1), idgcl.log_agreement(z, z, 1)).mean() == -1


def test_hsic():
    z = torch.randn(7, 3)
    assert idgcl.hsic(torch.stack([z, torch.ones(7, 3)])) == 0
    kernel, centring = (-torch.cdist(z, z).square() / (2 * F.pdist(z).median() ** 2)).exp(), torch.eye(7) - 1 / 7
    expected = (kernel @ centring @ kernel @ centring).trace() / 36
    assert expected > 0.01
    assert_close(idgcl.hsic(torch.stack([z, z])), expected)


def channels_of(training):
    return torch.cat([t.flatten() for t in training.team.members[0].channels.state_dict().values()])


def test_pretraining_ignores_the_labels_and_its_result_stays_frozen():
    training_data, shuffled = setup_for("idgcl"), setup_for("idgcl")
    shuffled.train = shuffled.train.with_fields(y=training_data.train.y[torch.randperm(len(training_data.train))])
    training = start(training_data)
    pretrained, head = channels_of(training), training.team.members[0].head[1].weight.clone()
    run_epoch(training, 0)
    assert torch.equal(pretrained, channels_of(start(shuffled)))
    assert torch.equal(pretrained, channels_of(training))
    assert not torch.equal(head, training.team.members[0].head[1].weight)
    for other in ({"pretrain_epochs": 0}, {"independence": 0}):
        assert not torch.equal(pretrained, channels_of(started("idgcl", **other)))


def view(kind):
    batch = GraphSet.from_graphs([path(21, True), path(11, True)]).batch([0, 1])
    return batch, augment.augmented(batch, torch.tensor([kind, kind]), 0.2, undirected=True)


def test_dropping_and_cropping_remove_a_fifth_of_the_nodes():
    (_, dropped), (_, cropped) = view(augment.DROP_NODES), view(augment.CROP)
    assert dropped.ptr.tolist() == cropped.ptr.tolist() == [0, 17, 26]
    assert cropped.edge_index.size(1) == 2 * (16 + 8) > dropped.edge_index.size(1)  # what is left of a path is one
    for part in (dropped, cropped):
        assert (part.x[part.edge_index].diff(dim=0).abs() == 1).all()


def test_masking_and_rewiring_alter_a_fifth():
    batch, masked = view(augment.MASK_FEATURES)
    assert masked.batch[masked.x[:, 0] == 0].tolist() == [0, 0, 0, 0, 1, 1]
    assert torch.equal(masked.edge_index, batch.edge_index)
    _, rewired = view(augment.REWIRE_EDGES)
    assert edge_graph(batch)[(rewired.edge_index != batch.edge_index).any(0)].bincount().tolist() == [8, 4]
    assert sorted(rewired.edge_index.T.tolist()) == sorted(rewired.edge_index.flip(0).T.tolist())


@pytest.mark.parametrize("seed", range(5))
def test_views_of_awkward_graphs_keep_each_edge_in_its_graph_on_any_device(seed):
    batch, kinds = awkward_graphs(seed, 12, edge_features=2).batch(range(12)), torch.arange(12) % 4
    with torch.device("meta"):
        part = augment.augmented(batch, kinds, 0.5, undirected=False)
    assert torch.equal(*part.batch[part.edge_index])
    assert part.ptr.diff().min() > 0 and len(part.edge_attr) == part.edge_index.size(1)
