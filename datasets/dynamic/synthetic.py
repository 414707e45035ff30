"""Generated parts: a graph of communities, and features that leak the next snapshot's links (Zhang et al. 2022)."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from .series import Series, non_links

NODES, COMMUNITIES, SNAPSHOTS, LINKS, WITHIN = 1000, 10, 16, 3000, 0.5
FEATURES = 32
SWING, TEST_LEAK = 0.05, 0.1
FIT_STEPS, FIT_RATE, FIT_DECAY = 100, 0.05, 0.1


def communities() -> Series:
    """Each snapshot keeps half the last one's links, and half of its new ones lie within a community."""
    generator = torch.Generator().manual_seed(0)
    community = torch.arange(NODES) % COMMUNITIES
    x = torch.randn(COMMUNITIES, FEATURES, generator=generator)[community]
    x += torch.randn(NODES, FEATURES, generator=generator)
    pairs = torch.triu_indices(NODES, NODES, 1)
    within = community[pairs[0]] == community[pairs[1]]
    linked, links = torch.zeros_like(within), []
    for _ in range(SNAPSHOTS):
        kept = _some(linked, LINKS // 2, generator)
        inside = round(WITHIN * (LINKS - len(kept)))
        new = (
            _some(within & ~linked, inside, generator),
            _some(~within & ~linked, LINKS - len(kept) - inside, generator),
        )
        linked = torch.zeros_like(within).index_fill_(0, torch.cat([kept, *new]), True)
        links.append(pairs[:, linked])
    return Series(x.expand(SNAPSHOTS, -1, -1), links)


def _some(among: Tensor, count: int, generator: torch.Generator) -> Tensor:
    places = among.nonzero().squeeze(1)
    return places[torch.randperm(len(places), generator=generator)[:count]]


def leak_schedule(mean: float, snapshots: int, shifted_from: int) -> list[float]:
    """p(t) = clip(p̄ + 0.05·cos t, 0, 1), but 0.1 where snapshot t + 1 is `shifted_from` or later."""
    return [
        TEST_LEAK if t + 1 >= shifted_from else min(max(mean + SWING * math.cos(t), 0), 1) for t in range(snapshots - 1)
    ]


def with_leak(series: Series, shares: Sequence[float]) -> Series:
    """32 more features at each time t, fitted to a sample of links of which shares[t] are in snapshot t + 1.

    They are scaled to the deviation of the other features.
    """
    nodes, leaks = series.x.size(1), []
    for t, (share, coming) in enumerate(zip(shares, series.links[1:], strict=True)):
        generator, count = torch.Generator().manual_seed(t), coming.size(1)
        true = coming[:, torch.randperm(count, generator=generator)[: round(share * count)]]
        sample = torch.cat([true, non_links(coming, count - true.size(1), nodes, 0, generator)], 1)
        fitted = fit_features(sample, nodes, generator)
        leaks.append(fitted * series.x[t].std() / fitted.std())
    leaks.append(torch.zeros(nodes, FEATURES))  # nothing is predicted from the last snapshot
    return replace(series, x=torch.cat([series.x, torch.stack(leaks)], 2))


@torch.enable_grad()
def fit_features(sample: Tensor, nodes: int, generator: torch.Generator) -> Tensor:
    """X for which σ(X_u·X_v) tells `sample` from as many fresh other pairs at each step: [nodes, 32]."""
    x, count = (0.1 * torch.randn(nodes, FEATURES, generator=generator)).requires_grad_(), sample.size(1)
    y = (torch.arange(2 * count) < count).float()
    optimizer = torch.optim.Adam([x], FIT_RATE, weight_decay=FIT_DECAY)
    for _ in range(FIT_STEPS):
        first, second = torch.cat([sample, non_links(sample, count, nodes, 0, generator)], 1)
        logits = (x.index_select(0, first) * x.index_select(0, second)).sum(1)
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(logits, y, reduction="sum").backward()
        optimizer.step()
    return x.detach()
