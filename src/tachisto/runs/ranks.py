"""Trains one run with Lightning's DDP, a process for each device.

The ranks only train, and leave a checkpoint. The run's own process takes it up and tests on one
device, so no test item is padded in or counted twice. Lightning's own launcher would have each
rank replay the whole command line, sweep included.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lightning.pytorch.plugins.environments import LightningEnvironment

from tachisto.errors import InputError
from tachisto.runs.build import assemble
from tachisto.runs.process import keeping_freed_memory
from tachisto.runs.progress import Progress
from tachisto.runs.trainers import device_count, make_trainer, quieten_libraries
from tachisto.settings import threads
from tachisto.tasks.checkpoints import EachEpoch


def train_in_ranks(config: dict[str, Any], fold: int, checkpoint: Path, shown: bool) -> None:
    count = device_count(config["trainer"])
    environment = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(LightningEnvironment().main_port),
        "WORLD_SIZE": str(count),
        "NODE_RANK": "0",
        "OMP_NUM_THREADS": str(max(threads() // count, 1)),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    with tempfile.TemporaryDirectory() as faults, ExitStack() as stack:
        ranks = []
        for rank in range(count):
            process = subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=subprocess.PIPE,
                env=environment | {"LOCAL_RANK": str(rank)},
            )
            ranks.append(stack.enter_context(process))
            stack.callback(process.kill)
            assert process.stdin is not None
            order = [config, fold, str(checkpoint), shown and rank == 0, f"{faults}/{rank}"]
            process.stdin.write(f"{json.dumps(order)}\n".encode())
            process.stdin.flush()
        # One that fails would leave the others waiting for it.
        while None in (codes := [rank.poll() for rank in ranks]) and not any(codes):
            time.sleep(0.05)
        if any(codes):
            said = sorted(Path(faults).iterdir(), key=lambda file: file.stat().st_mtime_ns)
            cause = said[0].read_text(encoding="utf-8") if said else f"exit statuses {codes}"
            raise RuntimeError(f"a rank failed: {cause}")


@keeping_freed_memory()
def _be_a_rank() -> None:
    config, fold, checkpoint, shown, fault = json.loads(sys.stdin.readline())
    # The pipe closes when the run's process dies, however it dies.
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
    quieten_libraries()
    try:
        task, data = assemble(config, fold=fold)
        epochs = EachEpoch(config["seed"], Path(checkpoint), always=True)
        task.learn(make_trainer(config["trainer"], [Progress(shown), epochs], as_rank=True), data)
    except Exception as error:
        Path(fault).write_text(f"{type(error).__name__}: {error}", encoding="utf-8")
        if isinstance(error, InputError | ArithmeticError):
            sys.exit(1)
        raise


if __name__ == "__main__":
    _be_a_rank()
