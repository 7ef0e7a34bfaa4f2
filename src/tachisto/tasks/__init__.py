"""LightningModules. Stored configs use the names exported here."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "base": ["Task"],
        "classification": ["Classification"],
        "detection": ["Detection"],
        "retrieval": ["Retrieval"],
        "prototype_learning": ["PrototypeLearning"],
        "replay": ["Replay"],
        "lab_number": ["NumberBesidePeople"],
        "lab_search": ["SearchBesidePeople"],
        "search": ["Search"],
        "number_comparison": ["NumberComparison"],
        "numerosity": ["Numerosity"],
    },
)
