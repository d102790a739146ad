"""The CPUs that can be planned for by name."""

from gemm.cpu import Preset, presets

from ..schemas.cpus import CpuPreset, CpuPresets
from .routing import new_router

router = new_router("cpus")


@router.get("/cpus")
def list_cpus() -> CpuPresets:
    """Every preset, with the sources of its figures. In a name, case, spaces and punctuation do not count."""
    return CpuPresets(items=[_listed(entry) for entry in presets()])


def _listed(entry: Preset) -> CpuPreset:
    converted = {"features": sorted(entry.cpu.features), "macs_per_cycle": dict(entry.cpu.macs_per_cycle)}
    return CpuPreset.model_validate(vars(entry) | vars(entry.cpu) | converted)
