"""One call of the Hydra app: its task function, and what is done before and after its jobs.

Jobs may run in any process, so each leaves word in a folder that the command reads at its end.
"""

import contextlib
import itertools
import json
import math
import os
import shutil
import sys
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from tachisto.errors import InputError, unknown
from tachisto.records.axes import as_text
from tachisto.records.files import write_whole
from tachisto.records.identity import DATA_PATHS
from tachisto.records.own_files import OwnFiles
from tachisto.records.run import Run
from tachisto.records.study import writing
from tachisto.report.wandb.mirror import Mirror, in_a_sweep_agent
from tachisto.runs.arguments import as_written, parse
from tachisto.runs.catalogue import Catalogue
from tachisto.runs.job.config import Job, check_output
from tachisto.runs.job.folders import Done, record_loss
from tachisto.runs.process import load_libraries
from tachisto.runs.results import said_of, tell_of_data
from tachisto.runs.shares import share_of_machine
from tachisto.settings import Seed, check

MAX_JOBS = 10_000


def study_name(config: DictConfig) -> Any:
    """`config` has its `hydra` node."""
    return config.study or config.hydra.runtime.choices.get("experiment", "study")


def in_study(path: str, _root_: DictConfig) -> str:
    """The resolver ${in_study:PATH}, by which Hydra keeps its own files below the study's."""
    if "output" not in _root_:  # --cfg hydra resolves that node on its own.
        return HydraConfig.get().run.dir
    output = Path(_root_.hydra.runtime.cwd, Path(str(_root_.output)).expanduser())
    return str(output / str(study_name(_root_)) / path)


class Stop(BaseException):
    """Ends a command at once. Hydra would carry on after any Exception in a job or a callback."""


class BeforeJobs(Callback):
    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            if Command.current:
                Command.current.begin(config)
        except Exception as error:
            raise Stop(error) from error

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        self.on_run_start(config)


@dataclass
class Command:
    current: ClassVar["Command | None"] = None

    catalogue: Catalogue
    # Whether the process is the command's own, and not a user's Python.
    owns_process: bool
    began: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    pid: int = field(default_factory=os.getpid)
    import_path: list[str] = field(default_factory=lambda: [*sys.path, str(Path.cwd())])
    swept: list[str] = field(default_factory=list)
    total: int = 1
    # Whether jobs run one at a time, so that each may show its progress.
    in_turn: bool = True
    # Whether their output goes to log files.
    remote: bool = False
    journal: Path | None = None
    _made_folder: bool = False

    def begin(self, config: DictConfig) -> None:
        hydra, multirun = config.hydra, config.hydra.mode == RunMode.MULTIRUN
        if multirun:
            self._count_jobs(config)
        keys = {override.key_or_group for override in parse(as_written(hydra.overrides.task))}
        is_default = hydra.job.config_name == "config" and "experiment" not in hydra.runtime.choices
        if is_default and not keys & {"data", "data._target_"}:
            names = ", ".join(self.catalogue.groups["experiment"])
            raise InputError(f"Name an experiment: +experiment=NAME.\nChoose from: {names}")
        with with_hydra(config):
            places: dict[str, Any] = {"output": config.output, "study": study_name(config)}
            places["data"] = {key[5:]: OmegaConf.select(config, key) for key in DATA_PATHS}
            check_output(places, Path.cwd())
            OwnFiles(Path(places["output"], places["study"])).require_free()
            folder = Path(hydra.sweep.dir if multirun else hydra.run.dir).absolute()
        self._made_folder = not folder.exists()
        self.journal = folder / f".jobs-{os.urandom(4).hex()}"
        with writing(folder):
            self.journal.mkdir(parents=True)
        launcher = hydra.launcher._target_ if multirun else ""
        self.remote = "submitit" in launcher
        self.in_turn = not (self.remote or "joblib" in launcher)

    def _count_jobs(self, config: DictConfig) -> None:
        sweeper = config.hydra.sweeper
        given = [f"{key}={values}" for key, values in as_written(sweeper.get("params")).items()]
        given += as_written(config.hydra.overrides.task)
        overrides = {one.key_or_group: one for one in parse(given)}
        axes = {key: one for key, one in overrides.items() if one.is_sweep_override()}
        if "n_trials" in sweeper:
            self.swept, self.total = list(axes), sweeper.n_trials
            if "accuracy" in config.optimized_metric and "minimize" in str(
                sweeper.get("direction")
            ):
                raise InputError(
                    "That seeks the worst accuracy. Add hydra.sweeper.direction=maximize."
                )
            return
        values = {
            key: list(itertools.islice(axis.sweep_iterator(), MAX_JOBS + 1))
            for key, axis in axes.items()
            if axis.is_discrete_sweep()
        }
        self.swept = [key for key in values if len(values[key]) > 1]
        self.total = math.prod(map(len, values.values()))
        if not 0 < self.total <= MAX_JOBS:
            raise InputError(f"A command takes from 1 to {MAX_JOBS:,} jobs. Change the sweep.")
        if in_a_sweep_agent() and self.total > 1:
            raise InputError(
                f"A W&B agent's trial is one run, and this command has {self.total}. Give one "
                f"value to each of: {', '.join(self.swept)}."
            )
        for seed in values.get("seed", ()):
            check("seed", seed, Seed)

    def job(self, config: DictConfig) -> Job:
        hydra = HydraConfig.get()
        queued = f"{self.began} {OmegaConf.select(hydra, 'job.num', default=0):05}"  # type: ignore[arg-type]
        return Job.of(config, hydra, self.swept, queued, self.catalogue)

    def run(self, config: DictConfig) -> float:
        """The task function. It gives the `optimized_metric`, for a sweeper that searches."""
        sys.path += [place for place in self.import_path if place not in sys.path]
        try:
            job = self.job(config)
            done = self._run(job)
            metrics, wanted = done.run.metrics if done else {}, job.config["optimized_metric"]
            if "n_trials" in HydraConfig.get().sweeper and metrics and wanted not in metrics:
                raise unknown("optimized_metric", wanted, (m for m in metrics if m[:4] != "test"))
        except Exception as error:
            raise Stop(error) from error
        return metrics.get(wanted, math.nan)

    def _run(self, job: Job) -> Done | None:
        if self.journal is None:
            raise InputError("The entry hydra.callbacks.tachisto is needed. Leave it in.")
        OwnFiles(job.study_folder).require_free()
        place = int(job.queued.rpartition(" ")[2])
        if self.in_turn:
            print(self._title(job), file=sys.stderr)
        with share_of_machine(HydraConfig.get().launcher, job, self.journal, self.total) as own:
            write_whole(
                entry := self.journal / f"{place:05}.json", json.dumps({"job": asdict(job)})
            )
            if self.owns_process or os.getpid() != self.pid:
                load_libraries()
            from tachisto.runs.job.run import run_job

            mirror, tell = Mirror.of(job.config, self.began), partial(tell_of_data, self.journal)
            done = run_job(own, mirror, strict=place == 0, shown=self.in_turn, tell=tell)
        if done:
            self._tell(job, done, self.in_turn)
        else:
            entry.unlink(missing_ok=True)
        return done

    def _title(self, job: Job) -> str:
        cell = [f"{key}={as_text(job.overrides.get(key))}" for key in job.swept if key != "seed"]
        place = f"[{int(job.queued.rpartition(' ')[2]) + 1}/{self.total}]"
        return " ".join([place, job.config["study"], *cell, f"seed={job.config['seed']}"])

    def _tell(self, job: Job, done: Done, announced: bool) -> None:
        assert self.journal is not None
        said = "\n".join([self._title(job)] * (not announced) + said_of(done, self.journal))
        print(said, file=sys.stderr)
        file = self.journal / f"{job.queued.rpartition(' ')[2]}.json"
        write_whole(file, json.dumps({"run": [str(done.run.folder), *done[1:]], "said": said}))

    def mark_lost(self, place: int, cause: str) -> None:
        """For a job whose process died without a word."""
        assert self.journal is not None
        file = self.journal / f"{place:05}.json"
        if file.exists() and (fields := json.loads(file.read_bytes()).get("job")):
            job = Job(**fields)
            self._tell(job, record_loss(job, f"its process was lost: {cause}"), self.in_turn)

    def finish(self, lost: str = "") -> list[Done]:
        """What its jobs made. Those that only began are marked if their processes were `lost`."""
        if self.journal is None:
            return []
        for file in sorted(self.journal.glob("*.json")) if lost else ():
            self.mark_lost(int(file.stem), lost)
        entries = [json.loads(file.read_bytes()) for file in sorted(self.journal.glob("*.json"))]
        entries = [entry for entry in entries if "run" in entry]
        for entry in entries if self.remote else ():
            print(entry["said"], file=sys.stderr)
        shutil.rmtree(self.journal, ignore_errors=True)
        if self._made_folder and not (entries or lost):
            _remove_hydras_files(self.journal.parent)
        return [Done(Run.load(folder), *rest) for folder, *rest in (e["run"] for e in entries)]


def _remove_hydras_files(folder: Path) -> None:
    """So that a refused command leaves nothing behind. What a job has written there stays."""
    empty_logs = (log for log in folder.glob("**/*.log") if not log.stat().st_size)
    for file in [*folder.glob("**/.hydra/*.yaml"), *folder.glob("multirun.yaml"), *empty_logs]:
        file.unlink()
    for place in [*sorted(folder.glob("**/"), reverse=True), *folder.parents[:3]]:
        with contextlib.suppress(OSError):
            place.rmdir()


@contextlib.contextmanager
def with_hydra(config: DictConfig) -> Any:
    """Lets ${hydra:...} resolve outside a job."""
    before = HydraConfig.instance().cfg
    HydraConfig.instance().set_config(config)
    try:
        yield
    finally:
        HydraConfig.instance().cfg = before
