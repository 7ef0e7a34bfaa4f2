"""Data sources, splits, caches and augmentation. Stored configs use the names exported here."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "augment": ["Augmentation"],
        "boxes.photos": ["AnnotatedPhotos"],
        "search": ["SearchDisplays"],
        "captions": ["CaptionedImages"],
        "lab.sources": ["LabCategories", "LabNumber", "LabSearch"],
        "sessions": ["PrototypeDesign", "RecordedSessions"],
        "dots": ["DotCategories"],
        "faces": ["Faces"],
        "folder": ["ImageFolder"],
        "labelled": ["LabelledImages", "Split"],
        "number_arrays": ["DeWindArrays", "NumberArrays"],
    },
)
