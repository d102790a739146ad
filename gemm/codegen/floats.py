"""A fused multiply-add with the same bits on every CPU."""

from gemm.ir import F32, F64, I64, Value


def fma(x: Value, y: Value, z: Value | None) -> Value:
    """x × y + z, rounded once. None is zero."""
    if z is None:
        return x * y
    target = x.f.target
    if target.arch != "x86_64" or not {"fma", "avx512f"}.isdisjoint(target.features):
        return x.intrinsic("fma", y, z)
    # LLVM would call the C library. This is the reference's way: an exact product, and a sum rounded to odd.
    product, wide_z = x.to(F64) * y.to(F64), z.to(F64)
    total = product + wide_z
    of_z = total - product
    lost = (product - (total - of_z)) + (wide_z - of_z)
    bits = total.view(I64)
    odd = (bits - (bits ^ lost.view(I64)).lshr(63)) | 1
    return (lost.intrinsic("fabs") > 0).select(odd, bits).view(F64).to(F32)
