"""The caption's sentences on where a table's settings came from."""

from collections import defaultdict
from collections.abc import Iterable

from ..planning.plan import Plan, Run
from ..planning.reading import rule_on
from ..planning.settings_files import Authors, Effort, Pair


def tuning(plan: Plan) -> list[str]:
    """Who was tuned and how, who has published settings, and who is untuned beside tuned rivals."""
    tuned, published = defaultdict(list), defaultdict(list)
    for pair in dict.fromkeys(run.pair for run in plan.runs):
        origin = plan.origins.get(pair)
        if isinstance(origin, Effort):
            tuned[str(origin)].append(pair)
        elif isinstance(origin, Authors):
            published[origin.source].append(pair)

    sentences = []
    if tuned:
        efforts = [f"{_in_words(pairs)} with {effort}" for effort, pairs in tuned.items()]
        sentences.append(f"Tuned by validation: {'; '.join(efforts)}.")
    if rules := _other_rules_of_tuning(plan):
        sentences.append(f"The search chose settings by select={' and '.join(rules)}, not by this table's rule.")
    if varied := plan.labels_of(run for run in plan.runs if _is_varied_after_tuning(plan, run)):
        sentences.append(f"These rows have settings of their own, which the search did not use: {varied}.")
    sentences += unequal_tuning(plan)
    if not tuned:
        sentences.append("Settings are untuned.")
    for source, pairs in published.items():
        datasets = ", ".join(dict.fromkeys(dataset for dataset, _ in pairs))
        sentences.append(f"The authors' settings, from {source}, apply on {datasets}.")
    return sentences + lapsed(plan)


def unequal_tuning(plan: Plan) -> list[str]:
    """A sentence on the methods that are untuned beside tuned rivals, or none."""
    pairs = list(dict.fromkeys(run.pair for run in plan.runs))
    untuned = [pair for pair in pairs if not isinstance(plan.origins.get(pair), Effort)]
    if not untuned or untuned == pairs:
        return []
    methods = " ".join(dict.fromkeys(method for _, method in untuned))
    return [
        f"Untuned: {_in_words(untuned)}. To tune them alike, repeat this table's sugarbench command with "
        f"--tune --methods {methods}."
    ]


def lapsed(plan: Plan) -> list[str]:
    """A sentence on the chosen settings that are for other code or data, or none."""
    if not plan.lapsed:
        return []
    return [f"The settings chosen for {_in_words(plan.lapsed)} have lapsed, since the method or the data has changed."]


def _other_rules_of_tuning(plan: Plan) -> list[str]:
    """Settings that were chosen on shifted graphs carry knowledge of the shift into a table that selects without it."""
    rules = set()
    for run in plan.runs:
        effort = plan.origins.get(run.pair)
        if isinstance(effort, Effort) and rule_on(run.job.source, effort.select) != run.reading.rule:
            rules.add(effort.select)
    return sorted(rules)


def _is_varied_after_tuning(plan: Plan, run: Run) -> bool:
    """A search is of a method, so all its rows take values that were chosen without their own settings."""
    return isinstance(plan.origins.get(run.pair), Effort) and bool(plan.rows[run.row].settings)


def _in_words(pairs: Iterable[Pair]) -> str:
    datasets, methods = defaultdict(list), defaultdict(list)
    for dataset, method in pairs:
        datasets[method].append(dataset)
    for method, names in datasets.items():
        methods[", ".join(names)].append(method)
    return " and ".join(f"{', '.join(names)} on {where}" for where, names in methods.items())
