from dataclasses import replace

import pytest
import torch
from torch_geometric.data import Batch, Data

from helpers import (
    assert_close,
    awkward_data,
    gradients,
    setup_for,
)
from sugarbench.baselines.core.method import total_loss
from sugarbench.baselines.nn import BatchNorm, Dropout, NormalisedScorer, reverse_edges, subgraph, top_r
from sugarbench.benchmark.tools.contracts import LATE
from sugarbench.benchmark.tools.plain_loop import PLAIN
from sugarbench.datasets import load_dataset


def star(edges):
    edge_index = torch.stack([torch.zeros(edges, dtype=torch.long), torch.arange(1, edges + 1)])
    return Data(x=torch.arange(edges + 1.0).unsqueeze(1), edge_index=edge_index)


@pytest.mark.parametrize(
    ("ratio", "edges", "kept"), [(0.6, 50, 30), (0.25, 5, 2), (0.55, 100, 55), (0.01, 3, 1), (1, 4, 4)]
)
def test_top_r_keeps_the_ceiling(ratio, edges, kept):
    assert top_r(Batch.from_data_list([star(edges)]), torch.randn(edges), ratio).sum() == kept


def test_top_r_is_per_graph_and_ties_go_to_the_earlier_edge():
    batch = Batch.from_data_list([star(4), star(0), star(2)])
    chosen = top_r(batch, torch.tensor([1.0, 2, 1, 1, -5, -4]), 0.5)
    assert chosen.tolist() == [True, True, False, False, False, True]
    part = subgraph(batch, chosen, batch.x)
    assert part.x.flatten().tolist() == [0, 1, 2, 0, 2]
    assert part.edge_index.tolist() == [[0, 0, 3], [1, 2, 4]]
    assert (part.batch.tolist(), part.ptr.tolist()) == ([0, 0, 0, 2, 2], [0, 3, 3, 5])


def test_reverse_edges():
    assert reverse_edges(torch.tensor([[0, 2, 1, 1, 3], [1, 1, 2, 0, 3]]), 4).tolist() == [3, 2, 1, 0, 4]


def test_batch_norm_is_pytorchs():
    ours, theirs = BatchNorm(5), torch.nn.BatchNorm1d(5)
    for training in (True, True, False):
        x = 3 * torch.randn(9, 5) + 2
        assert_close(ours.train(training)(x), theirs.train(training)(x))


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropout, x = Dropout(0.1), torch.ones(1001, 199)
    assert (dropout(x) == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert dropout(x).mean() == pytest.approx(1, abs=0.004)
    assert dropout.eval()(x) is x


def test_normalised_scorer_does_not_need_edges_grouped_by_graph():
    batch, scorer = awkward_data().train.batch(range(6)), NormalisedScorer(4, 0.0)
    scores, order = scorer(batch, batch.x), torch.randperm(batch.num_edges)
    batch.edge_index = batch.edge_index[:, order]
    assert_close(scorer(batch, batch.x), scores[order])


def counterparts(ours):
    """Functions that pick, from our parameters or gradients by name, each parameter of the plain PyG model in turn."""

    def affine(name):
        yield lambda t: t[f"{name}.weight"][0].T if t[f"{name}.weight"].dim() == 3 else t[f"{name}.weight"][0]
        yield lambda t: t[f"{name}.bias"][0]

    def vector(stack, layer, which):
        return lambda t: t[f"{stack}.vectors"][0, layer, which]

    def encoder(name):
        stack, layers, gcn = f"{name}.stack", range(ours.settings.depth), ours.settings.layer == "gcn"
        yield from affine(f"{name}.input")
        for n in layers:
            if gcn:
                yield from (vector(stack, n, 1), lambda t, n=n: t[f"{stack}.weight"][0, n].T, vector(stack, n, 0))
            else:
                yield lambda t, n=n: t[f"{stack}.layers.{n}.eps"][0]
                for part in ("first", "norm", "second"):
                    yield from affine(f"{stack}.layers.{n}.mlp.{part}")
            if ours.problem.edge_features:
                yield from affine(f"{stack}.bonds.{n}" if gcn else f"{stack}.layers.{n}.bond")
        for n in layers:
            yield from (vector(stack, n, 2), vector(stack, n, 3)) if gcn else affine(f"{stack}.norms.{n}")

    if hasattr(ours, "encoder"):
        return [*encoder("encoder"), *affine("head")]
    scorer, head = ([*affine(f"{name}.first"), *affine(f"{name}.second")] for name in ("scorer", "head"))
    return [*encoder("featurizer"), *scorer, *encoder("classifier"), *head]


@pytest.mark.parametrize("method", ["erm", "ciga"])
@pytest.mark.parametrize(
    ("layer", "pooling", "edge_features"),
    [("gcn", "mean", 0), ("gcn", "max", 3), ("gin", "sum", 3), ("gin", "mean", 0)],
)
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=["reference", "compiled"])
def test_our_models_are_the_plain_pyg_ones(method, layer, pooling, edge_features, dtype):
    data = load_dataset("spmotif-0.9").capped(6, 6)  # without tied scores, which PyG's topk breaks at will
    if edge_features:
        train = data.train.with_fields(edge_attr=torch.randn(data.train.edge_counts.sum(), edge_features))
        data = replace(data, splits=data.splits | {"train": train})
    training_data = setup_for(method, data, layer=layer, pooling=pooling, ratio=0.5)
    ours = training_data.new_model().to(dtype)
    batch = training_data.train.batch(range(6)).apply(lambda t: t.to(dtype) if t.is_floating_point() else t)
    plain, picks = PLAIN[method](ours.settings, ours.problem).to(dtype), counterparts(ours)
    for parameter, pick in zip(plain.parameters(), picks, strict=True):
        parameter.data = pick(dict(ours.named_parameters())).detach().clone()

    tolerance = 1e-4 if dtype == torch.float32 else 1e-9
    loss, expected = total_loss(ours.loss(ours(batch), batch, LATE)), plain.loss(batch)
    assert_close(loss, expected, tolerance)
    loss.backward()
    found = {name: parameter.grad for name, parameter in ours.named_parameters()}
    assert_close(
        torch.cat([pick(found).flatten() for pick in picks]), gradients(expected, plain.parameters()), tolerance
    )
    assert_close(ours.eval()(batch).logits, plain.eval()(batch)[0], tolerance)
