"""Swapping a model's Linear layers for quantized ones."""

import copy
import warnings
from collections.abc import Callable

import torch

from gemm.spec import BadTypeError, BadValueError, InputError

from .linear import Linear
from .weights import checked_group


def quantize(
    model: torch.nn.Module,
    bits: int = 8,
    group: int | None = None,
    *,
    filter: Callable[[str, torch.nn.Linear], bool] | None = None,
    inplace: bool = False,
) -> torch.nn.Module:
    """A copy of the model for inference, with a quantized layer for each `torch.nn.Linear`.

    With 8 bits and no `group`, each output has one scale. Otherwise each `group` of inputs has one, 32 by default.
    `filter(name, layer)` says which layers to swap. The result is in eval mode, and its parameters need no gradient.
    """
    if not isinstance(model, torch.nn.Module):
        raise BadTypeError("model", f"must be a torch.nn.Module, not {type(model).__name__}")
    if filter is not None and not callable(filter):
        raise BadTypeError("filter", "must be a function of a layer's name and the layer")
    group = checked_group(bits, group)
    # A subclass may compute something else, or have an owner that reads its weights.
    layers = {name: layer for name, layer in model.named_modules() if type(layer) is torch.nn.Linear}
    chosen = {name: layer for name, layer in layers.items() if filter is None or filter(name, layer)}
    swapped = {id(layer): _quantized(name, layer, bits, group) for name, layer in chosen.items() if _fits(name, layer)}
    if not swapped:
        warnings.warn("no layer was quantized: the model has no torch.nn.Linear that can be swapped", stacklevel=2)
    if id(model) in swapped or not inplace:
        model = copy.deepcopy(model, dict(swapped))  # the copy takes a swapped layer in place of the float one
    else:
        for path, layer in list(model.named_modules(remove_duplicate=False)):
            if id(layer) in swapped:
                model.set_submodule(path, swapped[id(layer)])
    _leave_fused_paths(model)
    return model.eval().requires_grad_(False)


def _fits(name: str, layer: torch.nn.Linear) -> bool:
    """Hooks, as pruning and weight norm have, would be lost with the layer."""
    if is_hooked := any(vars(layer).get(key) for key in ("_forward_pre_hooks", "_forward_hooks", "forward")):
        warnings.warn(f"{name or 'the layer'} stays in float, since it has hooks", stacklevel=4)
    return not is_hooked and layer.weight.numel() > 0


def _quantized(name: str, layer: torch.nn.Linear, bits: int, group: int | None) -> Linear:
    try:
        return Linear(layer.weight, layer.bias, bits, group)
    except InputError as error:
        raise BadValueError.at("model", f"{name or 'the layer'}: {error}") from error


def _leave_fused_paths(model: torch.nn.Module) -> None:
    """PyTorch's own encoder reads its layers' float weights, unless these attributes tell it that it cannot."""
    for module in model.modules():
        if any(isinstance(inner, Linear) for inner in module.modules()):
            if isinstance(module, torch.nn.TransformerEncoder):
                module.use_nested_tensor = False
            elif isinstance(module, torch.nn.TransformerEncoderLayer):
                module.activation_relu_or_gelu = 0
