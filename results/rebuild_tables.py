"""Write every shipped table and figure, and the page, into the folder given, from the shipped records."""

import re
import sys
from pathlib import Path

from PIL import Image

from sugarbench.benchmark.experiment import Experiment
from sugarbench.benchmark.planning.plan import Choices
from sugarbench.benchmark.report.page.build import write_page

TABLES = (
    "1",
    "1-id",
    "1-untuned",
    "2",
    "2-paper",
    "2-beta",
    "pooling",
    "controls",
    "subgraphs",
    "good",
    "oodgnn",
    "oodgnn-rivals",
    "graces",
    "graces-leconv",
    "gil",
    "gil-leconv",
    "idgcl",
    "dida",
)
FIGURES = ("figure3", "figure3-paper", "figure4", "figure4-paper", "figure5", "figure6")
PROFILES = {"2": "cpu"}  # where it is not the table's own
README = Path(__file__).parents[1] / "README.md"


def findings() -> list[str]:
    """The README's numbered findings, as plain text."""
    items = re.findall(r"^\d\. (.*(?:\n   .*)*)", README.read_text(encoding="utf-8"), re.MULTILINE)
    return [" ".join(item.replace("**", "").split()) for item in items]


def shrink(picture: Path) -> None:
    """Save it with 256 colours, to keep the checkout small. The PDF beside it keeps them all."""
    with Image.open(picture) as opened:
        small = opened.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    small.save(picture, optimize=True)


if __name__ == "__main__":
    for name in reversed((*TABLES, *FIGURES)):  # the page begins with the last one made
        choices = Choices(profile=PROFILES.get(name))
        experiment = Experiment.of(
            name, choices, out=Path(sys.argv[1]), plugin_files=[], reuse=["shipped"], device="cpu", workers=0
        )
        (report,), _ = experiment.fill(train=False)
        if report.results.empty:
            sys.exit(f"No record fills {name}. After an edit, run python -m sugarbench.datasets.core.released_code.")
    write_page(Path(sys.argv[1]), "What reproduces", findings())
    for picture in Path(sys.argv[1]).glob("*.png"):
        shrink(picture)
