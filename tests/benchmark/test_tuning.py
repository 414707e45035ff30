import json
import tomllib
from dataclasses import replace
from functools import partial

import pandas as pd
import pytest
import torch

from helpers import run, smoke, with_test_split
from sugarbench.baselines.core import registry
from sugarbench.benchmark.api import load_records, run_table
from sugarbench.benchmark.planning import shipped
from sugarbench.benchmark.planning.plan import Choices, make_plan
from sugarbench.benchmark.planning.search import LogUniform, OneOf, quantile, range_of, searches
from sugarbench.benchmark.planning.settings_files import Effort, SettingsFile
from sugarbench.benchmark.planning.table import find_tables
from sugarbench.benchmark.records.copies import plan_for_records
from sugarbench.benchmark.records.store import SHIPPED, Store, read_record
from sugarbench.benchmark.tuning import Finding
from sugarbench.datasets import Dataset, InputError, find_source, load_dataset, register_dataset


def plan_of(table="1", profile="paper", dataset="spmotif-0.9", **choices):
    return make_plan(*find_tables(table), Choices(profile, datasets=[dataset], **choices))


def searched(trials=8, further=(), **choices):
    return {search.row_spec.name: search.trials for search in searches(plan_of(**choices), trials, further)}


def test_every_method_gets_the_same_number_of_trials_and_the_same_rates():
    found = searched()
    assert {len({trial.job.key for trial in trials}) for trials in found.values()} == {8}
    (rates,) = {tuple(trial.job.settings["lr"] for trial in trials) for trials in found.values()}
    assert len(set(rates)) == 8
    assert rates[0] == 1e-3
    assert 2e-4 <= min(rates) < 4e-4 < 3e-3 < max(rates) <= 5e-3
    assert [trial.job.key for trial in searched(3)["sugar"]] == [trial.job.key for trial in found["sugar"][:3]]


def test_the_first_trial_is_the_authors_setting_or_else_the_default():
    assert searched()["sugar"][0].values == {"lr": 1e-3, "weight_decay": 0, "alpha": 4, "beta": 1, "rho": 0.95}
    assert searched(dataset="sumotif-0.9")["ciga"][0].values["alpha"] == 0.5
    assert searched(untuned=True)["ciga"][0].values["alpha"] == 0.5


def test_a_table_that_is_untuned_still_starts_its_search_from_the_authors_setting():
    plan = plan_of("1-untuned", dataset="spmotif-0.9", methods=["ciga"])
    assert plan.origins == {}
    assert searches(plan, 1)[0].trials[0].values["alpha"] == 4


def test_dropout_is_searched_where_the_data_set_has_it():
    assert {trial.job.settings["dropout"] for trial in searched()["erm"]} == {0}
    dropouts = [trial.job.settings["dropout"] for trial in searched(dataset="ec50-assay")["erm"]]
    assert dropouts[0] == 0.5
    assert set(dropouts) == {0.1, 0.3, 0.5}


def test_further_settings_are_searched_for_all_alike():
    found = searched(further=["pooling"])
    (poolings,) = {tuple(trial.job.settings["pooling"] for trial in trials) for trials in found.values()}
    assert set(poolings) == {"sum", "mean", "max"}
    with pytest.raises(InputError, match="pooling cannot be searched"):
        searched(further=["pooling"], set={"pooling": "max"})
    with pytest.raises(InputError, match="epochs"):
        searched(further=["epochs"])


def test_ranges_and_draws():
    assert range_of((0.01, 0.1, 1), 0.1) == LogUniform(0.01, 1)
    assert LogUniform(0.01, 1).at(0.5) == 0.1
    for grid, default in [((0.85, 0.95), 0.9), ((1, 2, 10), 1), ((0, 1, 10), 1.0), (("a", "b"), "a")]:
        assert range_of(grid, default) == OneOf(grid)
    assert sorted(int(7 * quantile("lr", draw)) for draw in range(7, 14)) == list(range(7))


def test_trials_use_a_seed_that_the_table_does_not():
    for seeds in ([], [0, 1, 1000]):
        (seed,) = {trial.job.seed for trials in searched(seeds=seeds).values() for trial in trials}
        assert seed not in (seeds or range(1, 6))


def test_what_the_user_sets_is_not_searched():
    trials = searched(set={"sugar.beta": 3, "alpha": 2})["sugar"]
    assert {(trial.job.pool_settings["beta"], trial.job.settings["alpha"]) for trial in trials} == {(3, 2)}
    assert "beta" not in trials[0].values


def test_tune_then_apply(tmp_path):
    rows = ["--methods", "erm", "ciga", "ens", "sugar-wa"]
    tuning = smoke(tmp_path, *rows, "--tune", "--trials", 3)
    assert tuning.code == 0
    assert "ciga on sumotif-0.6\n" in tuning.out
    assert "All these trials are at chance" in tuning.out
    assert "0 of 9 jobs to train" in smoke(tmp_path, *rows, "--tune", "--trials", 3).err
    assert not (tmp_path / "earlier").exists()
    trials = pd.read_csv(tmp_path / "tuning.csv")
    assert trials.groupby("method").size().to_dict() == {"erm": 3, "ciga": 3, "sugar": 3}
    of_ciga = trials[trials.method == "ciga"]
    best = of_ciga.sort_values(["val", "val_loss"], ascending=[False, True]).iloc[0]
    assert list(of_ciga.trial[of_ciga.chosen]) == [best.trial]
    assert tomllib.loads((tmp_path / "tuned.toml").read_text())["sumotif-0.6"]["ciga"]["alpha"] == best.alpha

    table = smoke(tmp_path, *rows, "irm", "--settings", tmp_path / "tuned.toml", "--seeds", 1).out
    assert "Tuned by validation: erm, ciga, sugar on sumotif-0.6 with 3 trials on seed 0 (profile smoke)." in table
    assert "Untuned: irm on sumotif-0.6." in table
    assert "--tune --methods irm." in table
    assert "untuned" in smoke(tmp_path, *rows, "--report-only").out
    (tmp_path / "edited.toml").write_text((tmp_path / "tuned.toml").read_text().replace("lr = 0.", "lr = 1.", 1))
    caption = smoke(tmp_path / "other", *rows, "--settings", tmp_path / "edited.toml", "--report-only").out
    assert "Untuned: erm on" in caption
    assert "Changed from the defaults: sumotif-0.6.erm.lr=1.0" in caption

    assert smoke(tmp_path, "--methods", "irm", "erm", "--tune", "--trials", 2).code == 0
    sizes = pd.read_csv(tmp_path / "tuning.csv").groupby("method").size().to_dict()
    assert sizes == {"erm": 2, "irm": 2, "ciga": 3, "sugar": 3}


def test_a_trial_never_touches_a_test_split(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        for name in ("test", "tests"):
            patch.setattr(Dataset, name, property(lambda data: pytest.fail("a test split was read")))
        assert smoke(tmp_path, "--methods", "erm", "sugar-ens", "--tune", "--trials", 1).code == 0
    assert "test" not in load_records(tmp_path)
    table = smoke(tmp_path, "--methods", "erm", "--seeds", 0)
    assert "0 of 1 jobs to train (0 models). 1 job to score from saved weights." in table.err
    assert table.code == 0


def test_a_tie_goes_to_the_lower_loss_and_never_to_a_trial_below_chance(tmp_path):
    smoke(tmp_path, "--methods", "erm", "--tune", "--trials", 1)
    record = read_record(next(tmp_path.glob("records/*/*.json")))
    (search,) = searches(plan_of(methods=["erm"]), 4)
    scores = [(99, 0.3, 90), (99, 0.2, 90), (98, 0.1, 90), (100, 0.1, 5)]
    readouts = [{"model": {"val": val, "val_loss": loss, "train": train}} for val, loss, train in scores]
    finding = Finding(search, {n: record.model_copy(update={"readouts": each}) for n, each in enumerate(readouts)})
    assert finding.best == 1
    assert not finding.is_at_chance


@pytest.mark.parametrize("rule", ["val", "id", "last"])
def test_permuting_the_test_labels_changes_no_choice(tmp_path, scratch_registry, rule):
    data, source = load_dataset("spmotif-0.9").capped(480, 90), find_source("spmotif-0.9")
    permuted = with_test_split(data, data.test.with_fields(y=data.test.y[torch.randperm(90)]))
    choices, scores = [], []
    for name, graphs in (("labelled", data), ("permuted", permuted)):
        register_dataset(name)(lambda name=name, graphs=graphs: replace(source, name=name, build=lambda: graphs))
        out, settings = tmp_path / name, {"max_train": 0, "max_eval": 0, "pooling": "max", "lr": 0.01, "epochs": 3}
        options = {"profile": "smoke", "seeds": [1], "settings": settings, "select": rule, "out": out}
        results = run_table(methods=["ciga", "sugar-ens"], datasets=[name], tune=True, trials=2, **options)
        records = [json.loads(path.read_text()) for path in out.glob("records/*/*.json")]
        records.sort(key=lambda record: (record["seed"], str(record["settings"])))
        kept = [result.get("members") for record in records for result in record["readouts"].values()]
        epochs = [(member["epoch"], member["id_epoch"]) for record in records for member in record["members"]]
        choices.append((tomllib.loads((out / "tuned.toml").read_text())[name], kept, epochs))
        scores.append(list(results.test))
    assert choices[0] == choices[1]
    assert scores[0] != scores[1]


def test_run_table_tunes_and_applies_the_choice(tmp_path):
    options = {"methods": "irm", "datasets": "sumotif-0.6", "profile": "smoke", "seeds": [1], "out": tmp_path}
    (key,) = run_table(**options, tune=True, trials=2, search="pooling").key
    chosen = tomllib.loads((tmp_path / "tuned.toml").read_text())["sumotif-0.6"]["irm"]
    assert load_records(tmp_path).set_index("key").loc[key, list(chosen)].to_dict() == chosen
    assert "with 2 trials on seed 0 (profile smoke, also over pooling)" in (tmp_path / "comparison.md").read_text()


def settings_of(plan):
    return {each.row_spec.name: each.job.settings for each in plan.runs}


def test_the_authors_settings_apply_to_table_2_at_paper_only():
    plan = plan_of("2", dataset="ec50-scaffold", add=["gala"])
    found = settings_of(plan)
    assert {settings["dropout"] for settings in found.values()} == {0.5}
    assert [found[name]["alpha"] for name in ("ciga", "diwa", "sugar-ens", "gala")] == [32] * 4
    for other in (plan_of("2", "cpu", "ec50-scaffold"), plan_of("2", dataset="ec50-scaffold", untuned=True)):
        assert (settings_of(other)["ciga"]["dropout"], settings_of(other)["ciga"]["alpha"]) == (0.1, 0.5)
    assert settings_of(plan_of("2", dataset="ec50-scaffold", set={"dropout": 0.2}))["erm"]["dropout"] == 0.2


def test_every_shipped_setting_is_current():
    """If not, tune the method again, or check that the authors' values still mean the same."""
    for file in shipped.files():
        if not file.authors:
            continue  # the next test checks the tuned ones, which apply only in their own tables
        for dataset, values in file.values.items():
            methods = [name for name, chosen in values.items() if isinstance(chosen, dict)]
            plan = plan_of(profile=file.authors.profile or "paper", dataset=dataset, methods=methods)
            assert plan.lapsed == []
            assert not any(shipped.authors_settings(r.job.model_spec, r.job.source).has_lapsed for r in plan.runs)


def test_every_shipped_search_applies_to_a_built_in_table_and_has_its_trials(tmp_path):
    store = Store(tmp_path, [SHIPPED])
    plans = [plan_for_records(table, Choices(), store) for table in find_tables("all")]
    applied = {pair for plan in plans for pair, origin in plan.origins.items() if isinstance(origin, Effort)}
    file = SettingsFile.read(shipped.FOLDER / "tuned.toml")
    assert applied == file.efforts.keys() != set()
    trials = pd.read_csv(shipped.FOLDER / "tuning.csv").groupby(["dataset", "method"])
    assert trials.groups.keys() == applied
    for pair, lines in trials:
        assert lines.val.count() == file.efforts[pair].trials == 8
        assert lines.lr[lines.chosen].item() == file.of(pair)["lr"]


@pytest.mark.parametrize("name", ["1", "1-id"])
def test_every_cell_of_table_1_is_tuned_alike(tmp_path, name):
    plan = plan_for_records(find_tables(name)[0], Choices(), Store(tmp_path, [SHIPPED]))
    assert plan.origins.keys() == {each.pair for each in plan.runs}
    assert {(effort.trials, effort.profile) for effort in plan.origins.values()} == {(8, "paper")}


def raise_version(monkeypatch, name):
    monkeypatch.setitem(registry._ENTRIES, name, replace(registry._ENTRIES[name], declared_version=9))


def test_the_authors_settings_lapse_with_the_method(monkeypatch):
    raise_version(monkeypatch, "ciga")
    plan = plan_of("2", dataset="ec50-scaffold", methods=["erm", "ciga", "sugar-ens"])
    assert plan.lapsed == [("ec50-scaffold", "ciga"), ("ec50-scaffold", "sugar")]
    assert (settings_of(plan)["ciga"]["alpha"], settings_of(plan)["ciga"]["dropout"]) == (0.5, 0.5)


def test_tuned_settings_that_are_shipped_apply_until_they_lapse(tmp_path, monkeypatch):
    smoke(tmp_path, "--methods", "erm", "--tune", "--trials", 2)
    file = SettingsFile.read(tmp_path / "tuned.toml")
    file.values["sumotif-0.6"]["erm"]["lr"] = 0.0042
    monkeypatch.setattr(shipped, "files", lambda: [file])

    def lr_and_origin(*options):
        shown = run("settings", "ens-erm", "--datasets", "sumotif-0.6", *options).out
        return next(line.split(maxsplit=2)[1:] for line in shown.splitlines() if line.startswith("lr "))

    assert lr_and_origin("--profile", "smoke") == ["0.0042", "shipped: tuned with 2 trials on seed 0 (profile smoke)"]
    assert lr_and_origin("--profile", "smoke", "--set", "lr=0.1") == ["0.1", "--set"]
    for options in (["--profile", "quick"], ["--profile", "smoke", "--untuned"]):
        assert lr_and_origin(*options) == ["0.001", "the method's default"]
    assert lr_and_origin("--profile", "smoke", "--table", "1-untuned") == ["0.001", "the method's default"]
    report = partial(smoke, tmp_path, "--report-only", table="comparison")
    assert "Untuned: irm on" in report("--methods", "erm", "irm").out
    smoke(tmp_path, "--methods", "erm", "irm", table="comparison")
    assert "Untuned: irm on" in run("compare", "irm", "--table", "comparison", "--out", tmp_path).out
    raise_version(monkeypatch, "erm")
    assert lr_and_origin("--profile", "smoke")[0] == "0.001"
    assert "chosen for erm on sumotif-0.6 have lapsed" in report("--methods", "erm").err


def test_shipped_settings_apply_only_at_the_budget_that_they_were_chosen_for(tmp_path, monkeypatch):
    """Elsewhere they would make one row tuned beside untuned rivals, and for another number of epochs."""
    table = tmp_path / "longer.toml"
    table.write_text('datasets = "sumotif-0.6"\nrows = ["erm"]\nprofile = "smoke"\nbudget.smoke = { epochs = 3 }')
    run("--table", table, "--tune", "--trials", 2, "--search", "batch_size", "--out", tmp_path)
    monkeypatch.setattr(shipped, "files", lambda: [SettingsFile.read(tmp_path / "tuned.toml")])
    assert plan_of("comparison", "smoke", "sumotif-0.6", methods=["erm"]).origins == {}

    def caption(*options):
        run("--table", table, "--seeds", 1, "--out", tmp_path, *options)
        return (tmp_path / "longer.md").read_text()

    assert "with 2 trials on seed 0 (profile smoke, epochs=3, also over batch" in caption()
    assert "3 epochs; batch as tuned;" in caption()
    assert "3 epochs; batch 16;" in caption("--set", "batch_size=16")
    assert "The search chose settings by select=val, not by this table's rule." in caption("--select", "id")
    assert "not by this table's rule" not in caption()
    assert "settings of their own" not in caption()
    table.write_text(table.read_text().replace('"erm"', '"erm", { method = "erm", settings = { pooling = "max" } }'))
    assert "settings of their own, which the search did not use: ERM (pooling=max)." in caption()
