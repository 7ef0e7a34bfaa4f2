"""The `tachisto` command and `train.py`."""

import argparse
import os
import re
import sys
from pathlib import Path

import yaml

from tachisto.errors import InputError, is_disk_full
from tachisto.runs.catalogue import Catalogue
from tachisto.runs.process import heavy_imports
from tachisto.runs.usage import usage
from tachisto.runs.verbs import VERBS

_GOES_ON = "finished runs and epochs are kept, and the same command goes on."


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0, with 1 if a run failed, or with 2 for a mistake in the input."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # Lets _target_ name a module in the working folder, from the installed command too.
    sys.path.append(str(Path.cwd()))
    try:
        verb = VERBS.get(arguments[0]) if arguments else None
        status = verb(f"{_program()} {arguments[0]}", arguments[1:]) if verb else _study(arguments)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        status = 2
    except OSError as error:
        if not is_disk_full(error):
            raise
        print(f"Error: {error}. Free some space; {_GOES_ON}", file=sys.stderr)
        status = 1
    except (KeyboardInterrupt, SystemExit) as stop:
        # Lightning turns Ctrl-C into an exit.
        if not isinstance(stop, KeyboardInterrupt) and not isinstance(
            stop.__context__, KeyboardInterrupt
        ):
            raise
        print(f"Interrupted; {_GOES_ON}", file=sys.stderr)
        status = 130
    sys.exit(status)


def _program() -> str:
    return "python train.py" if sys.argv[0].endswith("train.py") else "tachisto"


def _study(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        _program(), "%(prog)s [-m] +experiment=NAME [KEY=VALUE ...]; see --help", add_help=False
    )
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-c", "--cfg", choices=["job"])
    parser.add_argument("-cd", "--config-dir")
    if "WANDB_SWEEP_ID" in os.environ:
        # An agent writes --key=value, with Python's word for null.
        arguments = [
            re.sub(r"=None$", "=null", re.sub(r"^--(?=[\w.]+=)", "", a)) for a in arguments
        ]
    flags = parser.parse_intermixed_args(arguments)
    catalogue = Catalogue(flags.config_dir)
    if flags.help or not arguments:
        print(usage(_program(), catalogue))
        return 0

    from tachisto.runs.plan import plan

    jobs = plan(flags.overrides, flags.multirun, catalogue)
    if flags.cfg:
        print(yaml.safe_dump_all([job.config for job in jobs], sort_keys=False, allow_unicode=True))
        return 0
    with heavy_imports():
        from tachisto.runs.sweep import Sweep
    (sweep := Sweep(jobs)).run()
    return 0 if sweep.all_finished else 1
