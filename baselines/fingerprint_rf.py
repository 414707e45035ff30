"""A random forest (Breiman 2001) on Morgan fingerprints (Rogers and Hahn 2010): the chemist's baseline."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor
from torch_geometric.data import Batch

from ..datasets import GraphSet, Problem
from .method import Fit, Method, Output
from .registry import register
from .settings import Settings, setting

FLOOR = 1e-9  # keeps the logarithm of a probability of 0 finite


@dataclass(frozen=True)
class ForestSettings(Settings):
    trees: PositiveInt = 500
    leaf_size: PositiveInt = setting(1, grid=(1, 2, 5, 10))


def unpack(fingerprint: Tensor) -> Tensor:
    """[graphs, bytes] -> [graphs, 8·bytes] of 0 and 1"""
    return (fingerprint.unsqueeze(2) >> torch.arange(7, -1, -1, device=fingerprint.device) & 1).flatten(1)


@register("fingerprint-rf", "Fingerprint RF", version=1)
class FingerprintForest(Method):
    """A random forest on Morgan fingerprints. It needs molecules.

    scikit-learn fits it, and its nodes are kept as tensors, so that it is stored and applied like any other model.
    """

    settings: ForestSettings
    needs_classes = True
    inputs = ("fingerprint",)
    roots: Tensor  # [trees]
    bit: Tensor  # [nodes] the bit that a node tests
    next_node: Tensor  # [nodes, 2] where a 0 and a 1 lead; a leaf leads to itself
    shares: Tensor  # [nodes, classes]

    def __init__(self, settings: ForestSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        for name in ("roots", "bit", "next_node", "shares"):
            self.register_buffer(name, torch.empty(0))

    def prepare(self, train: GraphSet, fit: Fit) -> GraphSet:
        from sklearn.ensemble import RandomForestClassifier

        seed = int(torch.randint(2**31, (), device="cpu"))
        forest = RandomForestClassifier(
            self.settings.trees, min_samples_leaf=self.settings.leaf_size, random_state=seed
        )
        self.adopt(forest.fit(unpack(train.fields["fingerprint"]).byte().cpu().numpy(), train.y.cpu().numpy()))
        return train

    def adopt(self, forest: Any) -> None:
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum(sizes) - sizes
        children = np.concatenate([np.stack([tree.children_left, tree.children_right], 1) for tree in trees])
        shares = np.zeros((len(children), self.task.outputs), np.float32)
        shares[:, forest.classes_] = np.concatenate([tree.value[:, 0] for tree in trees])
        arrays = {
            "roots": roots,
            "bit": np.concatenate([tree.feature for tree in trees]).clip(min=0),
            "next_node": np.where(
                children < 0, np.arange(len(children))[:, None], children + roots.repeat(sizes)[:, None]
            ),
            "shares": shares,
        }
        self.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})

    def load_state_dict(self, state_dict: Any, strict: bool = True, assign: bool = False) -> Any:
        """A forest's size is known only once it is fitted, so its tensors are replaced, not filled."""
        for name, tensor in state_dict.items():
            setattr(self, name, tensor.to(self.roots.device))

    def forward(self, batch: Batch) -> Output:
        bits = unpack(batch.fingerprint)
        node = self.roots.expand(len(bits), -1)
        while not torch.equal(node, below := self.next_node[node, bits.gather(1, self.bit[node])]):
            node = below
        return Output((self.shares[node].mean(1) + FLOOR).log(), bits.float())
