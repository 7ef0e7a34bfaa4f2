"""A run's Lightning loggers."""

from argparse import Namespace
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger, WandbLogger

from tachisto.records.identity import without_identifiers
from tachisto.report.wandb import privacy
from tachisto.report.wandb.mirror import LiveRun, logger_nodes
from tachisto.runs.job.build import build
from tachisto.settings import plain


class MirrorLogger(WandbLogger):
    """Logs to the run that the mirror has opened. That adds the results itself."""

    def __init__(self, live: LiveRun, folder: Path, epochs: Callable[[], float | None]) -> None:
        super().__init__(experiment=live.remote, save_dir=folder, **live.for_lightning)
        self.live, self.epochs = live, epochs
        # Whether what is logged outside the training may be sent too.
        self.passes_all = False

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if (epochs := self.epochs()) is not None:
            self.live.log_epoch({**metrics, "epoch": epochs, "trainer/global_step": step})
        elif self.passes_all:
            self.live.log_epoch({name: v for name, v in metrics.items() if name != "epoch"})

    def log_hyperparams(self, params: Any) -> None:
        super().log_hyperparams(
            privacy.without_paths(plain(vars(params) if isinstance(params, Namespace) else params))
        )


def make_loggers(config: dict[str, Any], folder: Path) -> list[Logger]:
    """All but W&B's. One whose `save_dir` is null writes into `folder`."""
    loggers = []
    for node in logger_nodes(config)[1]:
        place = {"save_dir": str(folder)} if node.get("save_dir", "") is None else {}
        loggers.append(build(node | place))
    return loggers


def log_config(loggers: list[Logger], config: dict[str, Any]) -> None:
    for logger in loggers:
        logger.log_hyperparams(privacy.without_paths(without_identifiers(config)))
