"""The command that makes one cell of a table again."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...planning.overrides import FROM_FLAGS
from ...planning.plan import Choices, Plan, Run


@dataclass(frozen=True)
class Invocation:
    """How the user asked for a table."""

    table: str
    choices: Choices
    plugin_files: Sequence[Path] = ()


def command_for(invocation: Invocation, plan: Plan, run: Run) -> str:
    """With only those of the user's options that apply to the cell, since any other would be refused."""
    choices, request = invocation.choices, plan.requests[run.column]
    is_file = invocation.table.lower().endswith(".toml")
    table = invocation.table if is_file else plan.table.name.removeprefix("table")
    words = ["sugarbench", "--table", table, "--profile", plan.profile, "--datasets", request.name]
    words += ["--methods", run.row_spec.name, "--seeds", *map(str, plan.seeds)]
    flags = [each for each in run.overrides if each.origin == FROM_FLAGS and each.applies(run.row_spec, run.job.source)]
    if settings := {each.name: each.value for each in flags}:
        words += ["--set", *(f"{name}={value}" for name, value in settings.items())]
    if invocation.plugin_files:
        words += ["--plugin", *map(str, invocation.plugin_files)]
    data_options = {name: value for name, value in choices.data_options.items() if name in request.options}
    options = {"settings": choices.settings_file, "untuned": choices.untuned or None, "data_dir": choices.data_dir}
    for name, value in (options | data_options).items():
        words += _option(name.replace("_", "-"), value)
    return shlex.join(words)


def _option(name: str, value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    if isinstance(value, Mapping):
        value = [f"{key}={each}" for key, each in value.items()]
    if isinstance(value, list | tuple):
        return [f"--{name}", *map(str, value)] if value else []
    return [f"--{name}={value}"] if str(value).startswith("-") else [f"--{name}", str(value)]
