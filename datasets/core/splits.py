"""Rules that divide graphs into training, validation and test. Each returns one of those three names per graph."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from .graphs import GraphSet

NAMES = ("train", "val", "test")


def groups_of(keys: Iterable[Hashable]) -> dict[Any, list[int]]:
    """The positions of each key, with the keys in order of first appearance."""
    groups = defaultdict(list)
    for position, key in enumerate(keys):
        groups[key].append(position)
    return groups


def by_group_size(keys: Sequence[Hashable]) -> list[str]:
    """OGB's scaffold rule. From the largest down, a group goes to the first split that it keeps within 80, 90, 100%."""
    names, train, val = [""] * len(keys), 0, 0
    for group in sorted(groups_of(keys).values(), key=lambda group: (len(group), group[0]), reverse=True):
        if train + len(group) <= 0.8 * len(keys):
            name, train = "train", train + len(group)
        elif train + val + len(group) <= 0.9 * len(keys):
            name, val = "val", val + len(group)
        else:
            name = "test"
        for position in group:
            names[position] = name
    return names


def in_sequence(groups: Iterable[Sequence[int]], count: int, train: float = 0.8, val: float = 0.1) -> list[str]:
    """Whole groups go to training while fewer than its share are placed, then to validation likewise, then to test."""
    names, placed = [""] * count, 0
    for group in groups:
        name = NAMES[(placed >= int(train * count)) + (placed >= int(train * count) + int(val * count))]
        for position in group:
            names[position] = name
        placed += len(group)
    return names


def by_order(values: Sequence[Any]) -> list[str]:
    """The lowest 80% train and the highest 10% test. Equal values stay together.

    Where few values leave a split empty, the highest is tested all the same, and the one before it validates.
    """
    groups = [group for _, group in sorted(groups_of(values).items())]
    names = in_sequence(groups, len(values))
    sides = [names[group[0]] for group in groups]
    if len(groups) > 1:
        sides[-1] = "test"
    if "val" not in sides and sides.count("train") > 1:
        sides[sides.count("train") - 1] = "val"
    for group, side in zip(groups, sides, strict=True):
        for position in group:
            names[position] = side
    return names


def at_random(count: int) -> list[str]:
    """80%, 10% and 10% by a fixed random draw."""
    return by_order(np.random.RandomState(0).permutation(count).tolist())


def divide(graphs: GraphSet, names: Sequence[str]) -> dict[str, GraphSet]:
    """The three splits, from the name of each graph's."""
    positions = groups_of(names)
    return {name: graphs.select(positions[name]) for name in NAMES}
