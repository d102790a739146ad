"""A quantized Linear layer, which runs on PyTorch's own threads and reads and writes its tensors in place."""

import ctypes
import functools
import secrets
import weakref
from typing import Any

import numpy as np
import torch

from gemm.ops import MatMul, product_of
from gemm.runtime import Team
from gemm.spec import BadTypeError, BadValueError, InputError

from . import weights

_READ_IN_PLACE = (torch.float32, torch.float16)
_NO_GRADIENT = (
    "needs a gradient, and a layer that gemm.torch has quantized gives none: run the model under torch.no_grad(), or "
    "leave the layer out with quantize(filter=...)"
)
# A traced graph holds only tensors, so it names a layer by a number. That is random, and means nothing elsewhere.
_layers: "weakref.WeakValueDictionary[int, Linear]" = weakref.WeakValueDictionary()


class Linear(torch.nn.Module):
    """y = x × weightᵀ + bias, with x quantized in each call. `quantize` makes these, and has the same options."""

    def __init__(
        self, weight: torch.Tensor, bias: torch.Tensor | None = None, bits: int = 8, group: int | None = None
    ) -> None:
        super().__init__()
        self.bits, self.group = bits, weights.checked_group(bits, group)
        self.out_features, self.in_features = weight.shape
        self._adopt(self._quantized(weight, bias))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not x.is_cpu:
            raise BadValueError("input", f"is on {x.device}, and gemm.torch runs only on the CPU")
        if x.requires_grad and torch.is_grad_enabled():
            raise BadValueError("input", _NO_GRADIENT)
        if torch.compiler.is_compiling() or torch.jit.is_tracing() or type(x) is not torch.Tensor:
            return _traced(x, self._number, self.out_features)
        return self.multiply(x)

    def multiply(self, x: torch.Tensor) -> torch.Tensor:
        *rows, k = x.shape or (0,)
        if k != self.in_features:
            raise BadValueError("input", f"must end in an axis of {self.in_features}, and is {list(x.shape)}")
        if not x.dtype.is_floating_point:
            raise BadTypeError("input", f"must hold floats, not {x.dtype}")
        a, op = (x if x.dtype in _READ_IN_PLACE else x.float()).numpy(force=x.requires_grad), self._op
        if (threads := torch.get_num_threads()) != op.threads:
            op.threads = threads
        y = torch.empty(*rows, self.out_features, dtype=torch.float32, device="cpu")
        op(a.reshape(-1, k), y.numpy().reshape(-1, self.out_features))
        return y if x.dtype is torch.float32 else y.to(x.dtype)

    def weight(self) -> torch.Tensor:
        """Dequantized. It is a method, as in PyTorch's quantized layers, so that no model multiplies by it unseen."""
        return torch.from_numpy(weights.dequantized(self._op))

    def bias(self) -> torch.Tensor | None:
        return None if (bias := self._op.bias) is None else torch.from_numpy(bias)

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}, bits={self.bits}, group={self.group}"

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_op": weights.saved(self._op), "_number": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._adopt(weights.restored(state["_op"]))

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination |= {prefix + name: torch.from_numpy(array) for name, array in weights.saved(self._op).items()}

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, metadata: Any, strict: bool,
        missing: list[str], unexpected: list[str], errors: list[str],
    ) -> None:  # fmt: skip
        """Takes its own state, or that of a float layer, which it quantizes."""
        given = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
        names = weights.saved_names(self._op)
        if is_float := "weight" in given:
            names = ["weight", *{"bias"}.intersection(names)]
        unexpected += [prefix + name for name in given if name not in names]
        if absent := [prefix + name for name in names if name not in given]:
            missing += absent
            return
        given = {name: given[name] for name in names}
        try:
            if is_float:
                self._adopt(self._quantized(given["weight"], given.get("bias")))
            else:
                self._adopt(weights.restored({name: each.numpy(force=True) for name, each in given.items()}, self._op))
        except InputError as error:
            errors.append(f"{prefix}{error}")

    def _quantized(self, weight: torch.Tensor, bias: torch.Tensor | None) -> MatMul:
        if weight.shape != (self.out_features, self.in_features):
            raise BadValueError(
                "weight", f"must be [{self.out_features}, {self.in_features}], not {list(weight.shape)}"
            )
        floats = None if bias is None else _floats("bias", bias)
        return weights.quantized(_floats("weight", weight), floats, self.bits, self.group)

    def _adopt(self, op: MatMul) -> None:
        product_of(op).calls.workers = _team()
        self._op = op
        if vars(self).get("_number") is None:
            _layers[number := secrets.randbits(63)] = self
            self._number = torch.tensor(number, device="cpu")


def _floats(field: str, tensor: torch.Tensor) -> np.ndarray:
    if not tensor.is_cpu:
        raise BadValueError(field, f"is on {tensor.device}, and gemm.torch runs only on the CPU")
    if not tensor.dtype.is_floating_point:
        raise BadTypeError(field, f"must hold floats, not {tensor.dtype}")
    return tensor.detach().float().numpy()


@functools.cache
def _team() -> Team | None:
    """A build of PyTorch without OpenMP has no threads that spin, and the pool serves."""
    return Team(ctypes.CDLL(torch._C.__file__)) if torch.backends.openmp.is_available() else None  # noqa: SLF001


@torch.library.custom_op("gemmtune::linear", mutates_args=(), device_types="cpu")
def _traced(x: torch.Tensor, number: torch.Tensor, out_features: int) -> torch.Tensor:
    if (layer := _layers.get(int(number))) is None:
        raise RuntimeError("a traced graph runs only beside the quantized model that it was traced from")
    return layer.multiply(x)


@_traced.register_fake
def _traced_shape(x: torch.Tensor, number: torch.Tensor, out_features: int) -> torch.Tensor:
    return x.new_empty(*x.shape[:-1], out_features)
