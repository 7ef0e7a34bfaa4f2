"""Visual search for a member of a learned category."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "beside_people": ["LabSearch", "SearchBesidePeople"],
        "data": ["SearchDisplays"],
        "task": ["Search"],
    },
)
