"""A job trains one model or one pool. It is plain data, and its key names its record."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

from ...baselines import Method, Settings, SubgraphMethod
from ...baselines.core import registry
from ...baselines.core.registry import TRAINABLE, Entry
from ...baselines.core.settings import keyed, settings_class
from ...baselines.pools import Pool, plain
from ...datasets import DataRequest, Dataset, InputError, Source
from ...datasets.core.code_hash import ROOT, Code, code_from, stamped
from ...datasets.storage.files import digest

# Raise this with any change to the training loop, the layers or the kernels that changes results beyond rounding.
PROTOCOL = 1
SINGLE = "model"  # the one read-out of a single model
MEAN_MEMBER = "member"  # not a predictor, but the mean of the members' own scores


@cache
def training_code() -> Code:
    """The files that train and score every job, as far as they have been edited."""
    return code_from(ROOT / "benchmark" / "training" / "procedures" / "__init__.py")


@lru_cache(maxsize=2)
def _load(source: Source, max_train: int, max_eval: int) -> Dataset:
    return source.load().capped(max_train, max_eval)


@dataclass(frozen=True)
class ModelSpec:
    """A method trained once, a method's plain pool, or a registered pool."""

    name: str
    pooled: bool

    @property
    def entry(self) -> Entry:
        """Its entry in the registry."""
        return registry.find(self.name, *TRAINABLE)

    @property
    def pool(self) -> type[Pool] | None:
        """The pool's class, or None for a single model."""
        if self.entry.kind == "pool":
            return self.entry.target
        return plain.PlainPool if self.pooled else None

    @property
    def method(self) -> type[Method]:
        """The class of the model, or of each member."""
        return self.entry.target.member if self.entry.kind == "pool" else self.entry.target

    @property
    def settings_classes(self) -> list[Any]:
        """The method's settings class, then any pool's."""
        return [settings_class(owner) for owner in (self.method, self.pool) if owner]

    @property
    def readouts(self) -> dict[str, Entry]:
        """The registered read-outs that apply."""
        scores_edges = issubclass(self.method, SubgraphMethod)
        available = registry.entries("read-out") if self.pooled else []
        available = [entry for entry in available if entry.only_for in (None, self.name)]
        return {entry.label: entry for entry in available if scores_edges or not entry.needs_edge_scores}

    def parts(self, layer: str | None) -> list[Entry]:
        """Everything registered that its models are made of."""
        parts = registry.lineage(self.method) + (registry.lineage(self.pool) if self.pool else [])
        return parts + [entry for entry in registry.entries("layer") if entry.name == f"layer={layer}"]

    def versions(self, layer: str | None) -> dict[str, int | str]:
        """The version of each of its parts, for a key."""
        versions = {entry.name: entry.version for entry in self.parts(layer)}
        if self.pool is plain.PlainPool:
            versions["+"] = plain.VERSION
        return versions


@dataclass(frozen=True)
class RowSpec:
    """What a method's name in a table stands for: what to train, and how to read it out."""

    name: str
    label: str
    model_spec: ModelSpec
    readout: str

    @classmethod
    def named(cls, name: str) -> RowSpec:
        """The meaning of a name such as "ciga", "ciga+ens" or "sugar-wa"."""
        name = name.strip().lower()
        first, plus, readout = name.partition("+")
        entry = registry.find(first, "method", "pool") if plus else registry.find(first, *TRAINABLE, "row")
        if entry.kind == "row":
            meaning = cls.named(entry.target)
            return cls(name, entry.label, meaning.model_spec, meaning.readout)
        if not plus:
            pooled = entry.kind == "pool"
            return cls(name, entry.label, ModelSpec(first, pooled), entry.target.readout if pooled else SINGLE)
        model_spec = ModelSpec(first, pooled=True)
        if (
            readout != MEAN_MEMBER
            and (read := registry.find(f"+{readout}", "read-out")).label not in model_spec.readouts
        ):
            need = (
                f"is only for {read.only_for}" if read.only_for else f"needs edge scores, which {first} does not give"
            )
            raise InputError(f"{name!r} {need}. Try {first}+ens or {first}+wa.")
        return cls(name, f"{entry.label} + {readout}", model_spec, readout)


@dataclass(frozen=True)
class Job:
    """One training: a model or pool, on one data set, with one seed and all its settings."""

    model_spec: ModelSpec
    data_request: DataRequest
    seed: int
    settings: dict[str, Any]
    pool_settings: dict[str, Any]

    def __str__(self) -> str:
        name = f"{self.model_spec.name} pool" if self.model_spec.pooled else self.model_spec.name
        return f"{name} on {self.dataset}, seed {self.seed}"

    @property
    def source(self) -> Source:
        """Its data set."""
        return self.data_request.source

    @property
    def dataset(self) -> str:
        """The name of its data set."""
        return self.identity["dataset"]["name"]

    @property
    def method_settings(self) -> Settings:
        """`settings` as the method's own settings class."""
        return settings_class(self.model_spec.method)(**self.settings)

    @property
    def members(self) -> int:
        """How many models it trains."""
        return self.pool_settings.get("members", 1)

    @property
    def is_oracle(self) -> bool:
        """Whether the method is given the true environments."""
        return self.model_spec.method.is_oracle(self.method_settings)

    @property
    def flips_coins(self) -> bool:
        """Whether the method reads environments that are only random."""
        return self.model_spec.method.reads_environments() and not self.is_oracle

    @property
    def parts(self) -> list[Entry]:
        """The registered method, pool and layer that it uses, with those that they build on."""
        return self.model_spec.parts(self.settings.get("layer"))

    @property
    def code(self) -> Code:
        """The user's files, and those of ours that were edited."""
        return training_code() | {file: stamp for entry in self.parts for file, stamp in entry.code.items()}

    @property
    def caps(self) -> tuple[int, int]:
        """The most graphs in training and in each other split, where 0 is all."""
        return self.settings.get("max_train", 0), self.settings.get("max_eval", 0)

    def load_data(self) -> Dataset:
        """Its data set within those caps."""
        return _load(self.source, *self.caps)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that changes the result, and nothing else."""
        values = (self.settings, self.pool_settings)
        return {
            "protocol": stamped(PROTOCOL, training_code()),
            "trainer": self.model_spec.name,
            "versions": self.model_spec.versions(self.settings.get("layer")),
            "settings": [
                keyed(cls, given) for cls, given in zip(self.model_spec.settings_classes, values, strict=False)
            ],
            "dataset": self.source.identity,
            "seed": self.seed,
        }

    @cached_property
    def key(self) -> str:
        """A hash of `identity`, which names its record."""
        return digest(self.identity)

    def stream(self, *purpose: str | int) -> int:
        """A seed for one use, so that no use of random numbers shifts another's."""
        return int(digest([self.seed, *purpose]), 16) >> 1
