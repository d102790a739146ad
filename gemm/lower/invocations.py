"""A launch with its code and its layers' arrays, as something that the thread pool runs."""

from collections.abc import Mapping

from gemm.codegen.matmul import MatMulSpec, output_prefix
from gemm.runtime import Address, Argument, Code, Invocation

from .program import At, Derived, Launch
from .tensors import Arrays


def invocation_of(launch: Launch, code: Code, functions: Mapping[str, Address], arrays: Arrays) -> Invocation:
    """`functions` are those that the code calls. The address of a tensor that `arrays` lacks is left at 0."""
    arguments: dict[str, Argument] = dict(functions)
    if isinstance(spec := launch.spec, MatMulSpec):
        for index, node in enumerate(launch.group.products):
            own = node.layer.arguments(spec.kernel, spec.a)
            arguments |= {output_prefix(index) + name: value for name, value in own.items()}
    for slot, value in launch.arguments.items():
        if isinstance(value, At | Derived):
            array = arrays.get(value.tensor)
            value = 0 if array is None else array if isinstance(value, At) else value.derive(array)
        arguments[slot] = value
    return Invocation(code, arguments, launch.items, launch.threads, launch.scratch_bytes, launch.work)
