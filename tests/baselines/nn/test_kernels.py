"""Each compiled kernel against its plain-PyTorch reference, on seeded random inputs."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from helpers import ROOT, assert_close, awkward_graphs
from sugarbench.baselines.nn import BatchNorm, edge_graph, kernels, reference_kernels
from sugarbench.baselines.nn.kernels import Segments
from sugarbench.baselines.nn.kernels.matmul import add_outer_products, set_affine

SEEDS = range(12)


def leaf(*shape):
    return torch.randn(*shape).requires_grad_()


def statistics(*shape):
    return torch.stack([torch.randn(*shape), torch.rand(*shape) + 0.5], -2)


class Inputs:
    def __init__(self, seed):
        torch.manual_seed(seed)
        self.members, per_member = [(1, 1), (1, 7), (3, 1), (2, 40)][seed % 4]
        self.width = (5, 16, 32)[seed % 3]
        graphs = awkward_graphs(seed, self.members * per_member)
        if seed == 8:  # a batch of one graph without any edge
            graphs = next(each for each in (awkward_graphs(s, 1) for s in range(99)) if not each.edge_counts.sum())
        self.batch = graphs.batch(range(len(graphs)))
        self.nodes = Segments(self.batch.ptr[:: len(graphs) // self.members].contiguous(), self.batch.num_nodes)
        edges = self.batch.num_edges
        self.x = leaf(self.batch.num_nodes, self.width)
        self.e = leaf(edges, self.width) if seed % 2 and edges else torch.empty(0, 0)
        self.w = leaf(edges) if seed % 5 and edges else torch.empty(0)
        self.scale = torch.rand(self.batch.num_nodes) + 0.1
        self.training = seed % 6 != 5

    def per_member(self, *shape):
        return leaf(self.members, *shape)


def linear(i):
    return kernels.linear, [i.x, i.per_member(i.width, 2 * i.width), i.per_member(2 * i.width), i.nodes]


def gcn(i):
    return kernels.gcn_aggregate, [i.x, i.e, i.w, i.per_member(i.width), i.batch.edge_index, i.scale, i.nodes]


def gin(i):
    return kernels.gin_aggregate, [i.x, i.e, i.w, i.per_member(1), i.batch.edge_index, i.nodes]


def normalise(i):
    affine = i.per_member(i.width), i.per_member(i.width)
    return kernels.normalise, [i.x, *affine, statistics(i.members, i.width), i.nodes, i.training, 0.1, i.width != 16]


def gcn_stack(i):
    weights = i.per_member(2, i.width, i.width), i.per_member(2, 4, i.width), statistics(i.members, 2, i.width)
    return kernels.gcn_stack, [i.x, i.w, *weights, i.batch.edge_index, i.scale, i.nodes, i.training, 0.1]


def edge_mlp(i):
    d = i.width
    weights = i.per_member(2 * d, 4 * d), i.per_member(4 * d), i.per_member(4 * d, 1), i.per_member(1)
    edges = Segments(torch.searchsorted(i.batch.edge_index[0].contiguous(), i.nodes.ptr), i.batch.num_edges)
    return kernels.edge_mlp, [i.x, *weights, i.batch.edge_index, i.nodes, edges]


def pair_dots(i):
    return kernels.pair_dots, [*(leaf(i.batch.num_nodes, 2, i.width) for _ in "ab"), i.batch.edge_index]


def pair_sums(i):
    return kernels.pair_sums, [leaf(i.batch.num_edges, 2), leaf(i.batch.num_nodes, 2, i.width), i.batch.edge_index]


def pair_softmax(i):
    return kernels.pair_softmax, [leaf(i.batch.num_edges, 2), i.batch.edge_index, i.batch.num_nodes]


def pooling(how):
    def case(i):  # rounded, so that maxima tie; the last graph has no nodes
        return kernels.pool, [i.x.detach().round().requires_grad_(), i.batch.batch, i.batch.num_graphs + 1, how]

    case.__name__ = f"pool_{how}"
    return case


CASES = [linear, gcn, gin, normalise, gcn_stack, edge_mlp, pair_dots, pair_sums, pair_softmax]
CASES += map(pooling, ("sum", "mean", "max"))


def evaluate(case, seed, reference, second=False):
    kernel, args = case(Inputs(seed))
    leaves = [arg for arg in args if isinstance(arg, torch.Tensor) and arg.requires_grad]
    with reference_kernels(reference):
        out = kernel(*args)
        assert (type(out.grad_fn).__name__ == "_CompiledBackward") != reference
        above = torch.randn_like(out) * (torch.rand_like(out) < 0.7)
        found = torch.autograd.grad((out * above + second * out**2).sum(), leaves, create_graph=second)
        if second:
            found = torch.autograd.grad(sum(g.square().sum() for g in found), leaves, materialize_grads=True)
    return out, *found, *(arg for arg in args if isinstance(arg, torch.Tensor) and not arg.requires_grad)


@pytest.mark.parametrize("case", CASES)
def test_outputs_gradients_and_running_statistics_match(case):
    for seed in SEEDS:
        fast, plain = evaluate(case, seed, reference=False), evaluate(case, seed, reference=True)
        for actual, expected in zip(fast, plain, strict=True):
            assert_close(actual, expected, 5e-4)


def test_a_batch_norm_may_see_a_single_row_later_in_the_same_step():
    def gradient():
        norm = BatchNorm(3)
        return torch.autograd.grad(torch.cat([norm(x), norm(x[:1])]).exp().sum(), x)[0]

    x = leaf(5, 3)
    with reference_kernels():
        found = gradient()
    assert_close(found, gradient())


@pytest.mark.parametrize("case", CASES)
def test_second_derivatives_match(case):
    for seed in (1, 3):
        for actual, expected in zip(
            *(evaluate(case, seed, plain, second=True) for plain in (False, True)), strict=True
        ):
            assert_close(actual, expected, 5e-3)


@pytest.mark.parametrize("seed", SEEDS)
def test_selection_matches_with_tied_scores(seed):
    batch = Inputs(seed).batch
    scores, quota = torch.randn(batch.num_edges).round(), torch.randint(0, 22, (batch.num_graphs,))
    results = []
    for reference in (False, True):
        with reference_kernels(reference):
            (chosen,) = kernels.top_edges(scores, edge_graph(batch), quota)
            results.append((chosen, *kernels.induce(batch.edge_index, chosen, batch.num_nodes)))
    assert all(torch.equal(fast, plain) for fast, plain in zip(*results, strict=True))


@pytest.mark.parametrize(
    "shape",
    [(1, 1, 32), (5, 3, 16), (13, 300, 48), (13, 300, 64), (7, 9, 5), (70, 80, 96), (0, 4, 32), (4, 0, 32)],
)
def test_matrix_product(shape):
    rows, terms, columns = shape
    rng = np.random.default_rng(0)
    a, b, c = (rng.normal(size=size).astype(np.float32) for size in ((rows, terms), (terms, columns), (rows, columns)))
    bias = rng.normal(size=columns).astype(np.float32)

    result = np.full_like(c, np.nan)
    set_affine(result, a, b, bias)
    np.testing.assert_allclose(result, a @ b + bias, atol=1e-4)

    result = c.copy()
    add_outer_products(result, a.T.copy(), b)
    np.testing.assert_allclose(result, c + a @ b, atol=1e-4)


@pytest.mark.filterwarnings("ignore::numba.NumbaPerformanceWarning")
def test_a_product_refuses_a_matrix_that_is_not_contiguous():
    a, c = np.ones((32, 64), np.float32)[:, ::2], np.zeros((32, 32), np.float32)
    with pytest.raises(ValueError, match="shape"):
        set_affine(c, a, c.copy(), c[0].copy())
    with pytest.raises(ValueError, match="shape"):
        add_outer_products(c, a, c.copy())


@pytest.mark.parametrize("inputs, outputs", [(32, 64), (10, 32), (32, 3)])
def test_a_linear_layer_has_its_gradients_over_many_rows(inputs, outputs):
    generator, rows = torch.Generator().manual_seed(0), 1000
    shapes = (rows, inputs), (1, inputs, outputs), (1, outputs), (rows, outputs)
    *args, grad = (torch.randn(shape, generator=generator, requires_grad=True) for shape in shapes)
    members = kernels.Segments.whole(grad)
    fast, plain = (
        torch.autograd.grad(apply(*args, members), args, grad) for apply in (kernels.linear, kernels.linear.reference)
    )
    torch.testing.assert_close(fast, plain, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("case", [gcn, gin, gcn_stack, edge_mlp])
@pytest.mark.parametrize("index", [-1, 10_000])
def test_an_edge_to_a_missing_node_is_refused(case, index):
    inputs = Inputs(1)
    inputs.batch.edge_index[1, 0] = index
    kernel, args = case(inputs)
    with pytest.raises(ValueError, match="out of range"):
        kernel(*args)


def test_edge_weights_of_the_wrong_length_are_refused():
    inputs = Inputs(1)
    inputs.w = inputs.w[1:]
    for kernel, args in (gcn(inputs), gcn_stack(inputs)):
        with pytest.raises(ValueError, match="shape"):
            kernel(*args)


def test_compiled_code_is_cached_outside_the_package():
    assert not Path(set_affine.stats.cache_path).resolve().is_relative_to(ROOT.resolve() / "baselines")


FINGERPRINT = """
import torch
from sugarbench.baselines.nn import BatchNorm
torch.manual_seed(0)
x = torch.randn(700, 32, requires_grad=True)
out = BatchNorm(32, relu=True)(x)
out.square().sum().backward()
print(out.tolist(), x.grad.tolist())
"""


@pytest.mark.slow
def test_a_process_that_compiles_rounds_as_one_that_loads(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    cold, warm = (subprocess.check_output([sys.executable, "-c", FINGERPRINT], env=environment) for _ in range(2))
    assert list(tmp_path.rglob("*.nbc")) and hash(cold) == hash(warm)


@pytest.mark.parametrize("counts", [(150, 0, 420), (200, 200), (3, 1)])
def test_long_runs_are_summed_and_spread_as_short_ones_are(counts):
    runs, x = Segments(torch.tensor([0, *counts]).cumsum(0), sum(counts)), torch.randn(sum(counts), 3)
    sums = torch.stack([part.sum(0) for part in x.split(counts)])
    assert_close(runs.sum(x), sums)
    assert torch.equal(runs.spread(sums), sums.repeat_interleave(torch.tensor(counts), 0))
