"""The Hydra app."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from typing import Any

import hydra
import yaml
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, OmegaConfBaseException

from tachisto.errors import InputError, unknown
from tachisto.fingerprints import refresh_sources
from tachisto.runs.arguments import CommandLine
from tachisto.runs.catalogue import CONF, Catalogue, read_config
from tachisto.runs.command import Command, Stop, in_study
from tachisto.runs.job.config import require_known_keys
from tachisto.runs.job.folders import Done


def run_app(arguments: list[str], owns_process: bool) -> list[Done]:
    """What the command's jobs made; nothing for --help, --cfg and the like."""
    if stale := refresh_sources():
        raise InputError(f"{stale[0]} has changed since Python imported it. Reload or restart.")
    line = CommandLine(arguments)
    OmegaConf.register_new_resolver("experiments", line.catalogue.descriptions, replace=True)
    OmegaConf.register_new_resolver("in_study", in_study, replace=True)
    shows_config = "job" in line.flags and not {"-p", "--package"}.intersection(line.flags)
    finished = []
    calls = line.for_each_experiment()
    while calls:
        Command.current = command = Command(line.catalogue, owns_process)
        own, lost = calls.pop(0), ""
        try:
            with contextlib.redirect_stdout(shown := io.StringIO() if shows_config else sys.stdout):
                _call_hydra(command, own)
            if isinstance(shown, io.StringIO) and shows_config:
                if "--resolve" not in own:
                    require_known_keys(yaml.safe_load(shown.getvalue()))
                print(shown.getvalue(), end="")
        except BrokenExecutor:
            if "hydra/launcher=workers" in own:
                raise
            # One dead worker takes all of joblib's with it. Ours find out whose job that was.
            calls.insert(0, [text for text in own if not re.match(r"\+*hydra[./]launcher", text)])
            calls[0].insert(0, "hydra/launcher=workers")
        except Exception as error:
            if type(error) is ValueError and command.journal is None:
                raise InputError(str(error)) from error  # Hydra's, about the command line
            if "submitit" not in type(error).__module__:
                raise _explained(error, line.catalogue) from error
            lost = f"{type(error).__name__}: {str(error).strip()[:300]}"
        finally:
            finished += command.finish(lost)
            Command.current = None
        if lost and not finished:
            raise InputError(f"The launcher could not run the jobs. {lost}")
    return finished


def _call_hydra(command: Command, arguments: list[str]) -> None:
    @hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
    def train(config: DictConfig) -> float:
        return command.run(config)

    try:
        with _as_the_command_line(arguments):
            train()
    except Stop as stop:
        raise stop.args[0] from None


@contextlib.contextmanager
def _as_the_command_line(arguments: list[str]) -> Iterator[None]:
    """Hydra reads sys.argv, and with that variable leaves its errors to the caller."""
    before = sys.argv, os.environ.get("HYDRA_FULL_ERROR")
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = [sys.argv[0], *arguments], "1"
    try:
        yield
    finally:
        sys.argv = before[0]
        if before[1] is None:
            del os.environ["HYDRA_FULL_ERROR"]


def _explained(error: Exception, catalogue: Catalogue) -> BaseException:
    """Hydra's errors about the input as InputErrors, with the nearest valid name."""
    cause: Any = error.__cause__
    if isinstance(cause or error.__context__, KeyboardInterrupt):
        return KeyboardInterrupt()
    if isinstance(error, UnicodeDecodeError) and catalogue.own:
        for file in catalogue.own.rglob("*.yaml"):
            read_config(file)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, option = str(error.missing_cfg_file).rpartition("/")
        return unknown(group, option, error.options)
    if isinstance(error, HydraException) and isinstance(cause, ConfigAttributeError):
        above = str(cause.full_key).removesuffix(str(cause.key))
        keys = (f"{above}{key}" for key in cause.parent_node if key not in ("_target_", "hydra"))
        return InputError(f"{unknown('key', cause.full_key, keys)}\nA new key needs a + before it.")
    if isinstance(error, HydraException | OmegaConfBaseException | yaml.YAMLError):
        return InputError("\n".join(str(part) for part in (error, cause) if part and str(part)))
    return error
