import json
import tomllib
from dataclasses import replace

import torch

from helpers import smoke, with_test_split
from sugarbench.benchmark.api import load_records, run_table
from sugarbench.benchmark.planning.plan import Choices, make_plan
from sugarbench.benchmark.planning.table import find_tables
from sugarbench.benchmark.tuning import searches
from sugarbench.datasets import find_source, load_dataset, register_dataset


def searched(trials=8, **choices):
    plan = make_plan(*find_tables("1"), Choices("paper", datasets=["spmotif-0.9"], **choices))
    return {search.row_spec.name: search.trials for search in searches(plan, trials)}


def test_every_method_gets_the_same_budget_or_its_whole_grid():
    found = searched()
    counts = {name: len({job.key for _, job in trials}) for name, trials in found.items()}
    assert {name: count for name, count in counts.items() if count != 8} == {
        "erm": 1, "irm": 4, "vrex": 4, "eiil": 4, "grea": 4, "gsat": 6, "disc": 6, "dir": 3, "ciga": 7,
    }  # fmt: skip
    assert found["sugar"][0][0] == {"alpha": 0.5, "beta": 1, "rho": 0.95}


def test_trials_use_a_seed_that_the_table_does_not():
    for seeds in ([], [0, 1, 1000]):
        (seed,) = {job.seed for trials in searched(seeds=seeds).values() for _, job in trials}
        assert seed not in (seeds or range(1, 6))


def test_what_the_user_sets_is_not_searched():
    trials = searched(set={"sugar.beta": 3})["sugar"]
    assert {job.pool_settings["beta"] for _, job in trials} == {3}
    assert "beta" not in trials[0][0]


def test_tune_then_apply(tmp_path):
    rows = ["--methods", "erm", "ciga", "ens", "sugar-wa"]
    assert smoke(tmp_path, *rows, "--tune", "--trials", 3).code == 0
    assert "0 of 7 jobs to train" in smoke(tmp_path, *rows, "--tune", "--trials", 3).err
    trials = [json.loads(path.read_text()) for path in tmp_path.glob("records/*/ciga-seed0-*.json")]
    by_alpha = {trial["settings"][0]["alpha"]: trial["readouts"]["model"]["val"] for trial in trials}
    alpha = tomllib.loads((tmp_path / "tuned.toml").read_text())["sumotif-0.6"]["ciga"]["alpha"]
    assert by_alpha[alpha] == max(by_alpha.values())

    table = smoke(tmp_path, *rows, "irm", "--settings", tmp_path / "tuned.toml", "--seeds", 1).out
    assert "Tuned by validation: ciga, sugar on sumotif-0.6 with 3 trials on seed 0 (profile smoke)." in table
    assert "Untuned: erm, irm on sumotif-0.6." in table
    assert "untuned" in smoke(tmp_path, *rows, "--report-only").out


def test_permuting_the_test_labels_changes_no_choice(tmp_path, scratch_registry):
    data, source = load_dataset("spmotif-0.9").capped(960, 90), find_source("spmotif-0.9")
    permuted = with_test_split(data, data.test.with_fields(y=data.test.y[torch.randperm(90)]))
    choices, scores = [], []
    for name, own in (("labelled", data), ("permuted", permuted)):
        register_dataset(name)(lambda name=name, own=own: replace(source, name=name, build=lambda: own))
        options = ["--methods", "ciga", "sugar-ens", "--tune", "--trials", 4, "--set", "max_train=0", "max_eval=0"]
        options += ["pooling=max", "lr=0.01"]  # so that the models learn something
        assert smoke(tmp_path / name, *options, datasets=[name]).code == 0
        records = [json.loads(path.read_text()) for path in (tmp_path / name).glob("records/*/*.json")]
        records.sort(key=lambda record: str(record["settings"]))
        kept = [result.get("members") for record in records for result in record["readouts"].values()]
        epochs = [member["epoch"] for record in records for member in record["members"]]
        choices.append((tomllib.loads((tmp_path / name / "tuned.toml").read_text())[name], kept, epochs))
        scores.append([member["test"] for record in records for member in record["members"]])
    assert choices[0] == choices[1]
    assert scores[0] != scores[1]


def test_run_table_tunes_and_applies_the_choice(tmp_path):
    options = {"methods": "irm", "datasets": "sumotif-0.6", "profile": "smoke", "seeds": [1], "out": tmp_path}
    (key,) = run_table(**options, tune=True, trials=2).key
    chosen = tomllib.loads((tmp_path / "tuned.toml").read_text())["sumotif-0.6"]["irm"]["penalty"]
    assert load_records(tmp_path).set_index("key").penalty[key] == chosen
    assert "with 2 trials" in (tmp_path / "comparison.md").read_text()
