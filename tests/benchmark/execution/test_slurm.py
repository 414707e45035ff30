import os
import shutil
import subprocess
import sys
import tempfile

import pandas as pd
import pytest

from helpers import ROOT, smoke

ISOLATED = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
PLUGIN = """
import os, pathlib, signal, time
from sugarbench.baselines import register
from sugarbench.baselines.erm import ERM
from sugarbench.benchmark.training import checkpoints

@register("preempted", version=1)
class Preempted(ERM):
    def loss(self, out, batch, progress):
        mark = pathlib.Path(__file__).with_name("preempted")
        if "SLURM_JOB_ID" in os.environ:
            checkpoints.INTERVAL = 0
            if progress.epoch == 1 and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGUSR2)  # what SLURM sends before it takes the node away
                time.sleep(60)
        return super().loss(out, batch, progress)

@register("raises", version=1)
class Raises(ERM):
    def loss(self, out, batch, progress):
        raise ValueError("planted fault")
"""


def can_run_slurm():
    present = all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged", "unshare", "ip")))
    return present and os.geteuid() == 0 and subprocess.run([*ISOLATED, "true"]).returncode == 0


@pytest.mark.slow
def test_a_table_through_slurm_equals_the_local_one(tmp_path, scratch_registry):
    if not can_run_slurm():
        pytest.skip("needs SLURM, munge and root")
    (tmp_path / "mine.py").write_text(PLUGIN)
    options = ["--plugin", tmp_path / "mine.py", "--methods", "preempted", "sugar-ens", "raises", "--seeds", "1"]
    out = tmp_path / "on the $cluster"
    command = [sys.executable, ROOT / "run_all.py", "--table", "1", "--profile", "smoke", "--datasets", "sumotif-0.6"]
    command += [*options, "--out", out, "--device", "cpu", "--slurm", "partition=main", "comment=a; $(b) 'c'"]
    with tempfile.TemporaryDirectory() as folder:  # a short path, for munge's socket
        script = ROOT / "tests" / "support" / "one_node_slurm.sh"
        finished = subprocess.run([*ISOLATED, script, folder, *command], capture_output=True, text=True, timeout=600)
    assert finished.returncode == 1, finished.stderr
    assert "planted fault" in finished.stderr, finished.stderr
    assert (tmp_path / "preempted").exists()

    smoke(tmp_path / "local", *options)
    there, here = (
        pd.read_csv(each / "table1.csv").filter(regex="^(?!.*seconds)") for each in (out, tmp_path / "local")
    )
    assert list(there.method) == ["sugar-ens", "preempted"]
    pd.testing.assert_frame_equal(there, here, check_exact=True)


@pytest.mark.parametrize("option", ["comment=one\nrm two", "a b=c", "array_parallelism=many"])
def test_an_option_that_is_not_one_is_refused(tmp_path, option):
    finished = smoke(tmp_path, "--slurm", option)
    assert finished.code == 2
    assert option.partition("=")[0] in finished.err
