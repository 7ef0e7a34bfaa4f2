"""The text of --help."""

import textwrap

from tachisto.runs.catalogue import Catalogue
from tachisto.settings import LEVELS


def usage(program: str, catalogue: Catalogue) -> str:
    def options(group: str) -> str:
        return ", ".join(catalogue.groups[group])

    keys = {
        "data.root": "your folder of images",
        "data.annotations": "their boxes or captions",
        "data.responses": "people's trials or responses",
        "data.classes": "score only these classes' boxes, such as [car]",
        "data.distortion": "Posner level: " + ", ".join(map(str, LEVELS)),
        "data.train_per_class": "training images a class: a count, or for folders a share",
        "data.test_per_class": "test images a class, likewise",
        "data.folds": "cross-validation: each image is tested once, and the folds are pooled",
        "data.group": "what stays on one side of a split: a subfolder's level, or a name's pattern",
        "data.keep_everyone": "true keeps participants who pressed one key or answered too fast",
        "augment=NAME": options("augment"),
        "model=NAME": options("model"),
        "model.name": "which one, with model=timm, torchvision or huggingface",
        "model.weights": "default (from the maker's hub), random, or a file",
        "model.path": "stored detections, with model=predictions",
        "model.cut": "keep the layers before this one",
        "model.freeze": "none, all, or up to and including a named layer",
        "model.layers": "the layers that the number studies read, such as [conv3,pool5]",
        "task.lr, task.optimizer": "how the network is trained",
        "trainer.*": "Lightning's Trainer: max_epochs, precision, accelerator, ...",
        "trainer.devices": "more than 1 trains with DDP",
        "threads": "cores for each job; with 1, a sweep of a small model runs side by side",
        "hydra/launcher": "run jobs side by side: joblib, submitit_local or slurm",
        "logger.*": "W&B: mode, project, entity, tags, upload_images; logger=none for none",
        "seed": "fixes data, split, weights, order and augmentation",
        "output, study": "results go to <output>/<study>; by default outputs/<experiment>",
        "TACHISTO_CACHE": "environment variable: where the cache goes",
        "TACHISTO_CACHE_GB": "environment variable: its limit; 20 by default",
    }
    flags = {
        "-m, --multirun": "run every combination of comma-separated values",
        "--cfg job": "show every key and its value, and run nothing",
        "--config-dir DIR": "also read your own configs, laid out as conf/ is",
        "--trust": "let predict, query or rerun call code from outside tachisto that a run names",
    }
    return "\n".join(
        [
            "tachisto runs controlled experiments on vision models.\n",
            f"  {program} +experiment=NAME [KEY=VALUE ...]",
            f"  {program} -m +experiment=dots data.distortion=1,5,7.7 seed=0,1,2",
            f"  {program} predict RUN IMAGE_OR_FOLDER ...",
            f"  {program} query RUN (--image FILE | --text SENTENCE)",
            f"  {program} export categories|search|comparison|connectedness|grouping FOLDER",
            f"  {program} report STUDY [STUDY ...]",
            f"  {program} rerun RUN",
            f"  {program} dashboard STUDY",
            f"  {program} cache [clear]",
            _section("Experiments", catalogue.descriptions()),
            _section("Keys", keys),
            _section("Flags", flags),
        ]
    )


def _section(title: str, rows: dict[str, str]) -> str:
    width = max(map(len, rows)) + 4
    lines = [
        textwrap.fill(
            text or "-", 110, initial_indent=f"  {name}".ljust(width), subsequent_indent=" " * width
        )
        for name, text in rows.items()
    ]
    return "\n".join([f"\n{title}:", *lines])
