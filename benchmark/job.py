"""A job trains one model or one pool. It is plain data, and its key names its record."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..baselines import Method, Settings, SubgraphMethod, registry
from ..baselines.pools import Pool, plain
from ..baselines.registry import TRAINERS, Entry
from ..baselines.settings import keyed, settings_class
from ..datasets import InputError, Request, Source
from ..datasets.files import digest

# Raise this with any change to the runner, the layers or the kernels that changes results beyond rounding.
PROTOCOL = 1
SINGLE = "model"  # the one read-out of a single model
MEAN_MEMBER = "member"  # not a predictor, but the mean of the members' own scores


@dataclass(frozen=True)
class Trainer:
    """A method trained once, a method's plain pool, or a registered pool."""

    name: str
    pooled: bool

    @property
    def entry(self) -> Entry:
        return registry.find(self.name, *TRAINERS)

    @property
    def pool(self) -> type[Pool] | None:
        if self.entry.kind == "pool":
            return self.entry.target
        return plain.PlainPool if self.pooled else None

    @property
    def method(self) -> type[Method]:
        return self.entry.target.member if self.entry.kind == "pool" else self.entry.target

    @property
    def settings_classes(self) -> list[Any]:
        return [settings_class(owner) for owner in (self.method, self.pool) if owner]

    @property
    def readouts(self) -> dict[str, Entry]:
        """The registered read-outs that apply."""
        scores_edges = issubclass(self.method, SubgraphMethod)
        available = registry.entries("read-out") if self.pooled else []
        return {entry.label: entry for entry in available if scores_edges or not entry.needs_edge_scores}

    @property
    def versions(self) -> dict[str, int | str]:
        versions = registry.versions(self.method)
        if self.pool is plain.PlainPool:
            return versions | {"+": plain.VERSION}
        return versions | (registry.versions(self.pool) if self.pool else {})


@dataclass(frozen=True)
class Recipe:
    """What a method's name in a table stands for: what to train, and how to read it out."""

    name: str
    label: str
    trainer: Trainer
    readout: str

    @classmethod
    def named(cls, name: str) -> Recipe:
        name = name.strip().lower()
        first, plus, readout = name.partition("+")
        entry = registry.find(first, "method", "pool") if plus else registry.find(first, *TRAINERS, "row")
        if entry.kind == "row":
            meaning = cls.named(entry.target)
            return cls(name, entry.label, meaning.trainer, meaning.readout)
        if not plus:
            pooled = entry.kind == "pool"
            return cls(name, entry.label, Trainer(first, pooled), entry.target.readout if pooled else SINGLE)
        trainer = Trainer(first, pooled=True)
        if readout != MEAN_MEMBER and registry.find(f"+{readout}", "read-out").label not in trainer.readouts:
            raise InputError(f"{name!r} needs edge scores, which {first} does not give. Try {first}+ens or {first}+wa.")
        return cls(name, f"{entry.label} + {readout}", trainer, readout)


@dataclass(frozen=True)
class Job:
    trainer: Trainer
    request: Request
    seed: int
    settings: dict[str, Any]
    pool_settings: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.trainer.name}{' pool' * self.trainer.pooled} on {self.dataset}, seed {self.seed}"

    @property
    def source(self) -> Source:
        return self.request.source

    @property
    def dataset(self) -> str:
        return self.identity["dataset"]["name"]

    @property
    def method_settings(self) -> Settings:
        return settings_class(self.trainer.method)(**self.settings)

    @property
    def members(self) -> int:
        return self.pool_settings.get("members", 1)

    @property
    def is_oracle(self) -> bool:
        return self.trainer.method.is_oracle(self.method_settings)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that changes the result, and nothing else."""
        values = (self.settings, self.pool_settings)
        layer = {
            e.name: e.version for e in registry.entries("layer") if e.name == f"layer={self.settings.get('layer')}"
        }
        return {
            "protocol": PROTOCOL,
            "trainer": self.trainer.name,
            "versions": self.trainer.versions | layer,
            "settings": [keyed(cls, own) for cls, own in zip(self.trainer.settings_classes, values, strict=False)],
            "dataset": self.source.identity,
            "seed": self.seed,
        }

    @cached_property
    def key(self) -> str:
        return digest(self.identity)

    def stream(self, *purpose: str | int) -> int:
        """A seed for one use, so that no use of random numbers shifts another's."""
        return int(digest([self.seed, *purpose]), 16) >> 1
