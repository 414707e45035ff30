"""Grids of text as Markdown and as LaTeX. All text is escaped here, and nowhere else."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from pylatexenc.latexencode import unicode_to_latex
from tabulate import tabulate

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amssymb,booktabs,graphicx}
\pagestyle{empty}
\begin{document}
"""
TABLE = r"""
\begin{table}[htp]
\centering
\caption{%s}
\medskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%s}
\end{table}
"""
STYLES = {
    "best": ("**%s**", r"\textbf{%s}"),
    "second": ("<u>%s</u>", r"\underline{%s}"),
    "heading": ("*%s*", r"\textit{%s}"),
    "plain": ("%s", "%s"),
}


@dataclass(frozen=True)
class Cell:
    """A piece of plain text, and how it is set."""

    text: str
    style: Literal["best", "second", "heading", "plain"] = "plain"


@dataclass(frozen=True)
class Grid:
    """A caption, a header and rows of cells, in no particular format yet."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def markdown(title: str, grids: Sequence[Grid]) -> str:
    """The grids as one Markdown page."""
    parts = [f"# {escape_markdown(title)}"]
    for grid in grids:
        parts += [escape_markdown(grid.caption), _tabulate(grid, escape_markdown, 0, "pipe")]
    return "\n\n".join(parts) + "\n"


def latex(title: str, grids: Sequence[Grid]) -> str:
    """A whole document, whose `table` environments can be copied into another."""
    tables = []
    for grid in grids:
        body = _tabulate(grid, escape_latex, 1, "latex_raw")
        for rule in (r"\toprule", r"\midrule", r"\bottomrule"):
            body = body.replace(r"\hline", rule, 1)
        heading = re.sub(r"^(Table|Figure) \d+: ", "", title if title.endswith(("?", ".")) else f"{title}.")
        tables.append(TABLE % (escape_latex(f"{heading} {grid.caption}"), body))
    return PREAMBLE + "".join(tables) + "\n\\end{document}\n"


def escape_markdown(text: str) -> str:
    """`text` on one line, with nothing left that Markdown or HTML would act on."""
    return re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def escape_latex(text: str) -> str:
    """`text` on one line, with nothing left that LaTeX would act on."""
    escaped = unicode_to_latex(" ".join(text.split()), unknown_char_policy="unihex", unknown_char_warning=False)
    # After a row's \\, a leading [ or * would be read as its argument. In the default font, | prints as a dash.
    return re.sub(r"^[\[*]", r"{\g<0>}", escaped).replace("|", r"{\textbar}")


def _tabulate(grid: Grid, escape: Callable[[str], str], language: int, layout: str) -> str:
    rows = [[STYLES[cell.style][language] % escape(cell.text) for cell in row] for row in grid.rows]
    rows = [row + [""] * (len(grid.header) - len(row)) for row in rows]
    align = ["left"] + ["right"] * (len(grid.header) - 1) if rows else None
    return tabulate(rows, [escape(name) for name in grid.header], layout, disable_numparse=True, colalign=align)
