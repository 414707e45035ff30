from itertools import combinations

import numpy as np
import pytest
import torch

from helpers import (
    assert_close,
    awkward_graphs,
    flat,
    gradients,
    job_for,
    run_epoch,
    setup_for,
    started,
    train,
)
from sugarbench.baselines.core.method import total_loss
from sugarbench.baselines.nn import reverse_edges, subgraph, top_r
from sugarbench.baselines.pools import Aggregate, Average, JointStep, Member, TrainedPool, Vote, greedy
from sugarbench.baselines.pools.predictors import average_parameters, estimate_statistics, merge_scores, vote
from sugarbench.baselines.pools.sampler import sample_edges
from sugarbench.baselines.pools.sugar import similarity, unit_range
from sugarbench.baselines.pools.sugar_released import FlippedAggregate, misplaced_embedding
from sugarbench.benchmark.planning.job import RowSpec
from sugarbench.benchmark.tools.contracts import LATE
from sugarbench.benchmark.training.team import Step, losses_of
from sugarbench.datasets import Classification, InputError, load_dataset


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("erm+ens", {}),
        ("ciga+ens", {}),
        ("gsat+ens", {}),
        ("sugar", {}),
        ("sugar", {"fast": False}),
        ("sugar", {"sampler": "independent"}),
        ("sugar", {"beta": 0}),
        ("sugar", {"sampler": "none"}),
        ("sugar", {"rho": 1}),
        ("sugar", {"sampler": "none", "dropout": 0.1}),
        ("sugar", {"sampler": "none", "beta": 0}),
        ("sugar-released", {}),
    ],
)
def test_members_start_alike_and_differ_after_one_epoch(name, settings):
    training = started(name, **settings)
    pairs = list(combinations(training.team.members, 2))
    noisy = settings in ({"sampler": "none"}, {"rho": 1})
    for first, second in pairs:
        assert torch.equal(flat(first), flat(second)) != noisy
        assert (flat(first) - flat(second)).std() < 0.02 * flat(first).std()
    run_epoch(training, 0)
    assert not any(torch.allclose(flat(first), flat(second), atol=1e-4) for first, second in pairs)


@pytest.mark.parametrize("shared", [True, False])
def test_the_sampler_keeps_the_floor_and_shares_positions_by_edge_count(shared):
    graphs = awkward_graphs(0, 200)
    kept = sample_edges(graphs, 4, 0.7, shared, undirected=False)
    patterns = {}
    for count, own in zip(graphs.edge_counts, kept.split(graphs.edge_counts.tolist(), 1), strict=True):
        assert own.sum(1).tolist() == [min(count, max(count * 7 // 10, 1))] * 4
        patterns.setdefault(count, set()).add(str(own.tolist()))
    assert all(len(seen) == 1 for seen in patterns.values()) == shared
    assert not torch.equal(kept[0], kept[1])


def test_the_sampler_drops_both_directions_together():
    graphs = load_dataset("spmotif-0.9-clean").train[:50]
    batch, kept = graphs.batch(range(50)), sample_edges(graphs, 3, 0.9, True, undirected=True)
    assert torch.equal(kept, kept[:, reverse_edges(batch.edge_index, batch.num_nodes)])
    assert kept.sum(1).tolist() == [2 * (graphs.edge_counts // 2 * 9 // 10).sum()] * 3


def test_a_dropped_edge_is_absent_and_its_nodes_stay():
    team = started("sugar").team
    whole, thinned = team.train.batch(range(4)), team.batch(0, np.arange(4))
    assert torch.equal(thinned.edge_index, whole.edge_index[:, team.kept[0, : whole.num_edges]])
    assert torch.equal(thinned.x, whole.x)
    assert [graph.num_edges for graph in thinned.to_data_list()] == (team.train.edge_counts[:4] * 95 // 100).tolist()


def test_diversity_worked_example():
    assert similarity(torch.tensor([[1.0, 0, 1], [1, 1, 0]]), graphs=1) == pytest.approx(0.64)


def test_scores_are_scaled_over_the_edges_that_a_member_has():
    w = unit_range(torch.tensor([[2.0, 0, 4, 3]]), torch.tensor([[True, False, True, True]]))
    assert w[0].tolist() == pytest.approx([0, 0, 1, 0.5], abs=1e-5)


def test_diversity_keeps_its_meaning_in_a_small_pool():
    training_data = setup_for("sugar", members=2, beta=2)
    step = JointStep(
        training_data.train.batch([0]), torch.tensor([[1.0, 0, 1], [1, 1, 0]]), torch.ones(2, 3, dtype=torch.bool)
    )
    assert training_data.new_pool().loss(step)["diversity"] == pytest.approx(2 * 9 * 0.64, rel=1e-4)


def test_diversity_changes_the_gradient():
    found = []
    for beta in (0, 1):
        team = started("sugar", beta=beta).team
        terms = losses_of(team, Step(np.tile(np.arange(8), (3, 1)), LATE))
        found.append(gradients(sum(total_loss(each) for each in terms if each), team.members[0].scorer.parameters()))
    assert not torch.allclose(*found, atol=1e-3)


def test_the_released_code_pools_the_first_embeddings_and_compares_by_position():
    training_data = setup_for("sugar-released", members=2, ratio=0.5)
    model, batch = training_data.new_model(), training_data.train.batch(range(3))
    out = model(batch)
    two_graphs = int(subgraph(batch, out.extra["chosen"], batch.x).ptr[2])
    assert model.settings.alpha == 2
    assert_close(misplaced_embedding(out, batch)[:2].sum(0), out.extra["nodes"][:two_graphs].sum(0))

    # By position, (2, 1) and (2, 1) become (2, −10), which scale to (1, 0), though the 2s are on different edges.
    graphs = awkward_graphs(0, 200)
    batch = graphs.batch(np.flatnonzero(graphs.edge_counts == 3)[:1])
    scores = torch.tensor([[2.0, 1, 0], [0, 2, 1]])
    assert training_data.new_pool().diversity(JointStep(batch, scores, scores > 0)) == pytest.approx(0.64, rel=1e-4)


def test_mean_and_maximum_pick_different_edges():
    scores = torch.tensor([[3.0, -3, 1], [-3, 2, 1]])
    assert (merge_scores(scores, "mean").argmax(), merge_scores(scores, "max").argmax()) == (2, 0)


def test_soft_and_hard_votes_disagree():
    predictions = torch.tensor([[[0.9, 0.1]], [[0.4, 0.6]], [[0.4, 0.6]]])
    assert vote(predictions, False, Classification(2))[0, 0] == pytest.approx(0.567, abs=1e-3)
    assert vote(predictions, True, Classification(2)).argmax() == 1


def test_a_tied_hard_vote_goes_to_the_likelier_class():
    assert vote(torch.tensor([[[0.6, 0.4]], [[0.1, 0.9]]]), True, Classification(2)).argmax() == 1


@pytest.mark.parametrize("name", ["ciga", "gsat", "cal", "disc"])
@torch.no_grad()
def test_identical_members_give_that_member(name):
    training_data = setup_for(name)
    members = tuple(Member(index, training_data.new_model()) for index in range(3))
    batch = training_data.validations["val"].batches[0]
    for combined in (Vote(members), Aggregate(members, "mean"), Aggregate(members, "max")):
        assert_close(combined(batch).values, members[0](batch).values)
    assert_close(flat(average_parameters([member.model for member in members])), flat(members[0].model), 1e-6)


def test_weights_average():
    models = [torch.nn.Linear(1, 1, bias=False) for _ in range(3)]
    for model, value in zip(models, (1, 2, 6), strict=True):
        torch.nn.init.constant_(model.weight, value)
    assert average_parameters(models).weight.item() == 3
    assert models[0].weight.item() == 1


def test_what_a_method_learns_in_a_buffer_is_averaged_too():
    models = [torch.nn.Module() for _ in range(3)]
    for model, value in zip(models, (1, 2, 6), strict=True):
        model.register_buffer("prototype", torch.tensor(float(value)))
        model.register_buffer("steps", torch.tensor(value))
    average = average_parameters(models)
    assert (average.prototype.item(), average.steps.item()) == (3, 1)


def test_statistics_are_a_fresh_cumulative_average_with_dropout_off():
    model = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.BatchNorm1d(1))
    model[1].running_mean.fill_(100)
    estimate_statistics(model, [torch.tensor([[v - 1.0], [v + 1.0]]) for v in (1, 2, 6)])
    assert (model[1].running_mean.item(), model[1].running_var.item()) == pytest.approx((3, 2))
    assert not (model[1].training)
    assert model[1].momentum == 0.1


def test_an_average_gets_new_statistics_but_a_single_member_is_untouched():
    training_data = setup_for("erm")
    members = tuple(Member(index, training_data.new_model()) for index in range(2))
    pool = TrainedPool(members, lambda predictor: 0, lambda: training_data.train.batches(32))
    assert Average(members[:1], pool).averaged is members[0]
    before = members[0].model.encoder.stack.running.clone()
    assert not torch.allclose(Average(members, pool).averaged.model.encoder.stack.running, before)
    assert torch.equal(members[0].model.encoder.stack.running, before)


def test_greedy_accepts_ties_and_rejects_what_lowers_the_score():
    members = tuple(Member(index, torch.nn.Identity()) for index in range(4))
    scores = {(0,): 70, (1,): 90, (2,): 80, (3,): 60, (1, 2): 89, (1, 0): 90, (1, 0, 3): 95}
    pool = TrainedPool(members, lambda predictor: scores[tuple(m.index for m in predictor.members)], list)
    assert [member.index for member in greedy(pool, Vote).members] == [1, 0, 3]


def test_shared_epochs_train_one_model_that_the_members_start_from():
    training = started("erm+ens", epochs=3, shared_epochs=2)
    fresh = training.data.new_model().head.weight
    first, second, _ = (member.head.weight for member in training.team.members)
    assert torch.equal(first, second)
    assert not torch.equal(first, fresh)

    trained = train(setup_for("erm+ens", epochs=3, shared_epochs=2))
    assert [member["epoch"] for member in trained.members] == [3, 3, 3]
    assert trained.members[0]["curve"][:2] == [None, None]
    assert not torch.equal(trained.weights[0]["head.weight"], trained.weights[1]["head.weight"])
    assert job_for("sugar", shared_epochs=0).key == job_for("sugar").key
    with pytest.raises(InputError, match="shared_epochs=3 leaves"):
        job_for("sugar", epochs=3, shared_epochs=3)


def test_the_released_sampler_has_the_same_draws_in_every_run():
    """Its mildest member damages a motif in only a few graphs of a hundred, which no draw of ours does."""
    graphs, pool = load_dataset("spmotif-0.9").train, setup_for("sugar-released", members=10).new_pool()
    kept = pool.sample_edges(graphs)
    torch.manual_seed(1)
    assert torch.equal(kept, pool.sample_edges(graphs))
    graph = torch.repeat_interleave(torch.from_numpy(graphs.edge_counts))
    damaged = [len(graph[graphs.fields["edge_gt"] & ~member].unique()) / len(graphs) for member in kept]
    assert 0.015 < min(damaged) < 0.045


def test_the_released_aggregate_merges_flipped_scores():
    training = started("sugar-released")
    member, batch = Member(0, training.team.members[0]), training.team.train.batch(range(4))
    scores, merged = member(batch).edge_scores, FlippedAggregate((member,), "mean")(batch).edge_scores
    is_top = top_r(batch, scores, 0.25)
    assert torch.equal(merged[is_top], scores[is_top])
    assert torch.equal(merged[~is_top], -10 * scores[~is_top])
    assert RowSpec.named("sugar-released").readout == "agg-released"
    assert "agg-released" not in RowSpec.named("sugar").model_spec.readouts
