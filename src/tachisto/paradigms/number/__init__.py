"""Number sense in networks."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "beside_people": ["LabNumber", "NumberBesidePeople"],
        "comparison": ["NumberComparison"],
        "data": ["DeWindArrays", "NumberArrays"],
        "numerosity": ["Numerosity"],
    },
)
