"""The dynamic data sets by name."""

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

# The label, and how many snapshots train and test. One between them validates.
PUBLISHED = {"collab": ("COLLAB", 10, 5), "yelp": ("Yelp", 15, 8)}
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
        version=1,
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
    label, train, test = PUBLISHED[name]
    found, tail = find_all(data_dir, name, f"{name}.pt"), "" if leak is None else f"-{leak:.15g}"
    if len(set(map(checksum, found))) > 1:
        raise InputError(f"{found[0]} and {found[-1]} differ. Give --data-dir a folder that holds only one.")

    def build() -> Dataset:
        if not found:
            raise InputError(f"There is no file named {name}. Get it by the link at {HOME} and put it in {data_dir}.")
        series = seen, withheld = read_series(found[0], train + 1 + test)
        if leak is not None:
            return _leaking(seen, leak)
        return _divide(seen, withheld, train, first_side(series, found[0]) if name == "yelp" else 0)

    return Source(
        name=f"dynamic-{name}{tail}",
        label=f"{label}{tail}",
        build=build,
        version=1,
        validation=NEXT_SNAPSHOT,
        kind="dynamic" if leak is None else "leaking",
        options={"leak": leak},
        checksums={name: checksum(found[0]) if found else "absent"},
        provenance=UNVERIFIED if leak is None else OUR_LEAK,
        about={
            "shift": "test links are of a category withheld from training" if leak is None else LEAK.format(leak),
            "source": "Zhang et al. 2022",
            "licence": "unknown",
        },
        lacks=() if found else (name,),
        procedure="links",
        rounds=leak is not None,
    )


def _leaking(series: Series, leak: float) -> Dataset:
    train, snapshots = PUBLISHED["collab"][1], len(series.links)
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
    return Dataset(splits, LinkPrediction(1, first_side=first_side), undirected=True)
