"""A table is a declaration, read from TOML."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..datasets import InputError
from ..datasets.errors import unknown
from .overrides import read_toml

BUILT_IN = Path(__file__).parent / "tables"


class Row(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    method: str
    label: str | None = None
    group: str = ""  # a heading that starts at this row
    variant: str = ""  # with "clean", the column spmotif-0.9 reads spmotif-0.9-clean
    settings: dict[str, Any] = {}


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str  # the stem of the files written
    title: str = "Results"
    rows: list[Annotated[Row, BeforeValidator(lambda row: {"method": row} if isinstance(row, str) else row)]] = Field(
        min_length=1
    )
    datasets: list[str] = Field(min_length=1)
    quick_datasets: list[str] = []  # the columns at the quick profile, if fewer
    measures: list[str] = Field(["test"], min_length=1)
    profile: str = "paper"
    settings: dict[str, Any] = {}
    quoted: int | None = None  # the paper's table to set beside it


def built_in_names() -> list[str]:
    return sorted(path.stem.removeprefix("table") for path in BUILT_IN.glob("*.toml"))


def find_tables(name: str) -> list[Table]:
    """The tables that `--table NAME` stands for."""
    if name.lower().endswith(".toml"):
        return [read_table(Path(name))]
    short, known = name.lower().removeprefix("table"), built_in_names()
    if short != "all" and short not in known:
        raise unknown("table", name, [*known, "all", "FILE.toml"])
    chosen = known if short == "all" else [short]
    return [read_table(BUILT_IN / f"{'table' * each.isdigit()}{each}.toml") for each in chosen]


def read_table(path: Path) -> Table:
    try:
        return Table.model_validate(read_toml(path) | {"name": path.stem})
    except ValidationError as error:
        first = error.errors()[0]
        where = " > ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        keys = [key for key in (Row if len(first["loc"]) > 2 else Table).model_fields if key != "name"]
        raise InputError(f"In {str(path)!r}, at {where}: {first['msg']}. The keys are {', '.join(keys)}.") from None
