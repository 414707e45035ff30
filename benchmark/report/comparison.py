"""`sugarbench compare`: one row against the others of its table."""

from __future__ import annotations

import glob
from dataclasses import dataclass
from pathlib import Path

from ...datasets.storage.files import require_writable, slug, write_text
from ..outputs import first_line, not_ours, replacing
from .files import both_forms
from .page.build import read_summaries
from .tables.standings import Standings
from .tables.uncertainty import comparison_grid

AGAINST = " against the other rows of "


@dataclass(frozen=True)
class Comparison:
    """The first row of a method in a table."""

    table: str
    profile: str
    standings: Standings
    row: int

    @classmethod
    def of(cls, method: str, table: str, profile: str, standings: Standings) -> Comparison | None:
        """None if no row of that method has a score."""
        rows = [row for row in standings.rows if standings.methods[row] == method]
        return cls(table, profile, standings, rows[0]) if rows else None

    @classmethod
    def all_in(cls, out: Path, method: str, table: str | None) -> list[Comparison]:
        """From the tables that were made in `out`, or from the one named. It runs no plug-in, and needs no data."""
        names = {Path(table).stem if table.endswith(".toml") else table, f"table{table}"} if table else None
        found = [
            cls.of(method.strip().lower(), each["name"], each["profile"], Standings.model_validate(each["standings"]))
            for each in read_summaries(out)
            if names is None or each["name"] in names
        ]
        return [comparison for comparison in found if comparison]

    def write(self, out: Path) -> list[Path]:
        """As Markdown and as LaTeX."""
        stem = f"{self.table}-compare-{slug(self.standings.methods[self.row])}"
        title = f"{self.standings.labels[self.row]}{AGAINST}{self.table} (profile {self.profile})"
        texts = both_forms(stem, title, [comparison_grid(self.standings, self.row)])
        paths = [out / name for name in texts]
        earlier = [path for path in paths if path.exists()]
        if earlier and AGAINST not in first_line(paths[0]):
            raise not_ours(earlier[0], "--out")
        require_writable(out, "Choose another with --out.")
        with replacing(out, earlier) as folder:
            for name, text in texts.items():
                write_text(folder / name, text)
        return paths


def set_aside_comparisons(out: Path, table: str) -> None:
    """Once a table has changed, they are of its earlier form."""
    ours = [path for path in out.glob(f"{glob.escape(table)}-compare-*.md") if AGAINST in first_line(path)]
    with replacing(out, [file for path in ours for file in (path, path.with_suffix(".tex")) if file.exists()]):
        pass
