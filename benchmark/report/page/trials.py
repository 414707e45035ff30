"""A search's trials, from the tuning.csv that lies beside its settings."""

from pathlib import Path
from typing import Any

import pandas as pd

from ...outputs import first_line
from ...planning.settings_files import TRIAL_COLUMNS, TRIALS, Pair
from ...planning.shipped import FOLDER

NOT_SHOWN = ["method", "dataset", "select", "seed", "profile", "key"]


def read_trials(settings_file: Path | None) -> dict[Pair, dict[str, Any]]:
    """The shipped ones, and over them those of the user's file."""
    return trials_in(FOLDER) | (trials_in(settings_file.parent) if settings_file else {})


def trials_in(folder: Path) -> dict[Pair, dict[str, Any]]:
    """For each data set and method, a caption, a header and rows of text."""
    if not first_line(folder / TRIALS).startswith(",".join(TRIAL_COLUMNS)):
        return {}
    grids = {}
    for _, lines in pd.read_csv(folder / TRIALS, dtype={"dataset": str, "method": str}).groupby(
        ["dataset", "method"], sort=False
    ):
        first, shown = lines.iloc[0], lines.drop(columns=NOT_SHOWN).dropna(axis=1, how="all")
        grids[first["dataset"], first["method"]] = {
            "caption": f"{first['method']} on {first['dataset']}: {len(lines)} trials on seed {first['seed']}, "
            f"at the profile {first['profile']}, judged by {first['select']}.",
            "header": list(shown.columns),
            "rows": [list(map(_text, line)) for line in shown.itertuples(index=False)],
        }
    return grids


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return "–" if pd.isna(value) else f"{value:.4g}"
    return str(value)
