"""What a model is apart from its weights, and whether all of that can be seen."""

from dataclasses import fields, is_dataclass
from types import FunctionType
from typing import Any

from torch import Tensor, nn

from ....baselines import Settings
from ....baselines.nn.layout import CannotStackError, MemberAxis

MODULES_OWN = frozenset(vars(nn.Module())) - {"training"}
MODULE_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def blueprint(model: nn.Module) -> str:
    """All of a model but its settings and its tensors' values. Models can be stacked only if this is equal.

    Raises `CannotStackError` for a model that could hold state which neither this nor a checkpoint would show.
    """
    parts = []
    for name, module in model.named_modules():
        plain = {key: value for key, value in attributes(module).items() if not isinstance(value, Settings)}
        for key, value in plain.items():
            if not _is_plain(value):
                raise CannotStackError(f"Its attribute {key!r}, a {type(value).__name__}, may differ between models.")
        if _has_hooks(module):
            raise CannotStackError("It has PyTorch hooks, which a stack would not call.")
        shapes = {key: tensor.shape[1:] for key, tensor in tensors(module).items() if isinstance(module, MemberAxis)}
        parts.append((name, type(module), plain, shapes))
    return repr(parts)


def attributes(module: nn.Module) -> dict[str, Any]:
    """Those that are no parameter, buffer or part."""
    return {name: value for name, value in vars(module).items() if name not in MODULES_OWN}


def tensors(module: nn.Module) -> dict[str, Tensor]:
    """Its own parameters and buffers."""
    return {name: tensor for name, tensor in (module._parameters | module._buffers).items() if tensor is not None}


def _is_plain(value: Any) -> bool:
    """Whether it cannot change, and its `repr` says all of it."""
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    if is_dataclass(value):
        is_frozen = getattr(value, "__dataclass_params__").frozen  # noqa: B009
        return is_frozen and all(field.repr and _is_plain(getattr(value, field.name)) for field in fields(value))
    if isinstance(value, FunctionType):
        return value.__closure__ is None
    return value is None or isinstance(value, int | float | str)


def _has_hooks(module: nn.Module) -> bool:
    on_weights = (each._backward_hooks or each._post_accumulate_grad_hooks for each in module.parameters(recurse=False))
    return any(getattr(module, name) for name in MODULE_HOOKS) or any(on_weights)
