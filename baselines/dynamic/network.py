"""DIDA's attention over a node's neighbours in all snapshots so far (Zhang et al. 2022)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..nn.kernels import pair_dots, pair_softmax, pair_sums

MOST_SNAPSHOTS = 50


class History:
    """Who attends to whom: (u, t) to every (v, s) with s ≤ t and u, v linked in snapshot s. Rows are t·nodes + u."""

    def __init__(self, links: Sequence[Tensor], nodes: int) -> None:
        edges = [torch.cat([snapshot, snapshot.flip(0)], 1) for snapshot in links]
        pairs = torch.cat(
            [edges[s] + nodes * edges[s].new_tensor([[t], [s]]) for t in range(len(edges)) for s in range(t + 1)], 1
        )
        self.pairs, self.rows = pairs[:, pairs[0].argsort(stable=True)], len(links) * nodes

    def softmax(self, scores: Tensor) -> Tensor:
        """Over all that each row attends to: [pairs, heads] -> the same."""
        return pair_softmax(scores, self.pairs, self.rows)


def sinusoids(times: int, width: int) -> Tensor:
    """A code for each time, of sines and cosines (Vaswani et al. 2017): -> [times, width]."""
    angles = torch.arange(times).unsqueeze(1) * 10_000.0 ** (-(torch.arange(width) // 2 * 2) / width)
    return torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos()) * width**-0.5


@dataclass(frozen=True)
class Attended:
    """What one layer has computed from the history, which its invariant and variant parts share."""

    h: Tensor  # [T, nodes, width]
    scores: Tensor  # [pairs, heads]
    weights: Tensor  # m_I, their softmax
    value: Tensor  # [T·nodes, heads, d]

    def messages(self, weights: Tensor, history: History) -> Tensor:
        """Each node's sum of its neighbours' values under these attention weights, in the shape of `h`."""
        return pair_sums(weights, self.value, history.pairs).view_as(self.h)


class AttentionLayer(nn.Module):
    """z_I = F(h + softmax(w) ⊙ Σ m_I·value) and z_V = F(Σ m_V·value). Unless `masked`, there is no w."""

    def __init__(self, width: int, heads: int, gated: bool, masked: bool) -> None:
        super().__init__()
        self.heads = heads
        self.times, self.time_map = nn.Parameter(sinusoids(MOST_SNAPSHOTS, width)), nn.Linear(width, width)
        self.project = nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.gate = nn.Parameter(torch.ones(())) if gated else None
        self.mask = nn.Parameter(torch.ones(width)) if masked else None

    def forward(self, x: Tensor, history: History) -> Attended:
        h = x + self.time_map(self.times[: len(x)]).unsqueeze(1)
        query, key, value = self.project(h.flatten(0, 1)).unflatten(1, (3, self.heads, -1)).unbind(1)
        scores = pair_dots(query * query.size(2) ** -0.5, key, history.pairs)
        return Attended(h, scores, history.softmax(scores), value)

    def invariant(self, seen: Attended, history: History) -> Tensor:
        """The invariant state, from the attention weights as they are."""
        messages = seen.messages(seen.weights, history)
        return self._feed_forward(seen.h + (messages if self.mask is None else self.mask.softmax(0) * messages))

    def variant(self, seen: Attended, history: History, released: bool) -> Tensor:
        """m_V is softmax(−m_I) as released, and softmax(−a) as described."""
        weights = history.softmax(-(seen.weights if released else seen.scores))
        return self._feed_forward(seen.messages(weights, history))

    def _feed_forward(self, x: Tensor) -> Tensor:
        return x + self.mlp(x) if self.gate is None else x.lerp(self.mlp(x), self.gate.sigmoid())
