"""How the simulated Arm core turns a trace into cycles."""

import shutil

import numpy as np
import pytest

from bench.arm.cycles import Trace, cycles, disassemble
from tests.support import require

SMMLA, FDIV = 0x4E80A400, 0x6E20FC00  # each with the registers v0, v0 and v0
LD2_LANE_0, LD2_LANE_1 = 0x0D608400, 0x4D608400  # into v0 and v1, from x0


@pytest.fixture(autouse=True)
def llvm():
    require(shutil.which("llvm-mca-19"), "llvm-mca-19")


def trace_of(*loops):
    """Each loop is its instructions and its turns."""
    words, order = [], []
    for body, turns in loops:
        order.append(np.tile(len(words) + np.arange(len(body)), turns))
        words += body
    return Trace(np.concatenate(order), 4 * np.arange(len(words)), np.array(words, np.uint32))


def test_loads_into_single_lanes_do_not_chain_one_turn_to_the_next():
    """Uncorrected, this is what holds XNNPACK's loop at a third of the peak."""
    trace = trace_of(([LD2_LANE_0, LD2_LANE_1, *(SMMLA + register for register in range(2, 18))], 100))
    assert disassemble(trace.words)[:2] == [f"ld2 {{ v0.d, v1.d }}[{lane}], [x0]" for lane in (0, 1)]
    assert cycles(trace, "neoverse-v2", corrected=False).sum() > 1500
    assert 400 < cycles(trace, "neoverse-v2").sum() < 600


def test_a_short_slow_phase_of_a_long_trace_is_not_missed():
    multiplies = [SMMLA + register for register in range(2, 18)]
    taken = cycles(trace_of((multiplies, 60_000), ([FDIV], 3000)), "neoverse-v2")
    assert taken[:-1].sum() == pytest.approx(16 * 60_000 / 4, rel=0.02)
    assert taken[-1] == pytest.approx(30 * cycles(trace_of(([FDIV], 100)), "neoverse-v2").sum(), rel=0.1)
