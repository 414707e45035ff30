import numpy as np
import pandas as pd
import pytest
import torch
from rdkit import Chem
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from rdkit.DataStructs import BulkTanimotoSimilarity

from helpers import awkward_data, run, smoke
from molecules import molecules, sheet
from sugarbench.baselines.fingerprint_rf import unpack
from sugarbench.benchmark.api import load_model, load_records, run_table
from sugarbench.benchmark.apply.drawing import Scale
from sugarbench.benchmark.scoring.cutoffs import best_cutoff
from sugarbench.datasets import InputError, from_graphs, load_dataset
from sugarbench.datasets.molecules.standardise import read_molecules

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


def test_a_pool_of_identical_forests_gives_no_row(folder, tmp_path):
    options = ["--methods", "fingerprint-rf+ens", "--profile", "smoke", "--set", "trees=2", "--out", tmp_path]
    finished = run("--datasets", folder / "my.csv", *options)
    assert finished.code != 0
    assert "has no weights to train" in finished.err
    assert not list(tmp_path.glob("records/my.csv/*.weights.pt"))


def test_the_forest_is_scikit_learns(folder):
    from sklearn.ensemble import RandomForestClassifier

    data, model = load_dataset(folder / "my.csv"), load_model("fingerprint-rf", folder / "out")
    train, test = (unpack(split.fields["fingerprint"]).numpy() for split in (data.train, data.test))
    forest = RandomForestClassifier(7, min_samples_leaf=3, random_state=0).fit(train, data.train.y)
    model.members[0].model.adopt(forest)
    torch.testing.assert_close(model.predict(data.test)[0], torch.tensor(forest.predict_proba(test)).float())


@pytest.mark.parametrize("method", ROWS)
def test_a_loaded_model_gives_the_runs_own_predictions(folder, method):
    from sugarbench.benchmark.planning.job import RowSpec

    row_spec = RowSpec.named(method)
    (saved,) = (folder / "out").glob(f"records/*/{row_spec.model_spec.name}-*.predictions.pt")
    found, _ = load_model(method, folder / "out").predict(load_dataset(folder / "my.csv").test)
    torch.testing.assert_close(found, torch.load(saved)[row_spec.readout]["test"])


@pytest.mark.parametrize("method", ["sugar-ens", "fingerprint-rf"])
def test_predict_answers_every_row_in_order(folder, tmp_path, method):
    finished = run(
        "predict", folder / "new.csv", "--out", folder / "out", "--method", method, "--to", tmp_path / "p.csv"
    )
    table = pd.read_csv(tmp_path / "p.csv")
    assert finished.code == 0
    assert "2 unreadable" in finished.err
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
    assert finished.code == 2
    assert words in finished.err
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


DRUGS = [
    "CC(=O)Oc1ccccc1C(=O)O",
    "N[C@@H](Cc1ccc(O)c(O)c1)C(=O)O",
    "CN1CCC[C@H]1c1cccnc1",
    "O=[N+]([O-])c1ccc(/C=C/C(N)=O)cc1",
    "CS(=O)c1ccc2[nH]cnc2c1",
    "C[C@H]1CC[C@@H](C(C)(C)C)CC1",
    "Nc1ccc(cc1)S(F)(F)(F)(F)F",
    "[NH3][Pt]([NH3])(Cl)Cl",
    "C[N+](C)(C)CCO",
    "C[C@H](N)C(=O)O",
    "CC(Cc1ccccc1)[n+]1cc([N-]C(=O)Nc2ccccc2)on1",
]


def respellings(smiles, seed):
    molecule = Chem.MolFromSmiles(smiles)
    mapped = Chem.Mol(molecule)
    for atom in mapped.GetAtoms():
        atom.SetAtomMapNum(atom.GetIdx() + 1)
    yield from Chem.MolToRandomSmilesVect(molecule, 4, randomSeed=seed)
    yield Chem.MolToSmiles(molecule, kekuleSmiles=True)
    yield Chem.MolToSmiles(molecule, allHsExplicit=True)
    yield Chem.MolToSmiles(Chem.AddHs(molecule))
    yield Chem.MolToSmiles(mapped)
    yield from (f"{smiles}.Cl", f"O.O.{smiles}", f"{smiles}.Cc1ccc(S(=O)(=O)[O-])cc1")
    yield f"OC(=O)CC(O)(CC([O-])=O)C(O)=O.{smiles}"
    if smiles.endswith("C(=O)O"):
        yield f"{smiles}.NCCCCC(N)C(O)=O"
        yield from (f"{smiles[:-1]}[O-].[Na+]", f"{smiles}[K]")


@pytest.mark.parametrize("method", ["erm", "sugar-ens", "fingerprint-rf"])
def test_respelling_a_molecule_changes_no_prediction(folder, tmp_path, method):
    """Each spelling is also read alone, where no twin in its batch can answer for it."""
    model = load_model(method, folder / "out")
    lines = []
    for seed, smiles in enumerate(DRUGS, 1):
        spellings = [smiles, *respellings(smiles, seed)]
        answers = [model.predict(read_molecules([each], model.standardised).graphs)[0].tolist() for each in spellings]
        assert answers == answers[:1] * len(spellings), spellings
        lines += [f"{seed},{each}" for each in spellings]
    (tmp_path / "new.csv").write_text("\n".join(["drug,smiles", *lines]))
    run("predict", tmp_path / "new.csv", "--out", folder / "out", "--method", method, "--to", tmp_path / "p.csv")
    assert set(pd.read_csv(tmp_path / "p.csv").groupby("drug").p_1.nunique()) == {1}


def test_similarity_is_tanimoto_to_the_nearest_training_molecule(folder, tmp_path):
    splits = pd.read_csv(folder / "out" / "my.csv-splits.csv")
    training = list(splits.smiles[(splits.split == "train") & splits.remark.isna()])
    new = [training[0], splits.smiles[splits.split == "test"].iloc[0], "O"]
    (tmp_path / "new.smi").write_text("\n".join(new))
    run("predict", tmp_path / "new.smi", "--out", folder / "out", "--to", tmp_path / "p.csv")
    table, morgan = pd.read_csv(tmp_path / "p.csv"), GetMorganGenerator(radius=2, fpSize=2048)
    known, asked = ([morgan.GetFingerprint(Chem.MolFromSmiles(s)) for s in each] for each in (training, new))
    assert list(table.similarity) == pytest.approx([max(BulkTanimotoSimilarity(f, known)) for f in asked], abs=1e-4)
    assert list(table.in_domain) == [True, True, False]


@pytest.mark.parametrize("method", ["erm", "sugar-ens"])
def test_the_cutoff_makes_the_classes_and_the_confusion_matrix(folder, tmp_path, method):
    said = run(
        "predict", folder / "my.csv", "--out", folder / "out", "--method", method, "--to", tmp_path / "p.csv"
    ).err
    table, splits = pd.read_csv(tmp_path / "p.csv"), pd.read_csv(folder / "out" / "my.csv-splits.csv")
    test, val = table[splits.split == "test"], table[splits.split == "val"]
    assert list(test.p_1) == pytest.approx(list(splits[method].dropna()), abs=1e-5)
    called = test.label[test.prediction == 1]
    assert f"{(called == 1).sum()} true and {(called == 0).sum()} false positives" in said
    assert (val.prediction == val.label).mean() == max(
        ((val.p_1 > p) == val.label).mean() for p in sorted(val.p_1)[:-1]
    )


def test_the_cutoff_weighs_both_classes_alike():
    probabilities = torch.tensor([0.01, 0.02, 0.03, 0.04, 0.05, 0.06])
    assert best_cutoff(probabilities, torch.tensor([0, 0, 0, 1, 0, 0]).bool()) == pytest.approx(0.035)


def test_the_forest_explains_itself_with_the_atoms_as_written(folder, tmp_path):
    (tmp_path / "new.csv").write_text("name,smiles\nmy $salt,O.C1CC1CC1CCC1Cl\n")
    assert run("explain", tmp_path / "new.csv", "--out", folder / "out", "--to", tmp_path).code == 0
    weights = pd.read_csv(tmp_path / "weights.csv")
    strongest = weights.loc[weights.weight.idxmax()]
    assert (strongest["first"], strongest.second) == (8, 9)
    assert b"Row 2: my $salt" in (tmp_path / "row-2.png").read_bytes()


def test_nearly_equal_weights_get_nearly_equal_colours():
    placed, colours = Scale("").placed(np.array([[0.500], [0.501]]))
    assert np.ptp(colours.to_rgba(placed[:, 0]), axis=0).max() < 0.01


def labelled_sheet(path, *labels):
    """Columns a, b, … from functions of the SMILES. Every seventh cell after the first column is empty."""
    lines = [",".join(["smiles", *"abc"[: len(labels)]])]
    for n, (smiles, _) in enumerate(molecules()):
        cells = ["" if k and n % 7 == 0 else str(label(smiles)) for k, label in enumerate(labels)]
        lines.append(",".join([smiles, *cells]))
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize(
    ("labels", "measure", "least", "columns"),
    [
        ([lambda s: 5000.5 + 300 * ("Cl" in s)], "r2", 0.7, ["predicted_a"]),
        ([lambda s: 0.5 + ("Cl" in s), lambda s: 9.5 - 900 * s.startswith("O")], "r2:b", 0.5, ["predicted_b"]),
        ([lambda s: int("Cl" in s), lambda s: int(s.startswith("O"))], "roc_auc:b", 90, ["prediction_b", "p_b"]),
    ],
)
def test_regression_and_several_labels(tmp_path, labels, measure, least, columns):
    path, out = labelled_sheet(tmp_path / "my.csv", *labels), tmp_path / "out"
    options = ["--methods", "fingerprint-rf", "sugar-ens", "--label-column", "all", "--seeds", 1, "--set", "trees=20"]
    options += ["epochs=20", "width=32", "depth=2", "batch_size=16", "lr=0.005", "dropout=0"]
    finished = smoke(out, *options, datasets=[path])
    assert finished.code == 0, finished.err
    assert "our departure" in finished.out
    assert ("Mean absolute error" in finished.out) == measure.startswith("r2")
    assert ("of each label" in finished.out) == (len(labels) > 1)
    assert pd.read_csv(out / "table1.csv")[measure].min() > least
    for method in ("fingerprint-rf", "sugar-ens"):
        assert run("predict", path, "--out", out, "--method", method, "--to", tmp_path / "p.csv").code == 0
        assert pd.read_csv(tmp_path / "p.csv")[columns].notna().all(axis=None)
        assert run("explain", path, "--out", out, "--method", method, "--to", tmp_path / "x", "--pictures", 1).code == 0


def test_explain_numbers_the_atoms_of_an_sdf_as_its_record_does(folder, tmp_path):
    molecule = Chem.RenumberAtoms(Chem.MolFromSmiles("ClCC1CCC1O"), [4, 0, 6, 2, 5, 1, 3])
    Chem.MolToMolFile(molecule, str(tmp_path / "new.sdf"))
    assert run("explain", tmp_path / "new.sdf", "--out", folder / "out", "--to", tmp_path, "--pictures", 0).code == 0
    bonds = sorted(sorted([bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()]) for bond in molecule.GetBonds())
    assert pd.read_csv(tmp_path / "weights.csv")[["first", "second"]].to_numpy().tolist() == bonds
