"""Mixed precision for training steps alone."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from lightning import Trainer
from lightning.pytorch.plugins.precision import MixedPrecision


class MixedTraining(MixedPrecision):
    """bf16 moves a network's features by some percent, so whatever is measured stays in float32."""

    def val_step_context(self) -> AbstractContextManager[Any]:  # type: ignore[override]
        return nullcontext()

    test_step_context = predict_step_context = val_step_context  # type: ignore[assignment]


def precision_of_tests(trainer: Trainer) -> str:
    """That of every pass but a training step."""
    return "32-true" if isinstance(trainer.precision_plugin, MixedTraining) else trainer.precision
