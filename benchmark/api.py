"""sugarbench from Python."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..datasets.core.errors import InputError, counted
from .apply.model import load_model
from .experiment import Experiment
from .planning.measures import INTERNAL
from .planning.plan import Choices
from .planning.profiles import DEFAULT_OUT, DEFAULT_TRIALS
from .planning.reading import Reading, find_rule
from .records.sharing import find_reusable
from .records.store import all_records

__all__ = ["load_model", "load_records", "run_table"]

log = logging.getLogger(__name__)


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
    stack: int | None = None,
    tensorboard: bool = False,
    tune: bool = False,
    trials: int = DEFAULT_TRIALS,
    search: Sequence[str] = (),
    settings_file: str | Path | None = None,
    untuned: bool = False,
    select: str | None = None,
    measures: Sequence[str] = (),
) -> pd.DataFrame:
    """Train what the table lacks, write its files to `out`, and return one line per run.

    The arguments are the command line's options. Those that differ:

    Args:
        settings: what `--set` gives, such as {"epochs": 5, "ciga.alpha": 2}.
        data_options: the options of a user's file, such as {"label_column": "pIC50"}.
        workers: 0 runs the jobs in this process, and None starts one worker per core.
        tune: first tune each method with so many `trials`, and then make the table with the best settings.
        settings_file: what `--settings` gives.

    Raises:
        InputError: for bad input, before any training.
        RuntimeError: at the end, if a job failed.
    """
    if tune and settings_file:
        raise InputError("tune=True writes its own settings file. Leave out settings_file, and use settings instead.")
    if search and not tune:
        raise InputError("search only applies with tune=True. Add that, or leave it out.")
    choices = Choices(
        profile=profile,
        methods=_listed(methods),
        datasets=_listed(datasets),
        seeds=seeds,
        set=settings or {},
        settings_file=Path(settings_file) if settings_file else None,
        data_dir=Path(data_dir) if data_dir else None,
        data_options=data_options or {},
        select=select,
        untuned=untuned,
        measures=_listed(measures),
    )
    files = [Path(path) for path in _listed(plugins)]
    experiment_of = partial(
        Experiment.of,
        str(table),
        out=Path(out),
        plugin_files=files,
        reuse=_listed(reuse),
        device=device,
        workers=workers,
        stack=stack,
        tensorboard=tensorboard,
    )
    if tune:
        tuning = experiment_of(choices).tune(trials, _listed(search))
        for finding in tuning.findings:
            log.log(logging.WARNING if finding.is_at_chance else logging.INFO, "%s", finding)
        if tuning.lacking:
            raise RuntimeError(f"{tuning.lacking} of {tuning.trials} trials failed. Their logs are in {out}.")
        choices = replace(choices, settings_file=tuning.path)
    reports, failed = experiment_of(choices).fill()
    if failed:
        raise RuntimeError(f"{counted(failed, 'job')} failed. The logs and the other records are in {out}.")
    return pd.concat([report.results for report in reports], ignore_index=True).drop(columns=INTERNAL)


def load_records(folder: str | Path = DEFAULT_OUT, select: str = "val") -> pd.DataFrame:
    """One line per record and read-out in a run's folder, an export, or "shipped", with its settings and scores.

    They are the scores by the selection rule `select`. A trial of a search has no test scores.
    """
    rule = find_rule(select)
    return pd.DataFrame(
        {
            "trainer": record.trainer,
            "readout": Reading.named(name).readout,
            "dataset": record.dataset_name,
            "seed": record.seed,
        }
        | {measure: value for measure, value in result.items() if measure not in ("version", "members")}
        | {"seconds": record.seconds, "key": record.key}
        | record.all_settings
        for _, record in all_records(find_reusable(str(folder)))
        for name, result in record.readouts.items()
        if Reading.named(name).rule == rule
    )


def _listed(values: Any) -> list[str]:
    return [str(values)] if isinstance(values, str | Path) else [str(value) for value in values]
