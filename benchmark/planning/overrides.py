"""Settings given from outside, and how they combine with the defaults into a job."""

from __future__ import annotations

import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...baselines import SubgraphMethod
from ...baselines.core import registry
from ...baselines.core.settings import names, resolve
from ...baselines.nn.encoder import require_edge_weights
from ...datasets import DataRequest, InputError, Source
from ...datasets.core.errors import unknown
from .job import Job, ModelSpec, RowSpec

FROM_FLAGS = "--set"  # the origin of what the command line sets


@dataclass(frozen=True)
class Override:
    """One value, for the cells that match all its `scopes`: names of methods and of data sets."""

    scopes: tuple[str, ...]
    name: str
    value: Any
    origin: str = field(default="", compare=False)  # in words, for `sugarbench settings`
    is_budget: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return f"{'.'.join((*self.scopes, self.name))}={self.value}"

    def applies(self, row_spec: RowSpec, source: Source) -> bool:
        """Whether it sets something for this row on this data set."""
        in_scope = {row_spec.name, row_spec.model_spec.name, source.name}.issuperset(self.scopes)
        return in_scope and self.name in setting_names([row_spec.model_spec])


def setting_names(model_specs: Iterable[ModelSpec]) -> list[str]:
    """The names of all settings that any of these have."""
    return sorted({name for model_spec in model_specs for cls in model_spec.settings_classes for name in names(cls)})


def read_toml(path: Path) -> dict[str, Any]:
    """A user's TOML file. Raises `InputError` if it cannot be read."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r} ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{str(path)!r} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{str(path)!r} is not valid TOML: {error}. Correct it there.") from None


def parse(values: Mapping[str, Any], datasets: Collection[str] = (), origin: str = "") -> list[Override]:
    """From {"ciga.alpha": 2} or {"spmotif-0.9": {"ciga": {"alpha": 2}}}. Narrower ones come later, and so win."""
    overrides = [replace(override, origin=origin) for override in _flatten(values, (), datasets)]
    return sorted(overrides, key=lambda override: len(override.scopes))


def _flatten(values: Mapping[str, Any], scopes: tuple[str, ...], datasets: Collection[str]) -> Iterator[Override]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, (*scopes, _scope(key, datasets)), datasets)
            continue
        scope, _, name = key.strip().lower().rpartition(".")
        override = Override((*scopes, _scope(scope, datasets)) if scope else scopes, name, value)
        _check_name(override)
        yield override


def _scope(name: str, datasets: Collection[str]) -> str:
    if name.lower() in datasets:
        return name.lower()
    try:
        return DataRequest(name).declared.name
    except InputError:
        return RowSpec.named(name).name


def _check_name(override: Override) -> None:
    known = {entry.name for entry in registry.entries(*registry.TRAINABLE, "row")}
    scoped = [scope for scope in override.scopes if scope.partition("+")[0] in known]
    valid = setting_names(ModelSpec(RowSpec.named(name).model_spec.name, pooled=True) for name in scoped or known)
    if override.name not in valid:
        raise unknown(f"{scoped[0]} setting" if scoped else "setting", override.name, valid)


def make_job(row_spec: RowSpec, request: DataRequest, seed: int, overrides: Sequence[Override]) -> Job:
    """The job with the method's defaults, changed by the data set and then by `overrides`."""
    _require_procedure(row_spec, request.source)
    values = []
    for cls in row_spec.model_spec.settings_classes:
        changes = winning_overrides(cls, row_spec, request.source, overrides)
        values.append(resolve(cls, {name: override.value for name, override in changes.items()}))
    settings, pool_settings = values[0], values[1] if len(values) > 1 else {}
    row_spec.model_spec.settings_classes[0](**settings)  # so that its __post_init__ can object before any training
    if issubclass(row_spec.model_spec.method, SubgraphMethod):  # any other is refused when it first gives a weight
        require_edge_weights(settings["layer"], row_spec.name)
    if pool_settings.get("shared_epochs", 0) >= settings["epochs"]:
        raise InputError(
            f"shared_epochs={pool_settings['shared_epochs']} leaves the members none of the {settings['epochs']} "
            "epochs to part in. Give fewer."
        )
    return Job(row_spec.model_spec, request, seed, settings, pool_settings)


def winning_overrides(
    cls: Any, row_spec: RowSpec, source: Source, overrides: Sequence[Override]
) -> dict[str, Override]:
    """By setting. Later wins: the data set's backbone, the presets of the settings class for it, then `overrides`."""
    presets = getattr(cls, "presets", {}).get(source.kind, {})
    beyond_budget = getattr(cls, "beyond_budget", ())
    overrides = [override for override in overrides if not (override.is_budget and override.name in beyond_budget)]
    in_order = [
        *(Override((), name, value, "the data set") for name, value in source.settings.items()),
        *(Override((), name, value, f"the method's preset for {source.kind} sets") for name, value in presets.items()),
        *(override for override in overrides if override.applies(row_spec, source)),
    ]
    return {override.name: override for override in in_order}


def _require_procedure(row_spec: RowSpec, source: Source) -> None:
    model_spec, procedure = row_spec.model_spec, source.procedure
    if procedure in model_spec.method.procedures and (source.follows.takes_pools or not model_spec.pooled):
        return
    able = ", ".join(
        sorted(e.name for e in registry.entries("method", "link method") if procedure in e.target.procedures)
    )
    raise InputError(f"{row_spec.name} cannot run on {source.name}: {source.follows.refusal.format(able=able)}.")


def require_known_settings(source: Source) -> None:
    """Refuse a data set whose `settings` have a name that no method has, since it would silently do nothing."""
    known = setting_names(ModelSpec(entry.name, pooled=True) for entry in registry.entries(*registry.TRAINABLE))
    for name in source.settings:
        if name not in known:
            raise unknown(f"setting of the data set {source.name}", name, known)
