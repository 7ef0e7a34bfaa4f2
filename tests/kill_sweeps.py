"""Kills a sweep at random moments, runs it again, and compares its table with an unbroken one's.

Usage: kill_sweeps.py FOLDER KILLS. Each sweep is a fork of this process, so that the moments fall
into its work and not into its imports. Every third is aimed at a write to the cache.
"""

import json
import os
import random
import shutil
import signal
import sys
import time
from pathlib import Path

import tachisto.runs.api  # noqa: F401
from helpers import make_folder
from tachisto.runs.cli import main

folder, kills = Path(sys.argv[1]), int(sys.argv[2])
photos = make_folder(folder / "photos", ("a", "b", "c"), count=40, size=(200, 200))
SWEEP = [
    *("-m", "+experiment=classify", f"data.root={photos}", "augment=flip", "logger=none"),
    # Dropout, BatchNorm, a schedule, and with a frozen part the feature cache too.
    *("model=face_net", "model.size=64", "model.freeze=none,relu1", "seed=0,1"),
    *("trainer.max_epochs=6", "data.batch_size=16", "trainer.accelerator=cpu"),
]


def start(place):
    if child := os.fork():
        return child
    place.mkdir(exist_ok=True)
    os.environ["TACHISTO_CACHE"] = str(place / "cache")
    for stream in (1, 2):
        os.dup2(os.open(place / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    try:
        main([*SWEEP, f"output={place}"])
    except SystemExit as stop:
        os._exit(stop.code)


def finish(place):
    assert os.waitpid(start(place), 0)[1] == 0, (place / "log").read_text()
    results = sorted(place.glob("classify/runs/*/result.json"))
    resumed = sum("resumed_after_epoch" in json.loads(r.read_text())["provenance"] for r in results)
    files = ["classify/results.csv", "classify/summary.csv", "classify/runs/*/*.csv"]
    return [file.read_bytes() for name in files for file in sorted(place.glob(name))], resumed


began = time.time()
expected, _ = finish(folder / "unbroken")
# Up to the last run's end: the report is rebuilt from the runs anyway.
seconds = (folder / "unbroken/classify/results.csv").stat().st_mtime - began
chance, outcome = random.Random(0), {"same": 0, "resumed": 0, "in_cache_writes": 0}
for kill in range(kills):
    child = start(place := folder / "killed")
    if kill % 3 == 0:
        pattern, limit = (
            ["images/*/pixels.partial", "features/*/values"][kill % 2],
            time.time() + 60,
        )
        while not any(place.glob(f"cache/{pattern}")) and time.time() < limit:
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.005))
        outcome["in_cache_writes"] += 1
    else:
        time.sleep(chance.uniform(0, seconds))
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    table, resumed = finish(place)
    outcome["same"] += table == expected
    outcome["resumed"] += resumed
    shutil.rmtree(place)
print(json.dumps(outcome))
