"""A detector's boxes against true ones."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"photos": ["AnnotatedPhotos"], "task": ["Detection"]}
)
