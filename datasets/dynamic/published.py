"""The COLLAB and Yelp files of Zhang et al. 2022. The layout is recalled from their code, and untried on the files.

A file is a dict saved by torch.save: `x` [nodes, features], and under `train` and `test` a dict whose
`edge_index_list` has one [2, edges] tensor per snapshot. `test` has the category of links withheld from `train`.
"""

import pickle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..core.errors import InputError
from .series import Series, distinct_links

REMEDY = "Get it again, or save it in the layout that the documentation's page on data gives."


def read_series(path: Path, snapshots: int) -> tuple[Series, Series]:
    """The series to train on, and that of the withheld links."""
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, ValueError, EOFError, OSError, KeyError, IndexError, pickle.UnpicklingError):
        raise InputError(f"{path} is damaged, or holds more than plain tensors in dicts and lists. {REMEDY}") from None
    x = content.get("x") if isinstance(content, dict) else None
    if not (isinstance(x, Tensor) and x.dim() == 2 and x.isfinite().all()):
        raise InputError(f"{path} has no finite node features x of the shape [nodes, features]. {REMEDY}")
    features = x.detach().float().expand(snapshots, -1, -1)
    seen, withheld = (Series(features, _links(content, part, snapshots, path)) for part in ("train", "test"))
    return seen, withheld


def _links(content: dict[str, Any], part: str, snapshots: int, path: Path) -> list[Tensor]:
    listed = content[part].get("edge_index_list") if isinstance(content.get(part), dict) else None
    if not isinstance(listed, list | tuple) or len(listed) != snapshots:
        raise InputError(f"{path} has no list of {snapshots} snapshots at [{part!r}]['edge_index_list']. {REMEDY}")
    nodes = len(content["x"])
    for number, edges in enumerate(listed):
        shaped = isinstance(edges, Tensor) and edges.dim() == 2 and len(edges) == 2
        if not (shaped and ((edges >= 0) & (edges < nodes) & (edges % 1 == 0)).all() and (edges[0] != edges[1]).any()):
            raise InputError(
                f"Snapshot {number} of {part} in {path} is not [2, edges] of links between the nodes 0 to {nodes - 1}. "
                + REMEDY
            )
    return [distinct_links(edges.long()) for edges in listed]


def first_side(series: tuple[Series, ...], path: Path) -> int:
    """In a bipartite graph whose sides are numbered one after the other, where the second starts."""
    lower, higher = torch.cat([links for each in series for links in each.links], 1)
    if lower.max() >= higher.min():
        raise InputError(f"The links of {path} do not all join a low-numbered side to a high-numbered one. {REMEDY}")
    return int(lower.max()) + 1
