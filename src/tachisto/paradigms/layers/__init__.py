"""What each layer of a network knows."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"task": ["LayerReadouts"]}
)
