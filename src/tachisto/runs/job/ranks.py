"""Starts this machine's ranks of one run, as torchrun would. Lightning's DDP does the rest.

Its own launcher would have each rank replay the whole command line, sweep included.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from tachisto.errors import InputError
from tachisto.records.run import Run
from tachisto.report.wandb.mirror import Mirror
from tachisto.runs.job.config import Job
from tachisto.runs.job.folders import Done, record_loss
from tachisto.runs.process import end_with, load_libraries
from tachisto.settings import threads


def run_in_ranks(job: Job, devices: int, nodes: int, shown: bool) -> Done | None:
    from lightning.pytorch.plugins.environments import LightningEnvironment

    if nodes > 1 and not {"MASTER_ADDR", "MASTER_PORT", "NODE_RANK"} <= os.environ.keys():
        raise InputError(
            "Several nodes need MASTER_ADDR, MASTER_PORT and NODE_RANK in the environment of each "
            "node's command. Or start them with torchrun or srun."
        )
    cluster = LightningEnvironment()
    environment = os.environ | {
        "MASTER_ADDR": cluster.main_address,
        "MASTER_PORT": str(cluster.main_port),
        "WORLD_SIZE": str(devices * nodes),
        "OMP_NUM_THREADS": str(max(threads() // devices, 1)),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        (folder := Path(name)).joinpath("job").write_text(json.dumps([asdict(job), shown]))
        ranks = []
        for rank in range(devices):
            command = [sys.executable, "-m", __name__, name, str(os.getpid())]
            ranks.append(subprocess.Popen(command, env=environment | {"LOCAL_RANK": str(rank)}))
            stack.enter_context(ranks[-1])
            stack.callback(ranks[-1].kill)
        # One that fails would leave the others waiting for it.
        while None in (codes := [rank.poll() for rank in ranks]) and not any(codes):
            time.sleep(0.05)
        if (folder / "done").exists():
            run, *rest = json.loads((folder / "done").read_bytes())
            return Done(Run.load(run), *rest)
        if not any(codes):
            return None
        faults = sorted(folder.glob("fault-*"), key=lambda file: file.stat().st_mtime_ns)
        cause = faults[0].read_text(encoding="utf-8") if faults else f"exit statuses {codes}"
        return record_loss(job, f"a rank failed: {cause}")


def _be_a_rank(folder: Path, parent: int) -> None:
    end_with(parent)
    load_libraries()
    from tachisto.runs.job.run import run_job

    fields, shown = json.loads((folder / "job").read_bytes())
    try:
        done = run_job(job := Job(**fields), Mirror.of(job.config), shown=shown)
    except Exception as error:
        (folder / f"fault-{os.getpid()}").write_text(f"{type(error).__name__}: {error}", "utf-8")
        sys.exit(1)
    if done:
        (folder / "done").write_text(json.dumps([str(done.run.folder), *done[1:]]))
        sys.exit(not done.run.finished)


if __name__ == "__main__":
    _be_a_rank(Path(sys.argv[1]), int(sys.argv[2]))
