"""One model whose tensors hold those of all members."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from ....baselines import Method, Settings
from ....baselines.nn.layout import CannotStackError, MemberAxis

MODULES_OWN = frozenset(vars(nn.Module())) - {"training"}


def blueprint(model: nn.Module) -> str:
    """All of a model but its settings and its tensors' values. Models can be stacked only if this is equal."""
    parts = []
    for name, module in model.named_modules():
        plain = {key: value for key, value in _attributes(module).items() if not isinstance(value, Settings | Tensor)}
        shapes = {key: tensor.shape[1:] for key, tensor in _tensors(module).items() if isinstance(module, MemberAxis)}
        parts.append((name, type(module), plain, shapes))
    return repr(parts)


class StackedModel:
    """The members stay ordinary models, whose tensors become views into `model`'s.

    `model` lacks whatever it could not keep apart: any tensor without a member axis, and any setting in which the
    members differ. A forward pass that needs one of them fails, and so never gives one member another's.
    """

    def __init__(self, members: Sequence[Method]) -> None:
        self.members, self.model = members, copy.deepcopy(members[0])
        self.links: list[tuple[nn.Parameter, list[nn.Parameter]]] = []
        self.require_alike()
        for module, *parts in zip(self.model.modules(), *(member.modules() for member in members), strict=True):
            for name, value in _attributes(module).items():
                if isinstance(value, Settings):
                    setattr(module, name, shared_settings([getattr(part, name) for part in parts]))
                elif isinstance(value, Tensor):
                    delattr(module, name)
            for name in _tensors(module):
                if isinstance(module, MemberAxis):
                    self._join(module, name, [getattr(part, name) for part in parts])
                else:
                    delattr(module, name)

    def require_alike(self) -> None:
        """A member that a hook has changed would not be what the stack runs."""
        expected = blueprint(self.model)
        if any(blueprint(member) != expected for member in self.members):
            raise CannotStackError("The members differ in more than their weights and settings.")

    def follow_freezing(self) -> None:
        """Spare the gradients that no member wants."""
        for stacked, parts in self.links:
            stacked.requires_grad_(any(part.requires_grad for part in parts))

    def share_gradients(self) -> None:
        """Add each member's part of the stack's gradient to any that its own loss gave it."""
        for stacked, parts in self.links:
            if stacked.grad is None:
                continue
            for part, gradient in zip(parts, stacked.grad.split(1), strict=True):
                if part.requires_grad:
                    part.grad = gradient if part.grad is None else part.grad + gradient
            stacked.grad = None

    def _join(self, module: nn.Module, name: str, parts: list[Any]) -> None:
        joined = torch.cat([part.detach() for part in parts])
        for part, view in zip(parts, joined.split(1), strict=True):
            part.data = view
        if isinstance(parts[0], nn.Parameter):
            joined = nn.Parameter(joined)
            self.links.append((joined, parts))
        setattr(module, name, joined)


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


def _attributes(module: nn.Module) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if name not in MODULES_OWN}


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict(module.named_parameters(recurse=False)) | dict(module.named_buffers(recurse=False))
