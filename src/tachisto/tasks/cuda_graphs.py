"""Replays a training pass as a CUDA graph. A small network's step is otherwise all launches."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

# BatchNorm's momentum changes over the first steps, and a graph would fix it.
_PLAIN_STEPS = 10
_WORTHWHILE_STEPS = 100


class _Pass(nn.Module):
    def __init__(self, weights: nn.Module, run: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.weights, self.run = weights, run
        self.mixed = torch.get_autocast_dtype("cuda"), torch.is_autocast_enabled("cuda")

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast("cuda", *self.mixed, cache_enabled=False):
            return self.run(inputs)


class CudaGraphPass:
    """`run`, for a network whose pass takes no decisions in Python. `weights` holds all it uses."""

    def __init__(self, weights: nn.Module, run: Callable[[Tensor], Tensor], steps: float) -> None:
        self.weights, self.run, self.worthwhile = weights, run, steps >= _WORTHWHILE_STEPS
        self._shape: torch.Size | None = None
        self._usual: torch.Size | None = None

    def __call__(self, inputs: Tensor, step: int) -> Tensor:
        # An epoch's last batch may have another size, and the first never has.
        self._usual = self._usual or inputs.shape
        ready = self.worthwhile and inputs.is_cuda and step >= _PLAIN_STEPS
        if ready and not self._shape and inputs.shape == self._usual:
            self._capture(inputs)
        return self._graph(inputs) if inputs.shape == self._shape else self.run(inputs)

    def _capture(self, inputs: Tensor) -> None:
        """Its trial passes leave no trace in BatchNorm's statistics or in dropout's draws."""
        kept = [buffer.clone() for buffer in self.weights.buffers()]
        forward = _Pass(self.weights, self.run)
        # The backward pass is captured here too, and must not run under autocast.
        with torch.random.fork_rng([inputs.device]), torch.autocast("cuda", enabled=False):
            graph = torch.cuda.make_graphed_callables(
                forward, (inputs.clone(),), allow_unused_input=True
            )
        for buffer, before in zip(self.weights.buffers(), kept, strict=True):
            buffer.copy_(before)
        self._graph: Any = graph
        self._shape = inputs.shape
