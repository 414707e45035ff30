"""All members' losses in one call, for a loss that is a function of each graph's outputs and labels alone."""

import copy
from collections.abc import Sequence
from typing import Any, NoReturn

import torch

from ....baselines import Method, Output, Progress
from ....baselines.core.method import Losses
from ....baselines.nn.layout import CannotStackError
from .model import Snapshot, differing, with_values
from .supply import LazyBatch, Supplied


class VectorisedLoss:
    """A method's `loss` under `torch.vmap`. Real-valued settings in which the members differ become tensors.

    The loss is given no weights, no state, no random numbers, and nothing that has a row for each node or edge. One
    that reaches for any of them raises, having changed nothing, and can then be called for each member in turn.
    """

    def __init__(self, members: Sequence[Method], device: torch.device) -> None:
        self.count, self.settings = len(members), members[0].settings
        values = {
            name: [getattr(each.settings, name) for each in members]
            for name in differing([m.settings for m in members])
        }
        real = [name for name, each in values.items() if all(isinstance(value, float) for value in each)]
        self.values = {name: torch.tensor(values[name], device=device) for name in real}
        self.hidden = tuple(name for name in values if name not in real)
        self.bare = copy.copy(members[0])
        vars(self.bare).update(_parameters=_Withheld(), _buffers=_Withheld(), _modules=_Withheld())

    def __call__(self, out: Output, supplied: Supplied, progress: Progress) -> Losses:
        """Each term for all members: [members]."""
        layout = supplied.layout
        extra = {name: x for name, x in out.extra.items() if layout.level_of(x, name) == "graphs"}
        withheld: Any = _Withheld()

        def loss(values: Losses, outputs: Losses, extra: Losses, fields: Losses) -> Losses:
            vars(self.bare)["settings"] = with_values(self.settings, values, self.hidden)
            scores = None if out.edge_scores is None else withheld
            member_out = Output(**outputs, edge_scores=scores, extra=dict.fromkeys(out.extra, withheld) | extra)
            batch = LazyBatch(withheld, num_graphs=layout.graphs.counts[0], **fields)
            before = Snapshot(self.bare)
            losses = self.bare.loss(member_out, batch, progress)
            if not before.holds():
                raise CannotStackError("The loss sets an attribute of its model.")
            return losses

        outputs = {"logits": out.logits, "embedding": out.embedding}
        by_member = (
            {name: x.unflatten(0, (self.count, -1)) for name, x in tensors.items()}
            for tensors in (outputs, extra, supplied.graph_fields)
        )
        return torch.vmap(loss)(self.values, *by_member)


class _Withheld:
    """Fails at any use."""

    def _refuse(self, *_: Any) -> NoReturn:
        raise CannotStackError("The loss needs more than each graph's outputs.")

    __getattr__ = __call__ = __contains__ = __getitem__ = __iter__ = __len__ = __bool__ = _refuse
