import pandas as pd
import pytest
import torch

from helpers import awkward_data, run, smoke
from molecules import sheet
from sugarbench.baselines.fingerprint_rf import unpack
from sugarbench.benchmark.api import load_model, load_records, run_table
from sugarbench.datasets import InputError, from_graphs, load_dataset

NEW = "name;SMILES\naspirin;CC(=O)Oc1ccccc1C(=O)O\n=HYPERLINK(1);C1CC\nmethane;C\nblank;\nchloro;Clc1ccccc1\n"
ROWS = ["erm", "sugar-ens", "sugar-wa", "sugar+wa-uniform", "sugar+vote", "fingerprint-rf"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chemist")
    (folder / "new.csv").write_text(NEW)
    options = ["--methods", *ROWS, "--seeds", 1, "--set", "width=16", "trees=20", "members=3", "batch_size=16"]
    assert (
        run("--datasets", sheet(folder / "my.csv"), "--profile", "smoke", "--out", folder / "out", *options).code == 0
    )
    return folder


def test_a_chemists_table_has_the_forest_and_pr_auc(folder):
    results = pd.read_csv(folder / "out" / "comparison.csv")
    assert (results.method[0], results.test[0], results.pr_auc[0]) == ("fingerprint-rf", 100, 100)
    assert "PR-AUC" in (folder / "out" / "comparison.md").read_text()


def test_the_forest_is_scikit_learns(folder):
    from sklearn.ensemble import RandomForestClassifier

    data, model = load_dataset(folder / "my.csv"), load_model("fingerprint-rf", folder / "out")
    train, test = (unpack(split.fields["fingerprint"]).numpy() for split in (data.train, data.test))
    forest = RandomForestClassifier(7, min_samples_leaf=3, random_state=0).fit(train, data.train.y)
    model.members[0].model.adopt(forest)
    torch.testing.assert_close(model.predict(data.test)[0], torch.tensor(forest.predict_proba(test)).float())


@pytest.mark.parametrize("method", ROWS)
def test_a_loaded_model_gives_the_runs_own_predictions(folder, method):
    from sugarbench.benchmark.job import Recipe

    recipe = Recipe.named(method)
    (saved,) = (folder / "out").glob(f"records/*/{recipe.trainer.name}-*.predictions.pt")
    found, _ = load_model(method, folder / "out").predict(load_dataset(folder / "my.csv").test)
    torch.testing.assert_close(found, torch.load(saved)[recipe.readout]["test"])


@pytest.mark.parametrize("method", ["sugar-ens", "fingerprint-rf"])
def test_predict_answers_every_row_in_order(folder, tmp_path, method):
    finished = run(
        "predict", folder / "new.csv", "--out", folder / "out", "--method", method, "--to", tmp_path / "p.csv"
    )
    table = pd.read_csv(tmp_path / "p.csv")
    assert (finished.code, "2 unreadable" in finished.err) == (0, True)
    assert list(table.name) == ["aspirin", "'=HYPERLINK(1)", "methane", "blank", "chloro"]
    assert list(table.problem.notna()) == list(table.p_1.isna()) == [False, True, False, True, False]
    assert (table.p_0 + table.p_1).dropna().tolist() == pytest.approx([1] * 3, abs=1e-5)
    assert ("disagreement" in table) == (method == "sugar-ens")


def test_explain_gives_each_bond_one_weight(folder, tmp_path):
    assert (
        run("explain", folder / "new.csv", "--out", folder / "out", "--to", tmp_path, "--method", "sugar-ens").code == 0
    )
    weights = pd.read_csv(tmp_path / "weights.csv")
    assert weights.groupby("row").weight.count().to_dict() == {2: 13, 3: 0, 4: 0, 5: 0, 6: 7}
    assert weights[["weight", "member_0", "member_2"]].dropna().stack().between(0, 1).all()
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["row-2.png", "row-4.png", "row-6.png"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["explain", "new.csv", "--method", "erm"], "no edge weights"),
        (["predict", "new.csv", "--method", "gsat"], "no such run"),
        (["predict", "new.csv", "--to", "new.csv"], "the input"),
        (["predict", "spmotif-0.9"], "(39, 10) node and edge features"),
        (["--datasets", "comparison.csv", "--out", "."], "would overwrite"),
        (["--datasets", "spmotif-0.9", "--split", "size"], "does not apply"),
        (["--datasets", "spmotif-0.9", "--methods", "fingerprint-rf", "--profile", "smoke"], "lacks: fingerprint"),
    ],
)
def test_bad_input(folder, monkeypatch, arguments, words):
    monkeypatch.chdir(folder)
    sheet(folder / "comparison.csv")
    finished = run(*arguments, *([] if "--out" in arguments else ["--out", "out"]))
    assert (finished.code, words in finished.err) == (2, True)
    assert (folder / "new.csv").read_text() == NEW


def test_explain_draws_other_graphs(tmp_path):
    smoke(tmp_path, "--methods", "gsat", "--seeds", 1, datasets=["spmotif-0.9"])
    name = from_graphs("few", *([list(load_dataset("spmotif-0.9").val[:3])] * 3))
    assert (
        run("explain", name, "--out", tmp_path, "--method", "gsat", "--to", tmp_path / "x", "--pictures", 1).code == 0
    )
    assert [path.name for path in (tmp_path / "x").glob("*.png")] == ["row-0.png"]


def test_from_python(tmp_path):
    data = awkward_data()
    name = from_graphs("Mine", list(data.train), list(data.val), list(data.test))
    results = run_table(datasets=name, methods=["erm", "ens-erm"], profile="smoke", settings={"width": 8}, out=tmp_path)
    assert list(zip(results.method, results.seed, strict=True)) == [
        ("erm", 1),
        ("erm", 2),
        ("ens-erm", 1),
        ("ens-erm", 2),
    ]
    records = load_records(tmp_path).query("readout == 'model'")
    assert (list(records.test), set(records.width)) == (list(results.test[:2]), {8})
    assert load_model("ens-erm", tmp_path).predict(list(data.test))[0].shape == (24, 3)
    with pytest.raises(InputError, match="cgia"):
        run_table(1, methods=["cgia"], out=tmp_path)
