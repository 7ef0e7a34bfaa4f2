"""Run a study: `python train.py +experiment=dots`. The same as the `tachisto` command."""

from tachisto.runs.cli import main

if __name__ == "__main__":
    main()
