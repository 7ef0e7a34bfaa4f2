"""Categories that are learned trial by trial, as people learn them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "data": ["PrototypeDesign", "RecordedSessions"],
        "lab_data": ["LabCategories"],
        "prototype_learning": ["PrototypeLearning"],
        "replay": ["Replay"],
    },
)
