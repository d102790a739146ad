"""A model's budget, on a machine that is made slow by its clock alone."""

import sys
from dataclasses import replace

import pytest

from gemm import ops
from gemm.lower import Binding
from gemm.tune import Progress
from gemmtune.tasks import run_task
from gemmtune.tasks.control import Control
from gemmtune.tasks.model import layer, onnx_runtime, passes

CALL_S = 2e-5
SHAPES = [
    {"m": 1, "n": 32, "k": 32 * depth, "count": 8, "phase": phase}
    for phase, first in (("prompt", 1), ("decode", 7))
    for depth in range(first, first + 6)
]


class Rival:
    version, exact = "1", True

    def __init__(self, calls, weights, threads):
        self.weights = weights

    def __call__(self):
        pass


class Machine(Control):
    """Only the steps of a job move its clock: each by its seconds on an idle machine, times `load`."""

    def __init__(self, load, patch):
        super().__init__()
        self.now, self.load = 0.0, load
        self.charge(patch, layer.Layer, "__init__", 0.1)
        self.charge(patch, layer.Layer, "bind_copy", 0.002)
        self.charge(patch, Binding, "__call__", CALL_S)
        self.charge(patch, Rival, "__init__", 0.1)
        self.charge(patch, Rival, "__call__", 0.002)
        patch.setattr(onnx_runtime, "RuntimeGraph", Rival)
        patch.setattr(onnx_runtime, "is_installed", lambda: True)
        self.charge(patch, passes.calibration, "read_bytes_per_s", 0.02)
        patch.setattr(passes, "REST_S", 0)
        patch.setattr(sys.modules["gemmtune.tasks.model.search"], "yardstick_of", lambda *_: None)
        real_tune, results = ops.tune, []

        def tune(op, m, budget_s, progress, **options):
            self.now += (starting_s := 0.05 * load)
            progress(Progress(m, 0, "search", 1, None, None))
            self.now += max(budget_s - starting_s, budget_s / 10)
            if not results:  # one real search stands for all
                results.append(real_tune(op, m, 0.002, store=False, **options))
            return replace(results[0], best=replace(results[0].best, median_s=CALL_S * load))

        patch.setattr(ops, "tune", tune)

    def charge(self, patch, owner, name, seconds):
        real = getattr(owner, name)

        def slowed(*arguments):
            self.now += seconds * self.load
            return real(*arguments)

        patch.setattr(owner, name, slowed)

    def clock(self):
        return self.now


def tuned(load, budget_s, monkeypatch):
    passes.calibration.calibrate()
    machine = Machine(load, monkeypatch)
    result = run_task("tune_model", {"shapes": SHAPES, "budget_s": budget_s, "threads": 1}, machine)
    assert result["elapsed_s"] == pytest.approx(machine.now)
    return result


@pytest.mark.parametrize("load", [4, 10])
def test_a_busy_machine_keeps_to_the_budget_and_says_what_it_left_out(load, monkeypatch):
    result = tuned(load, 10, monkeypatch)
    assert 7 < result["elapsed_s"] < 10.5
    assert [each["phase"] for each in result["passes"]] == ["prompt", "decode"]
    assert "of 12 shapes" in result["left_out"][0] and "of the calls in prompt" in result["left_out"][1]
    assert any(line.startswith("Left out to keep to the budget: the search") for line in result["summary"])


def test_an_idle_machine_leaves_nothing_out(monkeypatch):
    result = tuned(1, 15, monkeypatch)
    assert (result["left_out"], result["elapsed_s"] <= 15) == ([], True)
    assert all(each["timed_calls"] == 48 and each["rounds"] >= 6 for each in result["passes"])
