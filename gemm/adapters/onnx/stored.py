"""The arrays that the library holds: each call's weights, and the constants of its steps.

ONNX Runtime keeps a custom op's constant inputs for as long as the session, so weights that came that way would be in
memory twice. In the library's file they take no memory once they are packed.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from onnx import NodeProto, helper

from .calls import Call
from .graph import label
from .kernels import Members, Op, call_members, weights_members
from .rewrite import DOMAIN

_ALIGNMENT = 64


@dataclass(eq=False)
class StoredCall:
    """Calls with equal arrays share one."""

    index: int
    op: int
    digest: str
    for_packing: list[np.ndarray]
    for_running: list[np.ndarray]
    offsets: list[int] = field(default_factory=list)  # of both, in that order


def arrays_of(members: Members) -> list[np.ndarray]:
    return [value for value in members.values() if isinstance(value, np.ndarray)]


def _bytes(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


class Store:
    def __init__(self, ops: Sequence[Op]) -> None:
        self.ops = ops
        self.nodes: dict[Call, NodeProto] = {}
        by_digest: dict[str, StoredCall] = {}
        for index, op in enumerate(ops):
            for call in op.calls:
                for_packing, for_running = arrays_of(weights_members(call)), arrays_of(call_members(call))
                digest = _digest(op, [*for_packing, *for_running])
                stored = by_digest.setdefault(
                    digest, StoredCall(len(by_digest), index, digest, for_packing, for_running)
                )
                self.nodes[call] = _node(op, call, stored)
        self.calls = list(by_digest.values())

    def write(self, path: Path) -> int:
        """Returns the length of the part that only packing reads, which comes first."""
        with path.open("wb") as file:

            def append(array: np.ndarray) -> int:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                offset = file.tell()
                file.write(_bytes(array))
                return offset

            for call in self.calls:
                call.offsets = [append(array) for array in call.for_packing]
            packing_bytes = file.tell()
            for call in self.calls:
                call.offsets += [append(array) for array in call.for_running]
        return packing_bytes


def _digest(op: Op, arrays: Sequence[np.ndarray]) -> str:
    steps = [
        [(step.op, step.side, isinstance(step.operand, float) and step.operand) for step in product.steps]
        for product in op.calls[0].products
    ]
    digest = hashlib.sha256(repr((op.name, steps)).encode())
    for array in arrays:
        digest.update(_bytes(array))
    return digest.hexdigest()[:32]


def _node(op: Op, call: Call, stored: StoredCall) -> NodeProto:
    inputs, outputs = ([tensor.name for tensor in tensors] for tensors in (call.inputs, call.outputs))
    name = f"{label(call.products[0].nodes[0])}/gemmtune"
    return helper.make_node(op.name, inputs, outputs, name, domain=DOMAIN, call=stored.index, digest=stored.digest)
