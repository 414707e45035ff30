"""The worked examples of Mixup, DANN, CORAL, DropEdge, SWA, PrunE, DIVE, iMoLD and AIA."""

from itertools import combinations

import pytest
import torch

from helpers import assert_close, flat, gradients, run_epoch, script_validation, setup_for, started, train
from sugarbench.baselines import Progress
from sugarbench.baselines.aia import Mask, blend
from sugarbench.baselines.coral import covariance_gap
from sugarbench.baselines.core.method import total_loss
from sugarbench.baselines.dropedge import thinned
from sugarbench.baselines.imold import Codebook
from sugarbench.baselines.nn import edge_noise, hard_mask, reference_kernels
from sugarbench.baselines.pools.dive import overlap
from sugarbench.baselines.pools.predictors import average_parameters
from sugarbench.baselines.prune import low_loss, size_loss
from sugarbench.benchmark.planning.plan import Choices, make_plan
from sugarbench.benchmark.planning.table import find_tables
from sugarbench.datasets import load_dataset

FIRST, LATE = Progress(0, 40, 0, 4000), Progress(30, 40, 3000, 4000)


def model_and_batch(name, **settings):
    data = setup_for(name, **settings)
    return data.new_model().train(), data.train.batch(range(24))


def test_mixup_without_a_blend_is_erm():
    model, batch = model_and_batch("mixup")
    out, partners = model(batch), torch.randperm(24)
    for share in (0.0, 1.0):
        risk = model.mixed_risk(out.embedding, batch.y, torch.tensor(share), partners)
        assert_close(risk, model.task.loss(out.logits, batch.y))


def test_danns_encoder_starts_with_erms_gradient_and_then_opposes_the_adversary():
    model, batch = model_and_batch("dann")
    out, encoder = model(batch), list(model.encoder.parameters())
    first = model.loss(out, batch, FIRST)
    assert_close(gradients(total_loss(first), encoder), gradients(first["risk"], encoder))
    helping = gradients(torch.nn.functional.cross_entropy(model.adversary(out.embedding), batch.env), encoder)
    assert gradients(model.loss(out, batch, LATE)["adversary"], encoder) @ helping < 0


def test_corals_gap_is_that_of_the_covariances():
    assert covariance_gap(torch.tensor([[0.0], [2], [0], [0]]), torch.tensor([0, 0, 1, 1])) == 1
    h, env = torch.randn(20, 3) + 5, torch.tensor([7] * 8 + [2] * 6 + [40] * 5 + [9])
    pairs = combinations([h[env == each].T.cov() for each in (7, 2, 40)], 2)
    assert_close(covariance_gap(h, env), sum((a - b).square().sum() for a, b in pairs) / 3 / 36)
    assert covariance_gap(h, torch.zeros(20)) == covariance_gap(h, torch.arange(20)) == 0


def test_dropedge_drops_both_directions_together():
    batch = load_dataset("spmotif-0.9-undirected").train.batch(range(200))
    kept = thinned(batch, 0.3, undirected=True)
    assert len(kept.edges) / batch.num_edges == pytest.approx(0.7, abs=0.02)
    assert sorted(kept.edge_index.T.tolist()) == sorted(kept.edge_index.flip(0).T.tolist())


@torch.no_grad()
def test_swa_is_the_mean_of_the_steps_from_its_start():
    model, _ = model_and_batch("swa", epochs=4)
    for step, weight in zip(range(8, 12), (50, 1, 2, 6), strict=True):
        model.model.head.bias.fill_(weight)
        model.after_step(Progress(step // 3, 4, step, 12))
    assert_close(model.average.head.bias, torch.full((1, 3), 3.0))


def test_swa_keeps_no_epoch_from_before_its_start(monkeypatch):
    script_validation(monkeypatch, [[{"val": score}] for score in (90, 80, 30, 20)])
    assert train(setup_for("swa", epochs=4, average_from=0.5)).members[0]["epoch"] == 3


def test_swa_is_validated_with_the_statistics_of_its_own_weights():
    training = started("swa", epochs=2, average_from=0.5, batch_size=96, lr=0.05)
    run_epoch(training, 1)
    average, batch = training.team.members[0].average, training.team.train.batch(range(96))
    assert_close(average.eval()(batch).logits, average.train()(batch).logits, 1e-2)


def test_prunes_losses():
    assert size_loss(torch.ones(8), 0.75) == 1
    assert size_loss(torch.tensor([1.0, 0]), 0.75) == 0.25
    assert low_loss(torch.tensor([0.9, 0.1, 0.8, 0.3]), 0.5) == pytest.approx((0.4 + 0.2) / 2)


def test_prune_starts_as_erm_and_keeps_no_such_epoch():
    model, batch = model_and_batch("prune", epochs=100)
    assert not gradients(total_loss(model.loss(model(batch), batch, FIRST)), model.selector.parameters()).any()
    assert [model.is_selectable(epoch) for epoch in (9, 10)] == [False, True]


def test_a_hard_mask_keeps_an_edge_with_its_probability():
    batch = load_dataset("spmotif-0.9").train.batch(range(400))
    scores = torch.tensor(0.8).logit().expand(batch.num_edges).requires_grad_()
    mask = hard_mask(scores, edge_noise(batch, undirected=False), 0.2)
    assert mask.unique().tolist() == [0, 1]
    assert mask.mean().item() == pytest.approx(0.8, abs=0.02)
    assert gradients(mask.sum(), [scores]).mean() > 0


def test_dives_overlap():
    assert overlap(torch.tensor([[1.0, 1, 0], [1, 0, 1]])) == pytest.approx(1 / 3)
    assert overlap(torch.tensor([[1.0, 0], [1, 0], [0, 1]])) == pytest.approx(1 / 3)


def test_dive_has_three_different_members_at_any_profile():
    def members(**settings):
        choices = Choices(methods=["dive", "sugar-ens"], datasets=["spmotif-0.9"], seeds=[1], set=settings)
        return [run.job.members for run in make_plan(find_tables("1-untuned")[0], choices).runs]

    assert members() == [10, 3]
    assert members(members=4) == [4, 4]
    assert len({flat(member).sum().item() for member in started("dive").team.members}) == 3


def test_imolds_size_term():
    model, batch = model_and_batch("imold")
    with torch.no_grad():
        model.gate.second.weight.zero_(), model.gate.second.bias.zero_()
    assert model.loss(model(batch), batch, LATE)["size"].item() == pytest.approx(0.4 * 0.5)


def test_a_code_follows_its_rows_only_in_training():
    book, rows = Codebook(2, 1), torch.tensor([[1.0], [3]])
    book.codes.copy_(torch.tensor([[1.0], [100]]))
    assert book.eval()(rows).tolist() == [[1], [1]]
    assert book.codes.tolist() == [[1], [100]]
    book.train()(rows)
    assert book.codes[:, 0].tolist() == pytest.approx([(0.9 * 1 + 0.1 * 4) / (0.9 + 0.1 * 2), 100])


def test_a_weight_average_includes_imolds_codes():
    models = [model_and_batch("imold", codes=3)[0] for _ in range(2)]
    for model, value in zip(models, (1, 5), strict=True):
        model.codebook.codes.fill_(value)
    assert average_parameters(models).codebook.codes.unique().tolist() == [3]


def test_imolds_gradient_is_clipped():
    training = started("imold", size_weight=1000, codes=10)
    run_epoch(training, 0)
    found = [parameter.grad for parameter in training.team.members[0].parameters() if parameter.grad is not None]
    assert torch.nn.utils.get_total_norm(found) == pytest.approx(5, rel=1e-3)


def test_aias_adversary_cannot_remove_what_is_stable():
    blended = blend(Mask(torch.ones(3, 1), torch.tensor([1, 0.0])), Mask(torch.rand(3, 1), torch.tensor([0.2, 0.2])))
    assert blended.nodes.tolist() == [[1]] * 3
    assert blended.edges.tolist() == pytest.approx([1, 0.2])


@pytest.mark.parametrize("layer", ["gcn", "gin"])
def test_aias_two_objectives_each_move_their_own_part(layer):
    def parts(reference):
        model, batch = model_and_batch("aia", layer=layer)
        with reference_kernels(reference):
            losses = model.loss(model(batch), batch, LATE)
            attack = losses.pop("attack") + losses.pop("attack_share")
            others = [parameter for name, parameter in model.named_parameters() if not name.startswith("adversary")]
            assert not gradients(attack, others).any()
            assert not gradients(total_loss(losses), model.adversary.parameters()).any()
            assert all(module.training for module in model.modules())
            return gradients(attack, model.adversary.parameters())

    assert_close(parts(reference=False), parts(reference=True), 1e-2)
