"""Representational similarity between networks, people and brains."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"data": ["ComparedImages"], "task": ["Similarity"]}
)
