"""sugarbench from Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from .apply.model import load_model
from .experiment import Experiment
from .planning.plan import Choices
from .planning.profiles import DEFAULT_OUT
from .records.store import all_records, find_reusable
from .report.results import INTERNAL

__all__ = ["load_model", "load_records", "run_table"]


def run_table(
    table: str | int | Path = "comparison",
    *,
    profile: str | None = None,
    methods: Sequence[str] = (),
    datasets: Sequence[str | Path] = (),
    seeds: Sequence[int] = (),
    settings: Mapping[str, Any] | None = None,
    data_options: Mapping[str, Any] | None = None,
    data_dir: str | Path | None = None,
    out: str | Path = DEFAULT_OUT,
    plugins: Sequence[str | Path] = (),
    reuse: Sequence[str | Path] = (),
    device: str = "auto",
    workers: int | None = 0,
) -> pd.DataFrame:
    """Train what the table lacks, write its files to `out`, and return one line per run.

    The arguments are the command line's; `settings` is `--set`. With `workers=0` jobs run in this process, and
    `None` is one worker per core. Raises `InputError` for bad input, and `RuntimeError` at the end if a job failed.
    """
    folder = Path(data_dir) if data_dir else None
    choices = Choices(
        profile, _listed(methods), _listed(datasets), seeds, settings or {}, None, (), folder, data_options or {}
    )
    files = [Path(path) for path in _listed(plugins)]
    experiment = Experiment.of(str(table), choices, Path(out), files, _listed(reuse), device, workers, None)
    experiment.require_out()
    experiment.require_own_files()
    requests = experiment.missing(experiment.needs)
    failed = experiment.scheduler.run(requests) if requests else 0
    experiment.remember()
    results = pd.concat([experiment.report(plan).results for plan in experiment.plans], ignore_index=True)
    if failed:
        raise RuntimeError(f"{failed} of {len(requests)} jobs failed. Their logs and the other records are in {out}.")
    return results.drop(columns=INTERNAL)


def load_records(folder: str | Path = DEFAULT_OUT) -> pd.DataFrame:
    """One line per record and read-out in a run's folder, an export, or "shipped", with its settings and scores."""
    return pd.DataFrame(
        {"trainer": record["trainer"], "readout": name, "dataset": record["dataset"]["name"], "seed": record["seed"]}
        | {measure: value for measure, value in result.items() if measure not in ("version", "members")}
        | {"seconds": record["seconds"], "key": record["key"]}
        | {setting: value for part in record["settings"] for setting, value in part.items()}
        for _, record in all_records(find_reusable(str(folder)))
        for name, result in record["readouts"].items()
    )


def _listed(values: Any) -> list[str]:
    return [str(values)] if isinstance(values, str | Path) else [str(value) for value in values]
