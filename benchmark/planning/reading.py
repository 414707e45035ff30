"""Ways to read one trained job. None of them is in its key."""

from __future__ import annotations

from typing import Literal, NamedTuple, get_args

from ...datasets import InputError, Source
from ...datasets.core.dataset import ID_VAL
from ...datasets.core.errors import unknown

Rule = Literal["val", "id", "last"]
RULES: tuple[Rule, ...] = get_args(Rule)
# The split whose score chooses a pool's members and a search's trial. Except under "last", it chooses the epoch too.
CHOOSING_SPLIT: dict[Rule, str] = {"val": "val", "id": ID_VAL, "last": "val"}


class Reading(NamedTuple):
    """A read-out of the weights that a selection rule kept."""

    readout: str
    rule: Rule = "val"

    @property
    def name(self) -> str:
        """Its name in a record, such as "agg" or "agg@id"."""
        return self.readout if self.rule == "val" else f"{self.readout}@{self.rule}"

    @classmethod
    def named(cls, name: str) -> Reading:
        """The inverse of `name`."""
        readout, _, ending = name.partition("@")
        return cls(readout, find_rule(ending or "val"))


def find_rule(name: str) -> Rule:
    """The selection rule of this name."""
    for rule in RULES:
        if rule == name.lower():
            return rule
    raise unknown("selection rule", name, RULES)


def rule_on(source: Source, rule: Rule) -> Rule:
    """What `rule` comes to on this data set. Where `val` is drawn like the training data, it serves "id" too."""
    if rule == "id" and source.validation.like == "train":
        return "val"
    if rule != "val" and not source.follows.selects_by_validation:
        raise InputError(f"{source.name} selects no epoch, so select={rule} cannot apply. Leave one of them out.")
    return rule
