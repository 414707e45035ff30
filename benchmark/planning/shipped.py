"""The settings in tuned/, which apply by default at the budget that they were chosen for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ...datasets import Source
from ...datasets.core.source import OWN
from .job import ModelSpec
from .overrides import setting_names
from .settings_files import Authors, Effort, SettingsFile, versions_of

FOLDER = Path(__file__).parent / "tuned"


@dataclass(frozen=True)
class Shipped:
    """The shipped values for one method on one data set."""

    values: dict[str, Any] = field(default_factory=dict)
    origin: Effort | Authors | None = None
    has_lapsed: bool = False  # whether some were left out, since the method or the data has changed

    @property
    def origin_in_words(self) -> str:
        """For `sugarbench settings`."""
        if isinstance(self.origin, Authors):
            return f"shipped: the authors', from {self.origin.source}"
        return f"shipped: tuned with {self.origin}"


@cache
def files() -> list[SettingsFile]:
    """All that are shipped."""
    return [SettingsFile.read(path) for path in sorted(FOLDER.glob("*.toml"))]


def shipped_settings(model_spec: ModelSpec, source: Source, profile: str, budget: Mapping[str, Any]) -> Shipped:
    """Those tuned at this profile with the same changes to its `budget`, or else those that the authors give for it."""
    pair, has_lapsed = (source.name, model_spec.name), False
    for file in files():
        effort = file.efforts.get(pair)
        if effort and (effort.profile, effort.budget) == (profile, budget) and source.provenance != OWN:
            if effort.holds_for(model_spec, source):
                return Shipped(file.of(pair), effort)
            has_lapsed = True
    published = authors_settings(model_spec, source)
    if isinstance(published.origin, Authors) and published.origin.profile == profile:
        return Shipped(published.values, published.origin, has_lapsed or published.has_lapsed)
    return Shipped(has_lapsed=has_lapsed)


def authors_settings(model_spec: ModelSpec, source: Source) -> Shipped:
    """Whatever the profile. What they give for the whole data set applies to every method that has such a setting."""
    for file in files():
        authors = file.authors
        if authors is None or source.name not in file.values or source.provenance == OWN:
            continue
        if source.version != authors.data_version:
            return Shipped({}, authors, has_lapsed=True)
        names = setting_names([model_spec])
        for_all = {name: value for name, value in file.values[source.name].items() if name in names}
        for_method = file.of((source.name, model_spec.name))
        if for_method and not versions_of(model_spec).items() <= authors.versions.items():
            return Shipped(for_all, authors, has_lapsed=True)
        return Shipped(for_all | for_method, authors)
    return Shipped()
