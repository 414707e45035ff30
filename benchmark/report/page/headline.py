"""What a visitor wants to know first of a table: who leads, what reproduces, and where their own rows stand."""

from collections.abc import Collection, Sequence

import pandas as pd

from ...planning.measures import find_measure
from ...planning.plan import Plan
from ..tables.quoted import quoted_means
from ..tables.scores import summaries
from ..tables.standings import Column, Standings, paired

NEAR = 3  # points by which a score may fall short of the quoted one and still be said to reach it
MOST_NAMED = 6


def own_rows(standings: Standings, rows: Collection[int]) -> list[str]:
    """For each of the user's rows: its place, and the rows that it differs from by more than seed noise."""
    column, sentences = standings.columns[-1], []
    for row in rows:
        peers = _ranked(column, [peer for peer in column.peers(row) if len(column.scores[peer]) == standings.seeds])
        if row not in peers:
            sentences.append(
                f"{standings.labels[row]} has no place {_where(column)}, since a run is lacking or flagged."
            )
            continue
        gaps = column.against(row, paired)
        differing = [peer for peer in peers if peer != row and gaps[peer].is_significant]
        better = [standings.labels[peer] for peer in differing if peers.index(peer) < peers.index(row)]
        worse = [standings.labels[peer] for peer in differing if peers.index(peer) > peers.index(row)]
        place = f"number {peers.index(row) + 1} of {len(peers)}"
        sentence = f"{standings.labels[row]} is {place} {_where(column)}, at {_score(standings, row)}"
        sentence += "." if row == peers[0] else f", against {_score(standings, peers[0])} for the best."
        if better or worse:
            sentence += f" By a paired test, it is significantly behind {_some(better)}, and ahead of {_some(worse)}."
        elif standings.seeds > 1:
            sentence += f" No difference is significant, but {standings.seeds} seeds can show only large, steady ones."
        sentences.append(sentence)
    return sentences


def leader(plan: Plan, results: pd.DataFrame, standings: Standings) -> list[str]:
    """The best row, how clear its lead is, and how many scores reach those that are quoted."""
    measure, column, sentences = plan.table.measures[0], standings.columns[-1], []
    gaps = column.against_the_best(standings.seeds)
    leaders = [row for row, gap in gaps.items() if gap is None]
    if leaders and find_measure(measure).ranked and len(gaps) > 1:
        best = max(leaders, key=lambda row: len(column.peers(row)))
        others = [gap for row in column.peers(best) if (gap := gaps[row])]
        level = [
            standings.labels[row] for row in column.peers(best) if _score(standings, row) == _score(standings, best)
        ]
        verb = "share the lead" if len(level) > 1 else "leads"
        sentence = f"{_some(level)} {verb} {_where(column)}, at {_score(standings, best)}"
        if standings.seeds > 1 and len(level) == 1:
            clear = sum(gap.is_significant for gap in others)
            sentence += f", and is significantly ahead of {clear or 'none'} of the {len(others)} other rows"
        sentences.append(f"{sentence}.")

    ours, quoted = summaries(plan, results, measure), quoted_means(plan, measure)
    signs = {each.name: each.sign for each in standings.columns}
    reached = [ours[cell].mean >= mean - NEAR for cell, mean in quoted.items() if cell in ours and signs[cell[1]] > 0]
    if reached:
        sentences.append(
            f"Of {len(reached)} scores quoted from {plan.table.quoted_from}, "
            f"{sum(reached)} are passed, or reached within {NEAR} points."
        )
    return sentences + [source.caveat for source in plan.columns if source.caveat]


def _score(standings: Standings, row: int) -> str:
    return f"{standings.columns[-1].mean(row):.{standings.digits}f}"


def _ranked(column: Column, rows: Sequence[int]) -> list[int]:
    return sorted(rows, key=lambda row: -column.sign * column.mean(row))


def _where(column: Column) -> str:
    return "on average" if column.name is None else f"on {column.label}"


def _some(labels: Sequence[str]) -> str:
    if len(labels) > MOST_NAMED:
        return f"{', '.join(labels[:MOST_NAMED])} and {len(labels) - MOST_NAMED} more"
    return ", ".join(labels) or "no row"
