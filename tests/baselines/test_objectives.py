"""Worked examples for each method's mathematics, and its hooks."""

import math
import statistics
from dataclasses import replace

import pytest
import torch
from pytest import approx

from helpers import assert_close, gradients, run_epoch, setup_for, started, train
from sugarbench.baselines import (
    Environments,
    Progress,
    cal,
    ciga,
    cigav2,
    disc,
    eiil,
    gala,
    gil,
    grea,
    groupdro,
    gsat,
    ibirm,
    irm,
    leci,
)
from sugarbench.baselines import dir as dir_
from sugarbench.baselines.nn import reverse_edges
from sugarbench.benchmark.tools.contracts import LATE
from sugarbench.datasets import Classification, Dataset, GraphSet, load_dataset

TASK = Classification(2)
E1_E1_E2_E2 = torch.tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]])
LABELS = torch.tensor([0, 0, 1, 1])


def environments(*ids, least=2):
    return Environments(torch.tensor(ids), max(ids) + 1, least)


def stepped(name, progress=LATE, **settings):
    training_data = setup_for(name, **settings)
    model, batch = training_data.new_model(), training_data.train.batch(range(16))
    out = model(batch)
    return model, batch, out, model.loss(out, batch, progress)


def test_environments_with_one_graph_are_skipped():
    groups = environments(0, 0, 1, 2, 2)
    assert groups.average(groups.means(torch.tensor([1.0, 3, 100, 5, 7]))) == 4


def test_environments_are_a_fixed_coin_unless_true_ones_are_asked_for():
    data = load_dataset("spmotif-0.9")
    coin, again, oracle = (setup_for("irm", data, environments=true).train.fields["env"] for true in (0, 0, 1))
    assert torch.equal(coin, again)
    assert coin.float().mean() == approx(0.5, abs=0.02)
    assert torch.equal(oracle, data.train.fields["base"])


def test_irm():
    delta = irm.scale_derivative(TASK, torch.tensor([[math.log(3), 0]] * 2), torch.tensor([0, 1]))
    assert delta.tolist() == approx([-0.2747, 0.8240], abs=1e-4)
    assert irm.irm_penalty(delta[[0, 0]], environments(0, 0)) == approx(0.0754, abs=1e-4)


@pytest.mark.parametrize(("steps", "warmup"), [(10_000, 500), (400, 100)])
def test_the_penalty_takes_its_weight_and_adam_is_reset_after_the_warm_up(steps, warmup):
    model, batch, out, _ = stepped("irm", penalty=100)
    before, after = (Progress(0, 1, step, steps) for step in (warmup - 1, warmup))
    assert_close(model.loss(out, batch, after)["invariance"], 100 * model.loss(out, batch, before)["invariance"])
    assert [step for step in range(steps) if model.resets_optimizer(Progress(0, 1, step, steps))] == [warmup]


def test_the_runner_resets_adam():
    training = started("irm", warmup_steps=1)
    run_epoch(training, 0)
    assert set(training.optimizer.groups[0].steps.tolist()) == {2}


@pytest.mark.parametrize(("progress", "weight"), [(Progress(0, 40, 0, 4000), 1), (LATE, 10)])
def test_vrex(progress, weight):
    model, batch, out, losses = stepped("vrex", progress)
    each = model.task.losses(out.logits, batch.y)
    first, second = (each[batch.env == env].mean().item() for env in (0, 1))
    assert losses["risk"].item() == approx((first + second) / 2)
    assert losses["variance"].item() == approx(weight * ((first - second) / 2) ** 2, rel=1e-3)


def test_ibirm():
    h = torch.tensor([[0.0, 0], [2, 4]])
    assert [ibirm.bottleneck_penalty(scale * h, environments(0, 0)).item() for scale in (1, 2)] == [5, 20]


def test_eiil_separates_the_signs():
    delta = irm.scale_derivative(TASK, torch.tensor([[math.log(3), 0]] * 10), torch.tensor([0] * 8 + [1] * 2))
    assert eiil.infer_environments(delta, 10_000).tolist() in ([0] * 8 + [1] * 2, [1] * 8 + [0] * 2)


def test_groupdro():
    risks = torch.tensor([1.0, 3])
    first = groupdro.reweight(torch.zeros(2), risks, math.log(2))
    assert (*first.exp().tolist(), float(first.exp() @ risks)) == approx((0.2, 0.8, 2.6))
    assert groupdro.reweight(first, risks, math.log(2)).exp().tolist() == approx([1 / 17, 16 / 17])


def test_groupdro_keeps_its_weights_between_steps():
    model, batch, out, _ = stepped("groupdro")
    first = model.state_dict()["log_q"].diff()
    model.loss(out, batch, LATE)
    assert model.state_dict()["log_q"].diff() == approx(2 * first, rel=1e-2)
    assert first != 0


def test_ciga():
    assert ciga.contrast(3 * E1_E1_E2_E2, ciga.same(LABELS), ciga.others(LABELS)) == approx(0.5514, abs=1e-4)


def test_ciga_skips_anchors_without_positives():
    y = torch.tensor([0, 0, 1, 2])
    assert ciga.contrast(E1_E1_E2_E2, ciga.same(y), ciga.others(y)) == approx(0.5514, abs=1e-4)
    assert ciga.contrast(E1_E1_E2_E2, ciga.same(torch.arange(4)), ciga.others(y)) == 0


def test_cigav2():
    assert cigav2.hinge(torch.tensor([2, 0.1]), torch.ones(2)) == 2
    assert cigav2.hinge(torch.zeros(2), torch.ones(2)) == 0
    model, _, _, losses = stepped("cigav2")
    assert gradients(losses["hinge"], model.featurizer.parameters()).any()


def test_the_rest_of_the_graph_leaves_the_running_statistics_alone():
    model, batch, out, _ = stepped("cigav2")
    before = model.classifier.stack.running.clone()
    model.encode_rest(batch, out)
    assert torch.equal(model.classifier.stack.running, before)


def test_gala():
    assert gala.cross_group_contrast(E1_E1_E2_E2, LABELS, torch.tensor([0, 1, 0, 1])) == approx(0.3133, abs=1e-4)
    assert gala.cross_group_contrast(E1_E1_E2_E2, LABELS, torch.zeros(4)) == approx(0.5514, abs=1e-4)


def test_gala_repeats_the_graphs_that_its_assistant_gets_wrong():
    training_data = setup_for("gala", upsample=3)
    assistants = []
    prepared = training_data.new_model().prepare(training_data.train, lambda model, epochs: assistants.append(model))
    wrong = int((assistants[0].apply_to(training_data.train).logits.argmax(1) != training_data.train.y).sum())
    assert len(prepared) == len(training_data.train) + 2 * wrong > len(training_data.train)
    assert prepared.fields["group"].unique().tolist() == [0, 1, 2]


def test_dir():
    causal = torch.randn(4, 2)
    risks = dir_.intervened_risks(TASK, causal, torch.zeros(4, 2), LABELS)
    assert_close(risks, TASK.loss(causal / 2, LABELS).expand(4))
    spurious = torch.randn(4, 2)
    assert_close(
        dir_.intervened_risks(TASK, causal, spurious, LABELS)[1], TASK.loss(causal * spurious[1].sigmoid(), LABELS)
    )


def test_dirs_spurious_risk_moves_only_its_head():
    model, _, _, losses = stepped("dir")
    moved = [
        name for name, part in model.named_children() if gradients(losses["spurious_risk"], part.parameters()).any()
    ]
    assert moved == ["spurious_head"]


def test_gil():
    theta = torch.zeros(1, 2, requires_grad=True)
    for groups, expected in ((environments(0, 0, 1, 1), 0.5), (environments(0, 1, 0, 1), 0)):
        risks = groups.means(TASK.losses(torch.ones(4, 1) @ theta, LABELS))
        assert gil.gradient_variance(risks, [theta], groups).item() == approx(expected)


def test_gils_clusters():
    assert gil.k_means(torch.tensor([[0.0], [1], [10], [11], [0.5]]), 2).tolist() == [0, 0, 1, 1, 0]


def test_grea():
    model, batch, out, _ = stepped("grea")
    assert_close(out.embedding + out.extra["environment"], model.encoder.pooled(batch))
    assert grea.size_penalty(torch.full((batch.num_nodes, 1), 0.5), batch, 0.4) == approx(0.1)


def test_grea_alternates():
    training = started("grea")
    (model,) = training.team.members
    for epoch, expected in enumerate([["separator", "gate"], *[["encoder", "head"]] * 3, ["separator", "gate"]]):
        before = {name: [p.clone() for p in part.parameters()] for name, part in model.named_children()}
        run_epoch(training, epoch)
        moved = [n for n, part in model.named_children() if not all(map(torch.equal, part.parameters(), before[n]))]
        assert moved == expected


def test_gsat():
    assert gsat.information(torch.full((3,), 0.7), 0.7) == approx(0, abs=1e-5)
    assert gsat.information(torch.full((3,), 0.5), 0.7) == approx(0.0872, abs=1e-4)
    schedule = [gsat.scheduled_prior(0.7, Progress(epoch, 40, 0, 1)) for epoch in (0, 3, 4, 8, 39)]
    assert schedule == approx([0.9, 0.9, 0.8, 0.7, 0.7])


@pytest.mark.parametrize("attention", ["edges", "nodes"])
def test_gsat_is_symmetric_and_random_only_in_training(attention):
    model, batch, out, _ = stepped("gsat", dataset="spmotif-0.9-clean", attention=attention)
    assert not torch.equal(model(batch).edge_scores, out.edge_scores)
    scores = model.eval()(batch).edge_scores
    assert torch.equal(scores, model(batch).edge_scores)
    assert_close(scores, scores[reverse_edges(batch.edge_index, batch.num_nodes)])


def test_cal():
    assert cal.uniform_divergence(torch.tensor([[0.75, 0.25]]).log()) == approx(0.1438, abs=1e-4)
    model, batch, _, _ = stepped("cal")
    seen = []
    for branch in (model.causal, model.trivial):
        branch.register_forward_pre_hook(lambda _, inputs: seen.append(inputs))
    model(batch)
    (_, causal_nodes, causal_edges), (_, trivial_nodes, trivial_edges) = seen
    assert_close(causal_nodes + trivial_nodes, model.embed(batch))
    assert_close(causal_edges + trivial_edges, torch.ones(batch.num_edges))


def test_disc():
    assert disc.conflict_weights(torch.tensor([3.0, 1]), torch.ones(2)).tolist() == approx([0.75, 0.5])
    weighted_loss, logits, y = torch.tensor([3 * math.log(4)]), torch.zeros(1, 4), torch.tensor([2])
    assert disc.generalised_cross_entropy(weighted_loss, logits, y, 0.5) == approx(0.5 * 0.5 * 3 * math.log(4))
    model, batch, out, losses = stepped("disc")
    assert not gradients(losses["risk"], model.bias.parameters()).any()
    assert not gradients(losses["bias"], model.causal.parameters()).any()
    assert ["swap" in model.loss(out, batch, replace(LATE, epoch=epoch)) for epoch in (19, 20)] == [False, True]


def test_disc_weights_a_whole_batch_alike():
    model, batch, out, losses = stepped("disc")
    causal = model.task.losses(out.logits, batch.y).mean()
    bias = model.task.loss(model._bias_logits(out.embedding, out.extra["bias"]), batch.y)
    assert_close(losses["risk"], bias / (bias + causal) * causal)


@pytest.mark.parametrize(("settings", "accuracy"), [({}, 75), ({"weighting": "graph"}, 25)])
def test_disc_learns_the_truth_from_noisy_labels_unless_it_weights_each_graph(settings, accuracy):
    truth = torch.arange(256) % 2
    noisy = torch.where(torch.arange(256) % 8 < 2, 1 - truth, truth)
    graphs = GraphSet.from_graphs(
        {"x": torch.randn(3, 4) / 10 + true, "edge_index": [[0, 1], [1, 2]], "y": y}
        for true, y in zip(truth, noisy, strict=True)
    )
    trained = train(setup_for("disc", Dataset({"train": graphs, "val": graphs}, TASK), epochs=14, **settings))
    # A single epoch can fall to chance, and which one does depends on the processor's rounding.
    assert statistics.median(trained.members[0]["curve"][-5:]) == approx(accuracy, abs=5)


@pytest.mark.parametrize(("term", "weight"), [("label_adversary", 5), ("environment_adversary", 20)])
def test_lecis_adversaries_push_the_selector_the_other_way(term, weight, monkeypatch):
    def selector_gradient():
        model, _, _, losses = stepped("leci", label_weight=5, environment_weight=20)
        return gradients(losses[term], model.selector.parameters())

    reversed_gradient = selector_gradient()
    monkeypatch.setattr(leci, "reverse_gradient", lambda x, factor: x)
    rho = 2 / (1 + math.exp(-10 * LATE.fraction)) - 1
    assert_close(reversed_gradient, -weight * rho * selector_gradient(), 1e-3)
