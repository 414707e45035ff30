"""Settings: frozen dataclasses whose type annotations say what is valid."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_type_hints

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
)

from ...datasets import InputError
from ..nn import LAYERS

T = TypeVar("T")
Share = Annotated[float, Field(gt=0, le=1)]
Probability = Annotated[float, Field(gt=0, lt=1)]
PAPER_EPOCHS = 40
KINDS = ("motif", "molecule", "image", "text", "other")  # of the sets of graphs


def setting(default: T, grid: Iterable[T] = (), unkeyed_at: Any = MISSING) -> T:
    """Declare a field of a settings class.

    Args:
        default: its value unless the user or the data set gives another.
        grid: the values that `--tune` draws from. Real numbers that span a factor of ten stand for all between them.
        unkeyed_at: for a setting that is added to a released method, the value at which the method behaves as before.
            At that value it is left out of a record's key, so earlier records stay valid.
    """
    return field(default=default, metadata={"grid": tuple(grid), "unkeyed_at": unkeyed_at})


def _known_layer(name: str) -> str:
    if name.lower() not in LAYERS:
        raise ValueError(f"It should be one of {', '.join(LAYERS)}")
    return name.lower()


@dataclass(frozen=True)
class Settings:
    """What every method has. A data set replaces these defaults with its own backbone."""

    # By kind of data set: other defaults, and other grids.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    preset_grids: ClassVar[Mapping[str, Mapping[str, tuple[Any, ...]]]] = {}

    epochs: PositiveInt = PAPER_EPOCHS
    batch_size: PositiveInt = 128
    lr: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.0
    max_train: NonNegativeInt = 0  # 0 is all graphs
    max_eval: NonNegativeInt = 0
    layer: Annotated[str, AfterValidator(_known_layer)] = "gin"
    depth: PositiveInt = 4
    width: PositiveInt = 128
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    pooling: Literal["sum", "mean", "max"] = "sum"
    fast: bool = setting(True, unkeyed_at=True)
    virtual_node: bool = setting(False, unkeyed_at=False)
    backbone_norm: bool = setting(True, unkeyed_at=True)
    lr_drop_at: Share = setting(1.0, unkeyed_at=1.0)  # the share of the epochs after which every rate is a tenth

    def scaled(self, epochs: int) -> int:
        """A number of epochs that is meant for a run of 40, in proportion to this run."""
        return max(round(epochs * self.epochs / PAPER_EPOCHS), min(epochs, 1))


def settings_class(owner: type) -> Any:
    """The class that a method or pool names in its annotation `settings: …`."""
    annotated = next(cls for cls in owner.__mro__ if "settings" in inspect.get_annotations(cls))
    return inspect.get_annotations(annotated, eval_str=True)["settings"]


def names(cls: Any) -> list[str]:
    """The names of a settings class's fields."""
    return [entry.name for entry in fields(cls)]


def grids(cls: Any, kind: str) -> dict[str, tuple[Any, ...]]:
    """The values that `--tune` draws from for each setting of `cls`, on data sets of this kind."""
    declared = {entry.name: entry.metadata["grid"] for entry in fields(cls) if entry.metadata.get("grid")}
    return declared | dict(getattr(cls, "preset_grids", {}).get(kind, {}))


def resolve(cls: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting of `cls`, checked and in its declared type: from `given`, which may hold text, or its default."""
    return {entry.name: _convert(cls, entry.name, given.get(entry.name, entry.default)) for entry in fields(cls)}


def keyed(cls: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """The part of `values` that belongs in a record's key."""
    frozen = {entry.name: entry.metadata.get("unkeyed_at", MISSING) for entry in fields(cls)}
    return {name: value for name, value in values.items() if value != frozen[name]}


def restored(cls: Any, stored: Mapping[str, Any]) -> Any:
    """The settings of a trained model. One that was added since has the value at which it changes nothing."""
    added = {entry.name: entry.metadata.get("unkeyed_at", MISSING) for entry in fields(cls)}
    return cls(**{name: value for name, value in added.items() if value is not MISSING} | dict(stored))


def _convert(cls: Any, name: str, value: Any) -> Any:
    try:
        return _adapter(cls, name).validate_python(value)
    except ValidationError as error:
        rule = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input", "It", 1)
        raise InputError(f"The setting {name}={value} is not valid. {rule}.") from None


@cache
def _adapter(cls: Any, name: str) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(cls, include_extras=True)[name], config=ConfigDict(allow_inf_nan=False))
