"""A table is a declaration, read from TOML."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, ValidationError, model_validator

from ...datasets import InputError
from ...datasets.core.errors import unknown
from .overrides import read_toml
from .reading import Rule

BUILT_IN = Path(__file__).parent / "tables"
FIGURES = BUILT_IN / "figures"
Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


class Row(BaseModel):
    """A line of a table: a method, perhaps with settings of its own."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    method: str
    label: str | None = None
    group: str = ""  # a heading that starts at this row
    variant: str = ""  # with "clean", the column spmotif-0.9 reads spmotif-0.9-clean
    settings: dict[str, Any] = {}
    select: Rule | None = None  # in place of the table's
    quoted: str = ""  # its name among the quoted numbers, if its settings make it another method
    maths: bool = False  # True if $…$ in the label is LaTeX

    @model_validator(mode="after")
    def _has_whole_maths(self) -> Row:
        if self.maths and (self.label is None or self.label.count("$") % 2):
            raise ValueError("maths needs a label in which every $ has its partner")
        return self


class Sweep(BaseModel):
    """A row for each method at each value of one setting, and a plot."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    methods: Names = Field(min_length=1)
    setting: str
    values: list[Any] = Field(min_length=1)

    @property
    def rows(self) -> list[Row]:
        """One for each method and value."""
        return [Row(method=name, settings={self.setting: value}) for name in self.methods for value in self.values]


class Table(BaseModel):
    """The content of a table's TOML file. docs/tables.md describes it for users."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str  # the stem of the files written
    title: str = "Results"
    rows: list[Annotated[Row, BeforeValidator(lambda row: {"method": row} if isinstance(row, str) else row)]] = []
    sweep: Annotated[list[Sweep], BeforeValidator(lambda sweeps: sweeps if isinstance(sweeps, list) else [sweeps])] = []
    figure: Literal["bars", "sweeps", "graphs"] | None = None  # how NAME.png and NAME.pdf show it
    datasets: Names = []
    datasets_at: dict[str, Names] = {}  # by profile, the columns if they are others
    other_datasets: Names = []  # the source's further columns, which run only if asked for
    budget: dict[str, dict[str, Any]] = {}  # by profile, settings that replace its own
    data: dict[str, Any] = {}  # options of the user's own data sets
    measures: Names = Field(default=["test"], min_length=1)
    profile: str = "paper"
    seeds: list[NonNegativeInt] = []
    settings: dict[str, Any] = {}
    select: Rule = "val"
    untuned: bool = False  # True if the shipped settings do not apply
    note: str = ""  # ends every caption
    quoted: int | str | None = None  # the table of quoted.csv to set beside it
    quoted_from: str = "Liu et al. 2025"

    @property
    def all_rows(self) -> list[Row]:
        """The declared rows, then those of the sweeps."""
        return self.rows + [row for sweep in self.sweep for row in sweep.rows]


def built_in_names() -> list[str]:
    """What `--table` takes."""
    return sorted(_built_in_files())


def _built_in_files() -> dict[str, Path]:
    return {path.stem.removeprefix("table"): path for path in BUILT_IN.glob("*.toml")}


def figure_names() -> list[str]:
    """What `--figure` takes."""
    return sorted(path.stem.removeprefix("figure") for path in FIGURES.glob("*.toml"))


def find_tables(name: str) -> list[Table]:
    """The tables that `--table NAME` stands for. `--figure 3` is the table "figure3"."""
    if name.lower().endswith(".toml"):
        return [read_table(Path(name))]
    if name.lower().startswith("figure"):
        if (number := name.lower().removeprefix("figure")) not in figure_names():
            raise unknown("figure", number, figure_names())
        return [read_table(FIGURES / f"figure{number}.toml")]
    short, files = name.lower().removeprefix("table"), _built_in_files()
    known = sorted(files)
    if short != "all" and short not in known:
        raise unknown("table", name, [*known, "all", "FILE.toml"])
    chosen = known if short == "all" else [short]
    tables = [read_table(files[each]) for each in chosen]
    return [table for table in tables if table.datasets or short != "all"]


def read_table(path: Path) -> Table:
    """A table from its TOML file. An error names the key at fault."""
    try:
        table = Table.model_validate(read_toml(path) | {"name": path.stem})
    except ValidationError as error:
        first = error.errors()[0]
        where = " > ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        model: Any = {"rows": Row, "sweep": Sweep}.get(str(first["loc"][0]), Table) if len(first["loc"]) > 1 else Table
        keys = [key for key in model.model_fields if key != "name"]
        raise InputError(f"In {str(path)!r}, at {where}: {first['msg']}. The keys are {', '.join(keys)}.") from None
    beside = [path.parent / name for name in table.datasets]  # files are looked for beside the table first
    return table.model_copy(
        update={"datasets": [str(p) if p.is_file() else n for p, n in zip(beside, table.datasets, strict=True)]}
    )
