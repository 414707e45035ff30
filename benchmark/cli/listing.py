"""`--list`."""

from argparse import Namespace
from collections.abc import Collection
from dataclasses import fields

from tabulate import tabulate

from ...baselines import Settings
from ...baselines.core import registry
from ...baselines.core.settings import names
from ...baselines.nn import LAYERS
from ...baselines.pools import PoolSettings
from ...datasets import dataset_names
from .. import plugins
from ..planning.job import MEAN_MEMBER, RowSpec
from ..planning.measures import measure_names
from ..planning.profiles import PROFILES
from ..planning.table import built_in_names, figure_names


def show(args: Namespace) -> int:
    """Print everything that is registered, and return the exit code."""
    plugins.load(args.plugin)
    model_specs = sorted(registry.entries("method", "pool"), key=lambda entry: (entry.kind, entry.name))
    of_links = sorted(registry.entries("link method"), key=lambda entry: entry.name)
    sections = {
        "Methods and pools, with their own settings (a data set may change the defaults)": [
            (entry.name, f"{entry.summary}\n{_own_settings(entry.name, names(Settings))}") for entry in model_specs
        ],
        "Methods for links over time, with all their settings": [
            (entry.name, f"{entry.summary}\n{_own_settings(entry.name, ())}") for entry in of_links
        ],
        "Named rows": [(entry.name, entry.summary) for entry in registry.entries("row")],
        "Read-outs, to put after any method or pool, as in irm+ens": [
            *((entry.name, entry.summary) for entry in registry.entries("read-out")),
            (f"+{MEAN_MEMBER}", "The mean of the members' own scores."),
        ],
        "Also": [
            ("settings", ", ".join([*names(Settings), *names(PoolSettings)])),
            ("layers", ", ".join(LAYERS)),
            ("data sets", ", ".join(dataset_names())),
            ("measures", ", ".join(measure_names())),
            ("tables", ", ".join(built_in_names())),
            ("figures", ", ".join(figure_names())),
            ("profiles", ", ".join(PROFILES)),
        ],
    }
    print("\n\n".join(f"{title}\n{tabulate(rows, tablefmt='plain')}" for title, rows in sections.items()))
    return 0


def _own_settings(name: str, common: Collection[str]) -> str:
    declared = [entry for cls in RowSpec.named(name).model_spec.settings_classes for entry in fields(cls)]
    return " ".join(f"{entry.name}={entry.default}" for entry in declared if entry.name not in common)
