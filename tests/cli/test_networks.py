"""Networks through `run`, `table`, `report` and `attack`, on a folder of small images."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import ttest_rel

torch = pytest.importorskip("torch", reason="needs the extra [nn]")

EXPERIMENT = """
datasets: ["folder8:pets"]
methods: [at, at-mce, mrboost-nn-perinit]
parameters: {network: small-cnn, epochs: 2, rounds: 2, batch_size: 16, attack_steps: 2, validation_steps: 2,
             crop_padding: 1, attacks: [FGSM], test_images: 30}
"""


@pytest.fixture(autouse=True)
def pets(tmp_path):
    rng = np.random.default_rng(0)
    for part, count in (("train", 25), ("test", 14)):
        for channel, name in enumerate(["cat", "dog", "fox"]):
            (folder := tmp_path / "pets" / part / name).mkdir(parents=True)
            for index in range(count):
                pixels = rng.integers(200, size=(8, 8, 3)) + 22 * (np.arange(3) == channel)
                Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.png")
    (tmp_path / "pets/train/.ipynb_checkpoints").mkdir()
    (tmp_path / "pets/train/cat/._0.png").write_text("what macOS leaves")
    (tmp_path / "nets.yaml").write_text(EXPERIMENT)


def results(folder="out"):
    return pd.read_csv(f"{folder}/results.csv")


def test_the_saved_checkpoints_are_the_ones_scored(cli):
    from robustcli.nets import load_model
    from robustcli.nets.vision import read_folder

    ran = cli("run nets.yaml --out out --jobs 1")
    assert ran.status == 0
    assert "Estimated time" in ran.said
    assert "not a reproduction" in " ".join(ran.out.split())
    assert results().iteration.tolist() == [1, 1, 1, 2]
    pixels, labels, _ = read_folder(Path("pets/test"), 8)
    assert set(labels[:10]) == {0, 1, 2}
    for row in results().itertuples():
        for path, clean in ((row.checkpoint, row.clean), (row.last_checkpoint, row.last_clean)):
            predicted = load_model(f"out/{path}")(torch.tensor(pixels[:30]).permute(0, 3, 1, 2) / 255).argmax(dim=1)
            assert (predicted.numpy() == labels[:30]).mean() == pytest.approx(clean)
        assert not row.worst > row.pgd20
        assert row.pgd20 <= row.clean
    again = json.loads(
        cli(f"attack out/{row.checkpoint} --dataset folder8:pets --attack PGD-20 --images 30 --json").out
    )
    assert (again["clean"], again["pgd20"], again["test_images"]) == pytest.approx((row.clean, row.pgd20, 30))
    assert "Name the dataset" in cli(f"attack out/{row.checkpoint} --dataset pets").said

    assert cli("report out").status == cli("table out --check").status == 0
    assert {path.stem for path in Path("out/figures").iterdir()} == {"learning-curves", "boosting-iterations"}
    assert "3 already done" in cli("run nets.yaml --out out").said


def test_other_attacks_and_more_rounds_reuse_the_training(cli):
    cli("run nets.yaml --out out --method mrboost-nn-perinit")
    first = Path("out", results().checkpoint[0])
    before = first.stat().st_mtime_ns
    assert cli("run nets.yaml --out out --method mrboost-nn-perinit --set rounds=3 --set attacks=cw").status == 0
    assert first.stat().st_mtime_ns == before
    assert results().cw.notna().tolist() == [False, False, True]


def test_a_method_that_met_fewer_attacks_has_no_worst_case(cli):
    cli("run nets.yaml --out out --jobs 1 --set at-mce.attacks=fgsm,cw")
    assert pd.read_csv("out/table.csv").query("metric == 'worst'").method.tolist() == ["AT + MCE"]
    assert results().worst.notna().tolist() == [True, True, False, True]


def test_seeds_are_paired_and_workers_change_nothing(cli):
    assert cli("run nets.yaml --out out --method at --method at-mce --repeats 3 --jobs 2").status == 0
    ran, table = results(), pd.read_csv("out/table.csv").query("method == 'AT + MCE' and metric == 'clean'")
    plain, mce = (ran[ran.method == name].set_index("seed").clean for name in ("at", "at-mce"))
    assert plain.index.tolist() == [0, 1, 2]
    expected = (mce.mean(), mce.std(), ttest_rel(plain, mce).pvalue)
    assert tuple(table[["mean", "std", "p_value"]].iloc[0]) == pytest.approx(expected)
    shown = cli("table out --format markdown").out
    assert "Win/Tie/Loss" in shown
    assert f"| AT + MCE over AT | {100 * (mce - plain).mean():+z.1f}±" in shown
    assert "leave out --test" in cli("table out --test corrected").said


def test_a_diverged_job_fails_alone(cli):
    ran = cli("run nets.yaml --out out --jobs 1 --set at.learning_rate=1.0e+30")
    assert ran.status == cli("table out --check").status == 1
    assert "Lower learning_rate" in ran.said
    assert results().status.tolist() == ["error", "ok", "ok", "ok"]


def test_a_users_network_is_imported_only_when_named(cli, tmp_path):
    (tmp_path / "my_net.py").write_bytes((Path(__file__).parents[1] / "nets/own.py").read_bytes())
    assert cli("run nets.yaml --out out --method at --set network=my_net:Net").status == 0
    line = f"attack out/{results().checkpoint[0]} --dataset folder8:pets --attack fgsm"
    assert "--network" in cli(line).said
    assert "fgsm" in cli(f"{line} --network my_net:Net").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run nets.yaml --set epsilon=8", "write 8/255"),
        ("run nets.yaml --set epochs=0", "Bad parameter for at: epochs"),
        ("run nets.yaml --set network=resnet19", "Did you mean 'resnet18'"),
        ("run nets.yaml --set network=absent:Net", "Cannot import the network"),
        ("run nets.yaml --set network=math:sqrt", "Cannot use the network"),
        ("run nets.yaml --set preset=trade", "Did you mean 'trades'"),
        ("run nets.yaml --set folds=3", "is for trees"),
        ("run nets.yaml --method fprdt", "fprdt is for trees"),
        ("run nets.yaml --dataset wine", "networks need images"),
        ("run nets.yaml --dataset folder:pets/train", "train/CLASS/IMAGE"),
        ("run quickstart --dataset cifar10", "is for networks"),
        ("run quickstart --device cuda", "Trees run on the CPU"),
        ("attack nets.yaml --dataset pets", "not a checkpoint"),
        ("attack absent.pt --dataset pets", "No such file"),
        ("attack absent.pt --dataset pets --epsilon 8/0", "such as 0.3 or 8/255"),
    ],
)
def test_bad_input_is_named(cli, line, message):
    ran = cli(line)
    assert ran.status == 2
    assert message in ran.said


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused(cli):
    ran = cli("run mce --device cuda --dry-run")
    assert (ran.status, "Use --device cpu" in ran.said) == (2, True)


def test_a_full_run_on_a_cpu_says_that_it_takes_days(cli):
    ran = cli("run mrboost-nn --method mrboost-nn-perinit --device cpu --dry-run")
    assert "days or longer" in ran.out
    assert not Path("results").exists()


def test_presets_yield_to_what_is_set(cli):
    shown = " ".join(
        cli("run nets.yaml --method mart --set preset=mart-resnet --set epsilon=4/255 --dry-run").out.split()
    )
    assert all(part in shown for part in ("beta=5.0", "epochs=2,", "learning_rate=0.01", "epsilon=0.0156863"))


def test_without_torch_a_network_experiment_says_what_to_install(cli, monkeypatch):
    monkeypatch.setattr("robustcli.nets.find_spec", lambda name: None)
    refused = cli("run mce-small")
    assert (refused.status, "'.[nn]'" in refused.said) == (2, True)


def test_trees_and_tables_never_import_torch():
    modules = "robustcli.cli, robustcli.runner.resources, robustcli.runner.tree_job, robustcli.report.write"
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
