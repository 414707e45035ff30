"""The dynamic data sets by name."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..core.catalogue import register_dataset
from ..core.dataset import Dataset
from ..core.errors import InputError
from ..core.source import UNVERIFIED, Provenance, Source, Validation
from ..core.tasks import LinkPrediction
from ..storage.raw import checksum, find_all
from ..synthetic.motifs import parse_bias
from .published import first_side, read_series
from .series import Series
from .synthetic import communities, leak_schedule, with_leak


@dataclass(frozen=True)
class Published:
    """One of the authors' graphs. One snapshot between those that train and those that test validates."""

    label: str
    train: int
    test: int
    file: str  # as DIDA's authors name it. Those of EAGLE (Yuan et al. 2023) have a copy with the data set's name


PUBLISHED = {"collab": Published("COLLAB", 10, 5, "processed2-0"), "yelp": Published("Yelp", 15, 8, "processed-0")}
HOME = "https://github.com/wondergo2017/DIDA"
LEAK = "extra features reveal {:.0%} of the next snapshot's links in training and validation, and 10% at test"
NEXT_SNAPSHOT = Validation("train", "is the snapshot after training, without the shift")
COMMUNITIES = Provenance("a substitute", "a generated graph in place of COLLAB, with a leak of our making")
OUR_LEAK = Provenance("a reconstruction", "an unverified file, with a leak of our making, as no generator is released")


@register_dataset("dynamic-communities-P", r"dynamic-communities-(.+)")
def communities_source(leak_text: str) -> Source:
    """A generated graph of communities, whose features leak this share of the next links in training."""
    leak = parse_bias(leak_text, "dynamic-communities-")
    return Source(
        name=f"dynamic-communities-{leak:.15g}",
        label=f"Communities-{leak:.15g}",
        build=lambda: _leaking(communities(), leak),
        version=2,
        validation=NEXT_SNAPSHOT,
        kind="leaking",
        options={"leak": leak},
        provenance=COMMUNITIES,
        about={"shift": LEAK.format(leak), "source": "generated", "licence": "MIT, as this package"},
        procedure="links",
        rounds=True,
    )


@register_dataset("dynamic-collab[-P]", r"dynamic-(collab)(?:-(.+))?")
@register_dataset("dynamic-yelp", r"dynamic-(yelp)()")
def published_source(name: str, leak_text: str | None, *, data_dir: Path) -> Source:
    """COLLAB or Yelp (Zhang et al. 2022), from the user's copy of their files."""
    name, leak = name.lower(), parse_bias(leak_text, "dynamic-collab-") if leak_text else None
    graph, tail = PUBLISHED[name], "" if leak is None else f"-{leak:.15g}"
    ready_made = None
    if leak is not None:
        theirs = f"processed2-sythetic2-({leak:.15g}, 0.05, 0.1, 0.0)"  # sic
        ready_made = _find(data_dir, theirs, f"collab_{leak:.15g}".replace(".", ""))
    path = ready_made or _find(data_dir, graph.file, name)
    has_our_leak = leak is not None and not ready_made

    def build() -> Dataset:
        if path is None:
            raise InputError(
                f"There is no file named {graph.file} or {name}. Get it by the link at {HOME} and put it in {data_dir}."
            )
        series = seen, withheld = read_series(path, graph.train + 1 + graph.test)
        if leak is not None and has_our_leak:
            return _leaking(seen, leak)
        data = _divide(seen, withheld, graph.train, first_side(series, path) if name == "yelp" else 0)
        if ready_made:  # its features are shifted from the first test snapshot on, so there is no test without that
            return replace(data, splits={key: split for key, split in data.splits.items() if key != "iid_test"})
        return data

    return Source(
        name=f"dynamic-{name}{tail}",
        label=f"{graph.label}{tail}",
        build=build,
        version=2,
        validation=NEXT_SNAPSHOT,
        kind="dynamic" if leak is None else "leaking",
        options={"leak": leak},
        checksums={name: checksum(path) if path else "absent"},
        provenance=OUR_LEAK if has_our_leak else UNVERIFIED,
        about={
            "shift": "test links are of a category withheld from training" if leak is None else LEAK.format(leak),
            "source": "Zhang et al. 2022",
            "licence": "unknown",
        },
        lacks=() if path else (graph.file,),
        procedure="links",
        rounds=has_our_leak,
    )


def _find(data_dir: Path, *names: str) -> Path | None:
    found = find_all(data_dir, *names, *(f"{name}.pt" for name in names))
    if len(set(map(checksum, found))) > 1:
        raise InputError(f"{found[0]} and {found[-1]} differ. Give --data-dir a folder that holds only one.")
    return found[0] if found else None


def _leaking(series: Series, leak: float) -> Dataset:
    train, snapshots = PUBLISHED["collab"].train, len(series.links)
    steady, shifted = (with_leak(series, leak_schedule(leak, snapshots, end)) for end in (snapshots, train + 1))
    return _divide(steady, shifted, train)


def _divide(series: Series, shifted: Series, train: int, first_side: int = 0) -> Dataset:
    end = len(series.links)
    splits = {
        "train": series.split(1, train),
        "val": series.split(train, train + 1),
        "test": shifted.split(train + 1, end),
        "iid_test": series.split(train + 1, end),
    }
    for name, split in splits.items():
        if not split.y.any():
            raise InputError(f"No snapshot of the {name} split has links to predict. Get the file again.")
    return Dataset(splits, LinkPrediction(1, first_side=first_side), undirected=True)
