"""Named tensors with their Adam state, which can gain and lose rows and be stored flat."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

_BETAS, _EPSILON = (0.9, 0.999), 1e-15
_MOMENTS = "mean", "square"


class Parameters:
    """A tensor is trained if it requires gradients. The others are just kept alongside."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self.tensors = dict(tensors)
        self._adam: dict[str, dict[str, Tensor]] = {}

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[name]

    def step(self, rates: Mapping[str, float | tuple[float, float]], factor: float = 1.0) -> None:
        """One step of Adam for every tensor that has a gradient, which is then dropped.

        A pair of rates is for `tensor[:, 0]` and for the rest. `rates["a"]` also serves a tensor named `a.b`.
        """
        for name, tensor in self.tensors.items():
            if tensor.grad is None:
                continue
            values, rate = tensor.detach(), rates[name.partition(".")[0]]
            if isinstance(rate, tuple):
                # Adam's step is proportional to its rate. Scaling one column's is cheaper than joining two
                # tensors for every image.
                before = values[:, 0].clone()
                self._adam_step(name, values, tensor.grad, rate[1] * factor)
                values[:, 0].lerp_(before, 1 - rate[0] / rate[1])
            else:
                self._adam_step(name, values, tensor.grad, rate * factor)
            tensor.grad = None

    def _state_of(self, name: str) -> dict[str, Tensor]:
        if name not in self._adam:
            self._adam[name] = {moment: torch.zeros_like(self[name]) for moment in _MOMENTS}
            self._adam[name]["steps"] = self[name].new_zeros(())
        return self._adam[name]

    def _adam_step(self, name: str, values: Tensor, gradient: Tensor, rate: float) -> None:
        state = self._state_of(name)
        lists: Any = [values], [gradient], [state["mean"]], [state["square"]], [], [state["steps"]]
        beta1, beta2 = _BETAS
        constants: Any = {"beta1": beta1, "beta2": beta2, "eps": _EPSILON, "weight_decay": 0.0}
        adam(*lists, **constants | {"fused": True, "amsgrad": False, "maximize": False, "lr": rate})

    def forget_momentum(self, name: str | None = None) -> None:
        for key in [name] if name else list(self._adam):
            self._adam.pop(key, None)

    def state(self, with_optimiser: bool) -> dict[str, Tensor]:
        kinds = {False: "fixed", True: "trained"}
        state = {f"{name}/{kinds[t.requires_grad]}": t.detach() for name, t in self.tensors.items()}
        if with_optimiser:
            state |= {f"{name}/{key}": t for name, parts in self._adam.items() for key, t in parts.items()}
        return state

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.tensors, self._adam = {}, {}
        for key, tensor in state.items():
            name, _, kind = key.partition("/")
            if kind in ("fixed", "trained"):
                self.tensors[name] = tensor.requires_grad_(kind == "trained")
            else:
                self._adam.setdefault(name, {})[kind] = tensor


class Cloud(Parameters):
    """Parameters whose tensors all have one row for each Gaussian."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__(tensors)
        self.lent_rows = slice(0)
        self._lent: Parameters | None = None

    def lend(self, rows: slice) -> dict[str, Tensor]:
        """Views of some rows, to which the next `step` is confined: it then costs nothing for the others."""
        self.lent_rows = rows
        self._lent = Parameters(
            {name: t.detach()[rows].requires_grad_(t.requires_grad) for name, t in self.tensors.items()}
        )
        return self._lent.tensors

    def step(self, rates: Mapping[str, float | tuple[float, float]], factor: float = 1.0) -> None:
        lent, self._lent = self._lent, None
        if lent is None:
            return super().step(rates, factor)
        for name in [name for name, tensor in lent.tensors.items() if tensor.grad is not None]:
            state = self._state_of(name)
            lent._adam[name] = state | {moment: state[moment][self.lent_rows] for moment in _MOMENTS}
        lent.step(rates, factor)

    def __len__(self) -> int:
        return len(next(iter(self.tensors.values())))

    def rows(self, chosen: Tensor | slice) -> dict[str, Tensor]:
        return {name: tensor.detach()[chosen] for name, tensor in self.tensors.items()}

    def sort_by(self, name: str) -> None:
        self.replace_rows(self[name].argsort(stable=True))

    def replace_rows(self, keep: Tensor | None = None, added: Mapping[str, Tensor] | None = None) -> None:
        """Keep the rows of a mask or of indices, and append new ones with no momentum.

        What `added` lacks is zero.
        """
        kept = slice(None) if keep is None else torch.arange(len(self), device=keep.device)[keep]
        count = len(next(iter(added.values()))) if added else 0

        def rebuilt(tensor: Tensor, new: Tensor | None = None) -> Tensor:
            new = tensor.new_zeros(count, *tensor.shape[1:]) if new is None else new
            return torch.cat([tensor.detach()[kept], new.detach()])

        for name, tensor in self.tensors.items():
            self.tensors[name] = rebuilt(tensor, (added or {}).get(name)).requires_grad_(tensor.requires_grad)
        for state in self._adam.values():
            for moment in _MOMENTS:
                # A hidden Gaussian's momentum decays into denormal numbers, which slow some processors down.
                state[moment] = torch.nn.functional.hardshrink(rebuilt(state[moment]), 1e-30)
