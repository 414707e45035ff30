"""One model whose tensors hold those of all members."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from functools import cache
from operator import is_
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from ....baselines import Method, Settings
from ....baselines.nn.layout import CannotStackError, MemberAxis
from .blueprint import attributes, blueprint, tensors


class StackedModel:
    """The members stay ordinary models, whose tensors become views into `model`'s.

    `model` lacks whatever it could not keep apart: any tensor without a member axis, and any setting in which the
    members differ. A forward pass that needs one of them fails, and so never gives one member another's.
    """

    def __init__(self, members: Sequence[Method]) -> None:
        _require_untied(members)
        self.members, self.model = members, copy.deepcopy(members[0])
        self.links: list[tuple[nn.Parameter, list[nn.Parameter]]] = []
        self._views: list[tuple[Mapping[str, Any], str, Tensor, int]] = []
        self.require_alike()
        for module, *parts in zip(self.model.modules(), *(member.modules() for member in members), strict=True):
            for name, value in attributes(module).items():
                if isinstance(value, Settings):
                    setattr(module, name, shared_settings([getattr(part, name) for part in parts]))
            for name in tensors(module):
                if isinstance(module, MemberAxis):
                    self._join(module, name, parts)
                else:
                    delattr(module, name)

    def require_alike(self) -> None:
        """A member that a hook has changed would not be what the stack runs."""
        expected = blueprint(self.model)
        if any(blueprint(member) != expected for member in self.members):
            raise CannotStackError("It changes its own attributes while it trains.")
        self._snapshots = [Snapshot(module) for member in self.members for module in member.modules()]

    def require_unchanged(self) -> None:
        """The same, quickly enough for every step. Also, each member's tensors must still be part of the stack's."""
        if not all(snapshot.holds() for snapshot in self._snapshots):
            self.require_alike()
        for held, name, tensor, address in self._views:
            if held[name] is not tensor or tensor.data_ptr() != address:
                raise CannotStackError("It replaces its weights while it trains, where it could change them in place.")

    def follow_freezing(self) -> None:
        """Spare the gradients that no member wants."""
        for stacked, parts in self.links:
            stacked.requires_grad_(any(part.requires_grad for part in parts))

    def share_gradients(self, sparing: Collection[int] = ()) -> None:
        """Add each member's part of the stack's gradient to any that its own loss gave it.

        The members `sparing` have left an output unused that others used. Alone, the weights behind it would get no
        gradient, and so no step of Adam, where here they get zeros.
        """
        for stacked, parts in self.links:
            if stacked.grad is None:
                continue
            for number, (part, gradient) in enumerate(zip(parts, stacked.grad.split(1), strict=True)):
                if part.requires_grad and (number not in sparing or gradient.any()):
                    part.grad = gradient if part.grad is None else part.grad + gradient
            stacked.grad = None

    def _join(self, module: nn.Module, name: str, owners: list[nn.Module]) -> None:
        parts = [getattr(owner, name) for owner in owners]
        joined, is_parameter = torch.cat([part.detach() for part in parts]), isinstance(parts[0], nn.Parameter)
        for owner, part, view in zip(owners, parts, joined.split(1), strict=True):
            part.data = view
            self._views.append((owner._parameters if is_parameter else owner._buffers, name, part, part.data_ptr()))
        if is_parameter:
            joined = nn.Parameter(joined)
            self.links.append((joined, parts))
        setattr(module, name, joined)


class Snapshot:
    """The objects that a module's attributes are at one moment."""

    def __init__(self, module: nn.Module) -> None:
        self.attributes, self.values = vars(module), list(vars(module).values())

    def holds(self) -> bool:
        """Whether they are still the very same."""
        return len(self.attributes) == len(self.values) and all(map(is_, self.attributes.values(), self.values))


def _require_untied(members: Sequence[Method]) -> None:
    modules = [module for member in members for module in member.modules() if isinstance(module, MemberAxis)]
    addresses = [tensor.data_ptr() for module in modules for tensor in tensors(module).values() if tensor.numel()]
    if len(set(addresses)) < len(addresses):
        raise CannotStackError("Some of its layers, or of its pool's members, share their weights.")


def differing(settings: Sequence[Any]) -> list[str]:
    """The names of the settings that are not equal for all."""
    names = [field.name for field in fields(settings[0])]
    return [name for name in names if any(getattr(each, name) != getattr(settings[0], name) for each in settings)]


def shared_settings(settings: Sequence[Any]) -> Any:
    """The settings that all have. Reading one in which they differ raises `CannotStackError`."""
    return with_values(settings[0], {}, tuple(differing(settings)))


def with_values(settings: Any, values: Mapping[str, Any], hidden: tuple[str, ...]) -> Any:
    """A copy with these values, unchecked, and without the `hidden` settings."""
    cls: Any = type(settings)
    changed: Any = object.__new__(_hiding(cls, hidden))
    vars(changed).update(vars(settings), **values)
    return changed


@cache
def _hiding(cls: type, names: tuple[str, ...]) -> type:
    def refuse(_: Any) -> NoReturn:
        raise CannotStackError(f"It reads a setting in which the members differ, among {', '.join(names)}.")

    return type(cls.__name__, (cls,), {name: property(refuse) for name in names})
