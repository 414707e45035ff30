"""Grids of text as Markdown and as LaTeX. All text is escaped here, and nowhere else."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from pylatexenc.latexencode import unicode_to_latex
from tabulate import tabulate

# Inside a document, LaTeX has made \@nodocument a \relax. So the file can be \input, and also compiled by itself.
OPENING = r"""% \input this file, with the packages amssymb, booktabs and graphicx, or compile it by itself.
\expandafter\ifx\csname @nodocument\endcsname\relax\else
\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amssymb,booktabs,graphicx}
\pagestyle{empty}
\begin{document}
\def\sugarbenchend{\end{document}}
\fi
"""
CLOSING = "\n\\csname sugarbenchend\\endcsname\n"
TABLE = r"""
\begin{%(environment)s}[tp]
\centering
\caption{%(caption)s}
\label{%(label)s}
\medskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%(body)s}
\par\smallskip
\parbox{\linewidth}{\footnotesize %(notes)s}
\end{%(environment)s}
"""
BEHIND = r"$^{\downarrow}$"
BEHIND_NOTE = (
    "is behind the best of its column by more than seed noise (Welch's t-test with Holm's correction, at 0.05)."
)
MOST_IN_ONE_COLUMN = 3  # of a two-column page: a table with more columns takes the page's width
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
    is_behind: bool = False  # significantly, which LaTeX marks
    maths: bool = False  # True if the user has asked for $…$ in it to be set as maths


@dataclass(frozen=True)
class Grid:
    """A short caption, a header, rows of cells and the notes on them, in no particular format yet."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    name: str = ""  # tells its LaTeX label from the others of its file


def markdown(title: str, grids: Sequence[Grid]) -> str:
    """The grids as one Markdown page."""
    parts = [f"# {escape_markdown(title)}"]
    for grid in grids:
        body = _tabulate(
            grid, lambda cell: STYLES[cell.style][0] % _text(cell, escape_markdown), escape_markdown, "pipe"
        )
        parts += [escape_markdown(" ".join([grid.caption, *grid.notes])), body]
    return "\n\n".join(parts) + "\n"


def latex(name: str, title: str, grids: Sequence[Grid]) -> str:
    """A table for each grid, labelled tab:NAME or tab:NAME-GRID."""
    heading = re.sub(r"^(Table|Figure) \d+: ", "", title if title.endswith(("?", ".")) else f"{title}.")
    tables = []
    for grid in grids:
        body = _tabulate(grid, _latex_cell, escape_latex, "latex_raw")
        for rule in (r"\toprule", r"\midrule", r"\bottomrule"):
            body = body.replace(r"\hline", rule, 1)
        notes = [escape_latex(note) for note in grid.notes]
        if any(cell.is_behind for row in grid.rows for cell in row):
            notes.insert(0, f"{BEHIND} {BEHIND_NOTE}")
        parts = {
            "environment": "table*" if len(grid.header) > MOST_IN_ONE_COLUMN else "table",
            "caption": escape_latex(f"{heading} {grid.caption}"),
            "label": "tab:" + re.sub(r"[^A-Za-z0-9.]+", "-", f"{name} {grid.name}").strip("-"),
            "body": body,
            "notes": " ".join(notes),
        }
        tables.append(TABLE % parts)
    return OPENING + "".join(tables) + CLOSING


def escape_markdown(text: str) -> str:
    """`text` on one line, with nothing left that Markdown or HTML would act on."""
    return re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", re.sub(r"\s+", " ", text))


def escape_latex(text: str) -> str:
    """`text` on one line, with nothing left that LaTeX would act on."""
    escaped = unicode_to_latex(re.sub(r"\s+", " ", text), unknown_char_policy="unihex", unknown_char_warning=False)
    # After a row's \\, a leading [ or * would be read as its argument. In the default font, | prints as a dash.
    return re.sub(r"^[\[*]", r"{\g<0>}", escaped).replace("|", r"{\textbar}")


def _latex_cell(cell: Cell) -> str:
    return STYLES[cell.style][1] % _text(cell, escape_latex) + (BEHIND if cell.is_behind else "")


def _text(cell: Cell, escape: Callable[[str], str]) -> str:
    parts = cell.text.strip().split("$") if cell.maths else [cell.text.strip()]
    return "$".join(part if number % 2 else escape(part) for number, part in enumerate(parts))


def _tabulate(grid: Grid, written: Callable[[Cell], str], escape: Callable[[str], str], layout: str) -> str:
    rows = [[*map(written, row), *[""] * (len(grid.header) - len(row))] for row in grid.rows]
    align = ["left"] + ["right"] * (len(grid.header) - 1) if rows else None
    return tabulate(rows, [escape(name) for name in grid.header], layout, disable_numparse=True, colalign=align)
