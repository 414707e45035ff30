"""Write every shipped table and figure into the folder given, from the shipped records."""

import sys
from pathlib import Path

from sugarbench.benchmark.experiment import Experiment
from sugarbench.benchmark.planning.plan import Choices

TABLES = ("1", "2", "controls", "subgraphs", "oodgnn", "graces", "gil", "idgcl", "dida")
FIGURES = ("figure3", "figure4", "figure5", "figure6")
PROFILES = {"2": "cpu"}  # where it is not the table's own

if __name__ == "__main__":
    for name in (*TABLES, *FIGURES):
        choices = Choices(profile=PROFILES.get(name))
        experiment = Experiment.of(
            name, choices, out=Path(sys.argv[1]), plugin_files=[], reuse=["shipped"], device="cpu", workers=0
        )
        experiment.fill(train=False)
