"""What differs on Hexagon: float steps have a target of their own, and RoPE keeps its angles in scratch."""

from dataclasses import replace

from gemm.codegen.chain import Chain
from gemm.codegen.loop import LoopSpec
from gemm.codegen.matmul import MatMulSpec
from gemm.codegen.rope import angles_bytes
from gemm.cpu import Cpu
from gemm.ir import Spec
from gemm.isa import hvx
from gemm.steps import head_step

QFLOAT_WARNING = (
    "Float steps run in HVX's qfloat format, which needs V68 or later. It does not round as IEEE does, and has no "
    "infinity or NaN, so their results are near the library's and not equal to them. This code has not run on any "
    "Hexagon or emulator: run the example on the device, or export with scalar floats, which are exact and slow."
)


def with_float_target(spec: Spec, cpu: Cpu, scalar_floats: bool) -> Spec:
    """Any other code stays as it is."""
    if "hvx" not in cpu.features:
        return spec
    target = hvx.float_target(cpu, scalar_floats)
    if isinstance(spec, MatMulSpec) and any(output.chain for output in spec.outputs):
        return replace(spec, kernel=replace(spec.kernel, isa=replace(spec.kernel.isa, target=target)))
    if isinstance(spec, LoopSpec) and any("float" in slot.dtype for slot in (*spec.chain.inputs, *spec.chain.outputs)):
        return replace(spec, target=target)
    return spec


def angle_cache_bytes(chain: Chain | None, cpu: Cpu) -> int:
    """What the chain needs of the caller's scratch."""
    rope = head_step(chain.steps) if chain and cpu.arch == "hexagon" else None
    if not (rope and rope.rotation):
        return 0
    return angles_bytes(rope.rotation.pairs(rope.n_multiple), rope.rotation.mode == "normal")
