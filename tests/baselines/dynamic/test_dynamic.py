"""DIDA, its rivals and their trainer."""

import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from helpers import assert_close, gradients, job_for
from sugarbench.baselines import Progress
from sugarbench.baselines.core import registry
from sugarbench.baselines.core.method import total_loss
from sugarbench.baselines.dynamic.dida import intervened_risks, intervention
from sugarbench.baselines.dynamic.method import LinkSettings
from sugarbench.baselines.dynamic.network import AttentionLayer, History
from sugarbench.baselines.nn import reference_kernels
from sugarbench.benchmark.training import checkpoints
from sugarbench.benchmark.training.checkpoints import Checkpoints
from sugarbench.benchmark.training.procedures import Wanted, links
from sugarbench.datasets import Dataset
from sugarbench.datasets.core.tasks import LinkPrediction
from sugarbench.datasets.dynamic.series import Series, distinct_links

METHODS = sorted(entry.name for entry in registry.entries("link method"))
NODES = 30
# The key at the defaults, and the loss of `step`.
PINS = {
    "dida": ("2d5c2f0aa045357c", 0.78522),
    "dynamic-erm": ("59d2d9334c2ada6c", 0.71081),
    "dynamic-groupdro": ("1dee038f3cabfa21", 0.71089),
    "dynamic-irm": ("f38ef1846513aac0", 0.71245),
    "dynamic-vrex": ("bc54fb9e3c1ba81d", 0.71094),
}


def series(seed=0):
    generator = torch.Generator().manual_seed(seed)
    edges = torch.randint(NODES - 1, (6, 2, 40), generator=generator)  # the last node stays alone
    return Series(torch.randn(6, NODES, 5, generator=generator), [distinct_links(own) for own in edges])


def small(test=None):
    splits = {"train": series().split(1, 4), "val": series().split(4, 5), "test": (test or series()).split(5, 6)}
    return Dataset(splits, LinkPrediction(1), undirected=True)


def job(name, **settings):
    return job_for(name, "dynamic-communities-0.8", **settings)


def step(name, device="cpu", **settings):
    data = small()
    model, seen = links.new_model(job(name, **settings), data, device), links.Timeline(data.train, data.task, device)
    pairs = seen.fresh_pairs(0)
    return model, lambda: model.loss(model(seen.x, seen.history), pairs, Progress(900, 1000, 900, 1000))


def test_invariant_and_variant_masks():
    history = History([torch.tensor([[0, 0], [1, 2]])], 3)
    a = torch.tensor([[math.log(3)], [0], [0], [0]])
    assert history.pairs[:, :2].tolist() == [[0, 0], [1, 2]]
    assert history.softmax(a)[:2, 0].tolist() == pytest.approx([0.75, 0.25])
    assert history.softmax(-a)[:2, 0].tolist() == pytest.approx([0.25, 0.75])
    assert history.softmax(-history.softmax(a))[:2, 0].tolist() == pytest.approx([0.378, 0.622], abs=1e-3)


@pytest.mark.parametrize("released", [False, True])
def test_a_layer_equals_the_formulas_for_one_node(released):
    own, layer, u, t = series(), AttentionLayer(4, heads=2, gated=False, masked=True), 3, 2
    history, x = History(own.links, NODES), torch.randn(6, NODES, 4)
    seen = layer(x, history)
    h = x + layer.time_map(layer.times[:6]).unsqueeze(1)
    near = [h[s, a + b - u] for s in range(t + 1) for a, b in own.links[s].T.tolist() if u in (a, b)]
    _, key, value = layer.project(torch.stack(near)).view(-1, 3, 2, 2).unbind(1)
    a = (layer.project(h[t, u])[:4].view(2, 2) * key).sum(2, keepdim=True) / math.sqrt(2)
    invariant = h[t, u] + (a.softmax(0) * value).sum(0).flatten() / 4
    variant = ((-(a.softmax(0) if released else a)).softmax(0) * value).sum(0).flatten()
    assert_close(layer.invariant(seen, history)[t, u], invariant + layer.mlp(invariant))
    assert_close(layer.variant(seen, history, released)[t, u], variant + layer.mlp(variant))


def test_a_later_snapshot_changes_no_earlier_state():
    (model, _), own, other = step("dida"), series(), series(1)
    edited = Series(torch.cat([own.x[:3], other.x[3:]]), [*own.links[:3], *other.links[3:]])
    before, after = (model(each.x, History(each.links, NODES)).invariant for each in (own, edited))
    assert torch.equal(before[:3], after[:3]) and not torch.allclose(before[3], after[3])


def test_the_predicted_snapshot_is_not_an_input():
    data = small()
    timeline = links.Timeline(data.val, data.task, "cpu")
    (pairs,), coming = timeline.fixed, series().links[4]
    assert len(timeline.x) == 4 and timeline.history.pairs.max() < 4 * NODES and (pairs.time == 3).all()
    assert torch.equal(pairs.ends[:, pairs.y[:, 0] == 1], coming) and pairs.y.mean() == 0.5
    assert not set(map(tuple, pairs.ends[:, pairs.y[:, 0] == 0].T.tolist())) & set(map(tuple, coming.T.tolist()))


def test_the_intervention_is_the_risk_of_each_sample():
    logits, y, s = torch.randn(700), torch.rand(700) < 0.5, torch.rand(5)
    expected = torch.stack([F.binary_cross_entropy(own * logits.sigmoid(), y.float()) for own in s])
    assert_close(intervened_risks(logits, y, s), expected)
    equal = intervened_risks(logits, y, torch.full((5,), 0.6))
    assert_close(intervention(equal), equal[0])
    assert intervention(torch.tensor([1.0, 3])) == 2 + 4 * 2


@pytest.mark.parametrize("form", ["released", "slides"])
def test_only_the_slides_form_trains_the_variant_head(form):
    model, losses = step("dida", form=form)
    assert gradients(total_loss(losses()), model.variant_head.parameters()).any() == (form == "slides")


@pytest.mark.parametrize("name", METHODS)
def test_every_term_has_a_gradient_and_no_tensor_lacks_a_device(name):
    model, losses = step(name)
    with reference_kernels(), torch.device("meta"):
        terms = losses()
    assert all(gradients(term, model.parameters()).any() for term in terms.values())


@pytest.mark.parametrize("name", METHODS)
def test_keys_and_losses_are_pinned(name):
    found = job(name).key, float(total_loss(step(name)[1]()).detach())
    assert found == (PINS[name][0], pytest.approx(PINS[name][1], rel=2e-3))


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu():
    on_cpu, on_gpu = (total_loss(step("dynamic-irm", device)[1]()).cpu() for device in ("cpu", "cuda"))
    assert_close(on_gpu, on_cpu, 1e-3)


def train(name, data=None, report=lambda ends: None, stem=None, **settings):
    return links.train_one(job(name, **{"epochs": 6} | settings), data or small(), "cpu", Checkpoints(stem), report)


def test_the_rivals_differ_and_none_sees_the_test_split():
    weights = [train(name).weights[0]["input.weight"] for name in METHODS]
    assert len({tuple(own.flatten().tolist()) for own in weights}) == len(METHODS)
    assert torch.equal(train("dida", small(test=series(1))).weights[0]["input.weight"], weights[0])


def test_the_best_epoch_is_scored_and_patience_runs_out():
    trained = train("dynamic-erm", epochs=200, least_epochs=10, patience=3)
    (history,) = trained.members
    assert len(history["curve"]) == max(10, history["epoch"] + 3)
    assert links.score(job("dynamic-erm"), small(), "cpu", trained, Wanted(frozenset())).readouts["model"][
        "val"
    ] == max(history["curve"])
    assert not links.out_of_patience(replace(LinkSettings(), least_epochs=200), done=199, best=1)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    def stop(ends):
        if ends[0].epoch == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    with pytest.raises(KeyboardInterrupt):
        train("dynamic-groupdro", report=stop, stem=tmp_path / "job")
    reports = []
    resumed, whole = train("dynamic-groupdro", report=reports.append, stem=tmp_path / "job"), train("dynamic-groupdro")
    assert [end.epoch for (end,) in reports] == [5, 6] and resumed.members == whole.members
    torch.testing.assert_close(resumed.weights, whole.weights, rtol=0, atol=0)
