"""Every instruction set in every form that some preset gives it."""

from unittest import mock

import numpy as np

from gemm.cpu import presets
from gemm.isa import catalog
from tests.engine.cases import assert_matches_reference, extremes, full_range, random_stage


def forms():
    """(preset, instruction set), once for each layout, vector length and load schedule."""
    found = {}
    for cpu in (entry.cpu for entry in presets()):
        for module in catalog.MODULES.values():
            if module.NEEDS and cpu.features >= module.NEEDS:
                isa = module.describe(cpu)
                schedule = tuple(getattr(method, "in_order", False) for method in isa.methods)
                found.setdefault((isa.layout, tuple(kernel.name for kernel in isa.kernels), schedule), (cpu, isa))
    return list(found.values())


def one_of_each(isas, kind):
    """For each set and kind of method, the kernel that compiles soonest among those with row tails."""
    found = {}
    for kernel in (kernel for isa in isas for kernel in isa.kernels):
        found.setdefault((kernel.isa.name, kind(kernel.method)), []).append(kernel)
    return [min(same, key=lambda k: (not k.tail_heights, k.out_height * k.out_width)) for same in found.values()]


def assert_exact(kernel):
    """With every tail and several blocks, as if the kernel's set were this host's."""
    rng, height, width = np.random.default_rng(0), kernel.out_height, kernel.out_width
    k_step = kernel.isa.layout.k_step
    n, k = 2 * width + 3, 3 * k_step + 5
    plan = {"kernel": kernel.name, "k_block": 2 * k_step, "n_block": width, "m_block": 2 * height}
    with mock.patch.object(catalog, "_supported", lambda cpu: (kernel.isa,)):
        for m, values in ((4 * height - 1, extremes), (1, full_range)):
            stage = random_stage(rng, "accumulate", np.int8, np.int8, n, k)
            assert_matches_reference(values(rng, (m, k), np.int8), values(rng, (k, n), np.int8), stage, plan=plan)


def label(value):
    return value.name
