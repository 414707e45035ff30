"""The files of Zhang et al. 2022. The layout is that which their code reads, and is untried on the real files.

A file is a dict saved by torch.save. `x` is [nodes, features], or in the synthetic files [snapshots, nodes, features].
`train` and `test` are dicts of lists, with one [2, edges] tensor per snapshot: the links as `edge_index_list`, and the
linked and unlinked pairs to score as `pedges` and `nedges`. `test` has the category of links withheld from `train`.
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
    if not (isinstance(x, Tensor) and x.dim() >= 2 and x.shape[:-2] in ((), (snapshots,)) and x.isfinite().all()):
        raise InputError(
            f"{path} has no finite node features x of the shape [nodes, features] or [{snapshots}, nodes, features]. "
            + REMEDY
        )
    features = x.detach().float().expand(snapshots, -1, -1)
    return _series(features, content, "train", path), _series(features, content, "test", path)


def _series(x: Tensor, content: dict[str, Any], part: str, path: Path) -> Series:
    lists = content[part] if isinstance(content.get(part), dict) else {}

    def edges_of(key: str) -> list[Tensor]:
        listed, where = lists.get(key), f"[{part!r}][{key!r}]"
        if not isinstance(listed, list | tuple) or len(listed) != len(x):
            raise InputError(f"{path} has no list of {len(x)} snapshots at {where}. {REMEDY}")
        return [_checked(edges, x.size(1), f"Snapshot {t} of {where} in {path}") for t, edges in enumerate(listed)]

    links = [distinct_links(edges) for edges in edges_of("edge_index_list")]
    if "pedges" not in lists and "nedges" not in lists:
        return Series(x, links)
    return Series(x, links, list(zip(edges_of("pedges"), edges_of("nedges"), strict=True)))


def _checked(edges: Any, nodes: int, where: str) -> Tensor:
    if isinstance(edges, Tensor) and not edges.numel():
        return torch.empty(2, 0, dtype=torch.long)
    is_shaped = isinstance(edges, Tensor) and edges.dim() == 2 and len(edges) == 2
    if not (is_shaped and ((edges >= 0) & (edges < nodes) & (edges % 1 == 0)).all()):
        raise InputError(f"{where} is not [2, edges] of pairs of the nodes 0 to {nodes - 1}. {REMEDY}")
    return edges.long()


def first_side(series: tuple[Series, ...], path: Path) -> int:
    """In a bipartite graph whose sides are numbered one after the other, where the second starts."""
    lower, higher = torch.cat([links for each in series for links in each.links], 1)
    if lower.max() >= higher.min():
        raise InputError(f"The links of {path} do not all join a low-numbered side to a high-numbered one. {REMEDY}")
    return int(lower.max()) + 1
