from gemm.cpu import macos
from gemm.cpu.detect import on_macos
from gemm.cpu.features import Features

KIB, MIB = 1 << 10, 1 << 20
M4_PRO = {
    "machdep.cpu.brand_string": "Apple M4 Pro",
    "hw.physicalcpu": 14,
    "hw.l1dcachesize": 64 * KIB,
    "hw.l2cachesize": 4 * MIB,
    "hw.perflevel0.physicalcpu": 10,
    "hw.perflevel0.l1dcachesize": 128 * KIB,
    "hw.perflevel0.l2cachesize": 16 * MIB,
    "hw.perflevel0.cpusperl2": 5,
    "hw.optional.arm.FEAT_DotProd": 1,
    "hw.optional.arm.FEAT_I8MM": 1,
    "hw.optional.arm.FEAT_SME": 1,
    "hw.optional.arm.FEAT_SME2": 1,
    "hw.optional.arm.sme_max_svl_b": 64,
}


def detect(keys, arch="aarch64"):
    def sysctl(key):
        value = keys.get(key)
        if isinstance(value, str):
            return value.encode() + b"\0"
        return b"" if value is None else value.to_bytes(4, "little")

    return on_macos(sysctl, arch, macos.features(sysctl) if arch == "aarch64" else Features())


def test_the_performance_cores_are_described():
    cpu = detect(M4_PRO)
    assert (cpu.name, cpu.llvm_name, cpu.cores, cpu.preferred_cpus) == ("Apple M4 Pro", "apple-m4", 10, ())
    assert (cpu.l1_bytes, cpu.l2_bytes, cpu.l2_sharers, cpu.cache_source) == (128 * KIB, 16 * MIB, 5, "sysctl")
    assert (cpu.features, cpu.streaming_bits) == ({"neon", "dotprod", "i8mm", "sme", "sme2"}, 512)


def test_sme_of_unknown_length_is_off():
    assert detect(M4_PRO | {"hw.optional.arm.sme_max_svl_b": None}).features == {"neon", "dotprod", "i8mm"}


def test_missing_sizes_come_from_the_preset():
    cpu = detect({"machdep.cpu.brand_string": "Apple M1", "hw.physicalcpu": 2, "hw.l2cachesize": 0})
    assert (cpu.l2_bytes, cpu.l2_sharers, cpu.cache_source) == (12 * MIB, 2, "preset")


def test_an_intel_mac_uses_the_plain_keys():
    keys = {"hw.physicalcpu": 6, "hw.l1dcachesize": 32 * KIB, "hw.l2cachesize": 256 * KIB, "hw.l3cachesize": 12 * MIB}
    cpu = detect(keys, "x86_64")
    assert (cpu.cores, cpu.l2_bytes, cpu.l3_bytes, cpu.cache_source) == (6, 256 * KIB, 12 * MIB, "sysctl")
