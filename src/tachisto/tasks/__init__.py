"""The LightningModules that paradigms share. Stored configs use the names exported here."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"base": ["Task"], "classification": ["Classification"]}
)
