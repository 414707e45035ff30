"""What GOOD's sets share: their backbone, their schedule and their splits without the shift."""

from numpy.random import RandomState

from ..core.dataset import ID_VAL
from ..core.graphs import GraphSet
from ..core.source import Validation

BACKBONE = {
    "layer": "gin",
    "depth": 3,
    "width": 300,
    "pooling": "mean",
    "dropout": 0.5,
    "batch_size": 32,
    "lr_drop_at": 0.75,
}
PAPER_BUDGET = {"epochs": 200}
ENVIRONMENT = "environment"
OTHER_DOMAINS = Validation(None, "has other domains than both training and test")
WEAKER_BIAS = Validation(None, "has a bias between those of training and test")


def divide_pool(pool: GraphSet, held_out: int, rng: RandomState) -> dict[str, GraphSet]:
    """Two random sets of `held_out` graphs validate and test without the shift, and the others train."""
    order = rng.permutation(len(pool))
    return {
        "train": pool.select(order[2 * held_out :]),
        ID_VAL: pool.select(order[:held_out]),
        "iid_test": pool.select(order[held_out : 2 * held_out]),
    }
