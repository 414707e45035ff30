"""A random forest (Breiman 2001) on Morgan fingerprints (Rogers and Hahn 2010): the chemist's baseline.

Paper: https://doi.org/10.1023/A:1010933404324
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor
from torch_geometric.data import Batch

from ..datasets import Classification, GraphSet, Problem, Regression
from .core.method import Fit, Method, Output
from .core.registry import register
from .core.settings import Settings, setting

FLOOR = 1e-9  # keeps the logarithm of a probability of 0 finite


@dataclass(frozen=True)
class ForestSettings(Settings):
    """The forest's settings.

    Args:
        trees: the number of trees, for each label.
        leaf_size: the fewest molecules in a leaf.
    """

    trees: PositiveInt = 500
    leaf_size: PositiveInt = setting(1, grid=(1, 2, 5, 10))


def unpack(fingerprint: Tensor) -> Tensor:
    """[graphs, bytes] -> [graphs, 8·bytes] of 0 and 1"""
    return (fingerprint.unsqueeze(2) >> torch.arange(7, -1, -1, device=fingerprint.device) & 1).flatten(1)


@register("fingerprint-rf", "Fingerprint RF", version=1)
class FingerprintForest(Method):
    """A random forest on Morgan fingerprints. It needs molecules.

    scikit-learn fits it, and its nodes are kept as tensors, so that it is stored and applied like any other model.
    Unless the task is one class per molecule, each label has its own forest, fitted on the molecules that have it.
    """

    settings: ForestSettings
    inputs = ("fingerprint",)
    roots: Tensor  # [forests·trees]
    bit: Tensor  # [nodes] the bit that a node tests
    next_node: Tensor  # [nodes, 2] where a 0 and a 1 lead; a leaf leads to itself
    shares: Tensor  # [nodes, classes] or, for one label, its mean [nodes, 1]

    def __init__(self, settings: ForestSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        for name in ("roots", "bit", "next_node", "shares"):
            self.register_buffer(name, torch.empty(0))

    def prepare(self, train: GraphSet, fit: Fit) -> GraphSet:
        from scipy.sparse import csr_matrix
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        seed = int(torch.randint(2**31, (), device="cpu"))
        size = {"n_estimators": self.settings.trees, "min_samples_leaf": self.settings.leaf_size, "random_state": seed}
        bits = unpack(train.fields["fingerprint"]).byte().cpu().numpy()
        if isinstance(self.task, Classification):
            self.adopt(RandomForestClassifier(**size).fit(bits, train.y.cpu().numpy()))
            return train
        # On 0s and 1s, the squared error chooses the same splits as the Gini index. The shares of bits are Breiman's.
        is_regression = isinstance(self.task, Regression)
        targets = self.task.scaled(train.y) if isinstance(self.task, Regression) else train.y
        forests = []
        for y in targets.T.cpu().numpy():
            known = ~np.isnan(y)
            forest = RandomForestRegressor(max_features=1 / 3 if is_regression else "sqrt", **size)
            forests.append(forest.fit(csr_matrix(bits[known]), y[known]))
        self.adopt(*forests)
        return train

    def adopt(self, *forests: Any) -> None:
        """Take over the trees of fitted scikit-learn forests: one for classes, or else one for each label."""
        trees = [estimator.tree_ for forest in forests for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum(sizes) - sizes
        children = np.concatenate([np.stack([tree.children_left, tree.children_right], 1) for tree in trees])
        shares = np.concatenate([tree.value[:, 0] for tree in trees], dtype=np.float32)
        if isinstance(self.task, Classification):  # training may lack a class
            shares = shares @ np.eye(self.task.outputs, dtype=np.float32)[forests[0].classes_]
        itself = np.arange(len(children))[:, None]
        arrays = {
            "roots": roots.astype(np.int32),
            "bit": np.concatenate([tree.feature for tree in trees]).clip(min=0).astype(np.int16),
            "next_node": np.where(children < 0, itself, children + roots.repeat(sizes)[:, None]).astype(np.int32),
            "shares": shares,
        }
        self.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})

    def load_state_dict(self, state_dict: Any, strict: bool = True, assign: bool = False) -> Any:
        """A forest's size is known only once it is fitted, so its tensors are replaced, not filled."""
        for name, tensor in state_dict.items():
            setattr(self, name, tensor.to(self.roots.device))

    def forward(self, batch: Batch) -> Output:
        bits = unpack(batch.fingerprint)
        return Output(self.logits(bits), bits.float())

    def logits(self, bits: Tensor) -> Tensor:
        """[graphs, bits] -> [graphs, outputs]"""
        leaves = self.shares[self._leaves(bits)]
        if isinstance(self.task, Classification):
            return (leaves.mean(1) + FLOOR).log()
        means = leaves.view(len(bits), self.task.outputs, -1).mean(2)
        return means if isinstance(self.task, Regression) else means.logit(eps=1e-6)

    def _leaves(self, bits: Tensor) -> Tensor:
        """The leaf that each graph reaches in each tree: [graphs, trees]. Finished paths are dropped."""
        nodes = self.roots.long().repeat(len(bits))
        moving = torch.arange(len(nodes), device=bits.device)
        while len(moving):
            here = nodes[moving]
            answers = bits[moving // len(self.roots), self.bit[here].long()]
            nodes[moving] = below = self.next_node[here, answers].long()
            moving = moving[below != here]
        return nodes.view(len(bits), -1)
