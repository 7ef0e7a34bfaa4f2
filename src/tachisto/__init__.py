"""Controlled experiments on vision models."""

import lazy_loader

# Lazy, so that the command line and the stimuli start without importing torch.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submodules=["analysis", "data", "models", "stimuli", "tasks"],
    submod_attrs={
        "data.boxes.scoring": ["score_detections"],
        "data.dot_dataset": ["DotDistortions"],
        "errors": ["InputError"],
        "records.study": ["compare_studies", "load_study"],
        "runs.api": ["rerun", "run"],
        "runs.query": ["load_retriever"],
        "runs.export": ["export_trials"],
        "runs.predict": ["load_classifier"],
    },
)
