"""Copy a run's records into the shipped ones: python results/ship.py OUT TABLE [PROFILE].

Only those that fill a cell of that table are copied, each with the test predictions of just the readings that it shows.
"""

import shutil
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from sugarbench.benchmark import plugins
from sugarbench.benchmark.planning.plan import Choices, make_plan
from sugarbench.benchmark.planning.table import find_tables
from sugarbench.benchmark.records import predictions
from sugarbench.benchmark.records.store import SHIPPED, Store

# To keep the checkout small:
WITHOUT_PREDICTIONS = ("ec50-", "good-", "spurious-motif-", "spmotif-", "sumotif-")


def ship(out: Path, table: str, profile: str | None = None) -> None:
    """Predictions that are shipped already, for another table, stay."""
    readings = defaultdict(set)
    for run in make_plan(find_tables(table)[0], Choices(profile)).runs:
        if found := Store(out).find(run.job, run.reading):
            readings[found[0]].add(run.reading.name)
    for record, shown in readings.items():
        target = SHIPPED / record.relative_to(out)
        target.parent.mkdir(exist_ok=True)
        shutil.copyfile(record, target)
        arrays = _arrays(target) | {name: array for name, array in _arrays(record).items() if name in shown}
        if arrays and not target.parent.name.startswith(WITHOUT_PREDICTIONS):
            predictions.save(target.with_suffix(predictions.SUFFIX), arrays)
    print(f"Copied {len(readings)} records.")


def _arrays(record: Path) -> dict[str, np.ndarray]:
    if not (path := record.with_suffix(predictions.SUFFIX)).exists():
        return {}
    with np.load(path) as arrays:
        return {name.removesuffix(".test"): arrays[name] for name in arrays if name.endswith(".test")}


if __name__ == "__main__":
    plugins.load()
    ship(Path(sys.argv[1]), *sys.argv[2:])
