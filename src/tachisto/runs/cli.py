"""The `tachisto` command and `train.py`."""

import io
import sys
from pathlib import Path

from tachisto.errors import InputError, is_disk_full
from tachisto.runs.subcommands import SUBCOMMANDS

_GOES_ON = "finished runs and epochs are kept, and the same command goes on."


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0, with 1 if a run failed, or with 2 for a mistake in the input."""
    owns_process = arguments is None
    arguments = sys.argv[1:] if arguments is None else arguments
    if owns_process and isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would write redirected output in its local code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # Lets _target_ name a module in the working folder, from the installed command too.
    sys.path.append(str(Path.cwd()))
    try:
        if arguments and arguments[0] in SUBCOMMANDS:
            program = "python train.py" if sys.argv[0].endswith("train.py") else "tachisto"
            status = SUBCOMMANDS[arguments[0]](f"{program} {arguments[0]}", arguments[1:])
        else:
            status = _study(arguments or ["--help"], owns_process)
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


def _study(arguments: list[str], owns_process: bool) -> int:
    from tachisto.runs.app import run_app
    from tachisto.runs.results import publish

    finished = run_app(arguments, owns_process)
    if finished:
        publish(finished)
    return 0 if all(done.run.finished for done in finished) else 1
