"""From a sheet's label columns to classes or numbers. A cell that is neither gives no label, and never a class."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from ..core.errors import InputError, unknown
from ..core.limits import MAX_CLASSES
from ..molecules.sheet import Sheet, is_empty, plain
from .measurements import LONGEST_CELL, is_named_like_one, parts_of, read_measurements
from .options import Options

LABEL_NAMES = (
    "label",
    "labels",
    "class",
    "activity",
    "active",
    "y",
    "p np",
    "outcome",
    "hiv active",
    "standard value",
    "pchembl value",
    "pubchem activity outcome",
    "activity outcome",
)
NOT_LABELS = re.compile(r"(.* )?(id|cid|sid|name|no\.?|index|cas)|record title|smiles field|split|unnamed: 0|")
YES = {"1", "+", "true", "t", "yes", "y", "active", "positive", "pos", "toxic"}
NO = {"0", "-1", "-", "false", "f", "no", "n", "inactive", "not active", "negative", "neg", "non-toxic", "nontoxic"}
NO_ANSWER = re.compile(
    r"inconclusive|unspecified|undetermined|indeterminate|equivocal|ambiguous|unknown|untested|pending|missing|invalid"
    r"|failed|error|tbd|n\.?[tda]\.?|no data|not (tested|determined|measured|available|done|applicable)|\+/-|±|#.*"
)
SERIAL = r"\d|\b([ivx]+|[a-z])$|^\++$"  # names such as class 2, class II and type B are alike on purpose
LEAST_PER_CLASS = 3
MOST_NUMBERED_CLASSES = 10  # without being told that the numbers are classes


@dataclass(frozen=True)
class Labels:
    """What one column says."""

    column: str
    values: Sequence[float | None]  # each row's class number or measurement, if it has one
    classes: tuple[str, ...]  # none for measurements; of two, the second is the positive one
    rule: str  # in words


def label_columns(sheet: Sheet, options: Options) -> tuple[list[str], str]:
    """The columns and, where the user named none, how it was chosen."""
    used = (sheet.smiles_column, options.split_column, *options.conditions)
    others = [
        name for name in sheet.header if plain(name) not in map(plain, used) and not NOT_LABELS.fullmatch(plain(name))
    ]
    if options.label_columns == ["all"] and not sheet.find("all") and others:
        return others, ""
    if options.label_columns:
        return list(dict.fromkeys(sheet.find(name) or name for name in options.label_columns)), ""
    candidates = [name for name in others if plain(name) in LABEL_NAMES] or others
    if len(candidates) != 1:
        listed = ", ".join(candidates[:20]) or "it has no other column"
        raise InputError(
            f"Which column of {sheet.path} holds the labels ({listed})? Give --label-column one, several or all."
        )
    rest = [name for name in others if name not in candidates]
    named = ", ".join(rest[:5]) + (" and others" if len(rest) > 5 else "")
    return candidates, f"chosen for its name, over {named}; see --label-column" if rest else ""


def read_labels(sheet: Sheet, column: str, options: Options) -> Labels:
    """What one column says of each row, as classes or as measurements. docs/molecule-files.md gives the rules."""
    if options.threshold is not None:
        return _by_threshold(sheet, column, options)
    names = _class_names(sheet.column(column))
    counts = Counter(name for name in names if name is not None)
    if options.task == "regression" or (options.positive is None and _are_measurements(sheet, column, counts, options)):
        return _measured(sheet, column, options)
    if options.unit:
        raise InputError(f"The column {column} of {sheet.path} holds classes, so --unit does not apply. Remove it.")
    if options.positive is not None:
        return _one_against_the_rest(column, names, counts, options.positive)
    return _classes(sheet, column, names, counts, options)


def _class_names(cells: Sequence[str]) -> list[str | None]:
    """A dash or "none" is an empty cell, except among words that make it an answer."""
    words = {plain(cell[:LONGEST_CELL]) for cell in cells}
    answers = {"-"} if "+" in words else set()
    if not (words & YES and words & NO) and len(words) <= MOST_NUMBERED_CLASSES:
        answers.add("none")  # as in none, mild and severe
    names: list[str | None] = []
    for cell in cells:
        name = _class_name(cell[:LONGEST_CELL])
        is_void = is_empty(cell) or NO_ANSWER.fullmatch(name) or len(cell) > LONGEST_CELL
        names.append(None if is_void and name not in answers else name)
    return names


def _class_name(cell: str) -> str:
    """1, +1, 1.0 and 1,0 are one class."""
    name = re.sub("[−–—]", "-", plain(cell)).removeprefix("'")
    whole = re.fullmatch(r"([+-]?\d+)(?:\.0+|,00?)?", name)
    return str(int(whole[1])) if whole else name


def _are_measurements(sheet: Sheet, column: str, counts: Counter[str], options: Options) -> bool:
    numeric = Counter({name: count for name, count in counts.items() if parts_of(name)})
    if 2 * numeric.total() <= counts.total() or numeric.keys() <= {"0", "1"} or numeric.keys() <= {"-1", "1"}:
        return False
    whole = sorted(int(name) for name in numeric if re.fullmatch(r"-?\d+", name))
    are_whole = len(whole) == len(numeric)
    if options.task == "classification":
        if not are_whole or len(whole) > MAX_CLASSES or is_named_like_one(sheet, column):
            raise InputError(
                f"The column {column} of {sheet.path} holds measurements, which are not classes. "
                "Give --threshold and --active above or below, or --task regression."
            )
        return False
    if is_named_like_one(sheet, column):
        return True
    is_nearly_binary = numeric["0"] + numeric["1"] >= 0.9 * numeric.total() and min(numeric["0"], numeric["1"]) > 0
    is_numbering = are_whole and whole[0] in (-1, 0, 1) and whole[-1] - whole[0] == len(whole) - 1
    is_named_like_classes = plain(column) in ("label", "labels", "class", "y") and len(whole) <= MAX_CLASSES
    if is_numbering and (len(whole) <= MOST_NUMBERED_CLASSES or is_named_like_classes):
        return False
    if not is_nearly_binary and (not are_whole or len(whole) > MOST_NUMBERED_CLASSES):
        return True
    values = ", ".join(f"{name} ({count})" for name, count in numeric.most_common(MOST_NUMBERED_CLASSES))
    raise InputError(
        f"The column {column} of {sheet.path} may hold classes or measurements: {values}. "
        "Correct any stray value, or give --task classification or regression, or --threshold and --active."
    )


def _measured(sheet: Sheet, column: str, options: Options) -> Labels:
    read = read_measurements(sheet, column, options)
    values = [float(each.value) if each and each.relation == "=" else None for each in read.values]
    _require_numbers(sheet, column, read.values)
    rule = f"as a measurement in {read.unit}" if read.unit else "as a measurement"
    return Labels(column, values, (), ", ".join([rule, *read.about]))


def _by_threshold(sheet: Sheet, column: str, options: Options) -> Labels:
    assert options.threshold is not None
    read = read_measurements(sheet, column, options)
    _require_numbers(sheet, column, read.values)
    values = [each.side_of(options.threshold, options.active == "above") if each else None for each in read.values]
    rule = " ".join(filter(None, ["active at", f"{options.threshold:.15g}", read.unit, f"or {options.active}"]))
    return Labels(column, values, ("inactive", "active"), ", ".join([rule, *read.about]))


def _require_numbers(sheet: Sheet, column: str, values: Sequence[object]) -> None:
    if not any(values):
        position = next((place for place, cell in enumerate(sheet.column(column)) if cell), 0)
        raise sheet.error(position, column, "and no row has a number there. Choose another with --label-column.")


def _one_against_the_rest(column: str, names: Sequence[str | None], counts: Counter[str], positive: str) -> Labels:
    if (wanted := _class_name(positive)) not in counts:
        raise unknown(f"value of {column}", positive, sorted(counts)[:20])
    negatives = sorted(counts.keys() - _strays(counts) - {wanted})
    numbers = dict.fromkeys(negatives, 0) | {wanted: 1}
    rule = f"{wanted} against {', '.join(negatives[:MOST_NUMBERED_CLASSES])}"
    return Labels(column, [numbers.get(name or "") for name in names], (f"not {wanted}", wanted), rule)


def _classes(sheet: Sheet, column: str, names: Sequence[str | None], counts: Counter[str], options: Options) -> Labels:
    yes, no = ([name for name, _ in counts.most_common() if name in side] for side in (YES, NO))
    numbered = sorted((name for name in counts if re.fullmatch(r"-?\d+", name)), key=int)
    words = sorted(counts.keys() - _strays(counts) - set(numbered))
    has_other_numbers = set(numbered) - YES - NO or {"0", "-1"} <= set(numbered)
    wants_other_words = options.task == "classification" and set(words) - YES - NO
    if "++" in counts:
        grades = sorted((name for name in counts if re.fullmatch(r"-|\++", name)), key=lambda name: name.count("+"))
        return Labels(
            column, [grades.index(name) if name in grades else None for name in names], tuple(grades), "as grades"
        )
    is_yes_or_no = (yes and no) or not set(words) - YES - NO
    if is_yes_or_no and not has_other_numbers and not wants_other_words:
        numbers = dict.fromkeys(no, 0) | dict.fromkeys(yes, 1)
        classes = (no[0] if no else "0", yes[0] if yes else "1")
        return Labels(column, [numbers.get(name or "") for name in names], classes, f"with {classes[1]} as positive")

    is_numbered = 2 * sum(counts[name] for name in numbered) > counts.total()
    found = numbered if is_numbered else words
    if len(found) > MAX_CLASSES or len(found) < 2:
        raise InputError(
            f"The column {column} of {sheet.path} has {len(counts)} different values, which make no 2 to {MAX_CLASSES} "
            f"classes of {LEAST_PER_CLASS} or more molecules. Choose another with --label-column."
        )
    for name in found:
        if counts[name] < LEAST_PER_CLASS:
            remedy = "Correct it, or give --positive LABEL, or --task regression if these are measurements."
            raise sheet.error(names.index(name), column, f"a class with only {counts[name]} molecule(s). {remedy}")
    if len(found) == 2 and not is_numbered:
        raise InputError(f"Which of {found[0]!r} and {found[1]!r} in {sheet.path} is positive? Give --positive.")
    numbers = {name: number for number, name in enumerate(found)}
    return Labels(column, [numbers.get(name or "") for name in names], tuple(found), "as classes")


def _strays(counts: Counter[str]) -> set[str]:
    """The words that are too rare to be a class, or a slip of the pen for a far commoner one."""
    common = counts.most_common(MOST_NUMBERED_CLASSES)
    words = {name: count for name, count in counts.items() if name not in YES | NO and not re.search(SERIAL, name)}
    return {
        name
        for name, count in words.items()
        if count < LEAST_PER_CLASS or any(often >= 3 * count and _is_slip(name, other) for other, often in common)
    }


def _is_slip(name: str, other: str) -> bool:
    is_short = min(len(name), len(other)) < 4
    return not is_short and abs(len(name) - len(other)) <= 1 and SequenceMatcher(None, name, other).ratio() >= 0.8
