"""tachisto's side of a study, from Python. It takes the command line's arguments."""

import sys

import wandb  # noqa: F401

from tachisto import run

run(*sys.argv[1:])
