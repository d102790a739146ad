"""All that can be said of a workload on a CPU without running it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gemm.cpu import Cpu
from gemm.isa import find_kernel
from gemm.spec import Workload

from .choose import choose
from .cost import CostModel, estimate
from .rates import Rates
from .roofline import Roofline, roofline_for
from .row_classes import of_class, refit
from .traffic import Traffic, traffic_of
from .values import Plan


@dataclass(frozen=True)
class Prediction:
    plan: Plan
    seconds: float  # of the kernels, without the caller's Python; never fewer than `roofline.least_s`
    roofline: Roofline  # for the plan's kernel and threads
    traffic: Traffic

    @property
    def bound(self) -> str:
        """`compute` or `bandwidth`."""
        return self.roofline.bound


def predict(workload: Workload, cpu: Cpu, rates: Rates | None = None, plan: Plan | None = None) -> Prediction:
    """For the `model` rule's plan unless one is given, and from the preset's figures unless `rates` were measured."""
    plan = plan or choose(workload, cpu)
    kernel = find_kernel(plan.kernel, cpu, workload.encoding)
    return Prediction(
        plan,
        estimate(workload, plan, cpu, rates),
        roofline_for(workload, kernel, plan.threads, cpu, rates),
        traffic_of(workload, kernel, plan, cpu),
    )


def predict_beside(
    workload: Workload, cpu: Cpu, rates: Rates | None, rivals: Mapping[str, Mapping[str, Any]]
) -> dict[str, Prediction]:
    """The `model` rule's plan, and plans with its kernel and threads and each rival's blocks.

    They are compared as the rule compares its candidates, which is for the class of row counts and at nominal rates.
    A rival's time is the first plan's times that ratio. One that the rule did not know, and that wins, takes its place.
    """
    planned, rows = of_class(workload), workload.problem.rows
    plans = {"model": choose(planned, cpu)}
    kernel = find_kernel(plans["model"].kernel, cpu, workload.encoding)
    costs = CostModel(planned, cpu).of(kernel)
    shared = {"kernel": kernel.name, "threads": plans["model"].threads}
    plans |= {name: choose(planned, cpu, overrides={**blocks, **shared}) for name, blocks in rivals.items()}
    seconds = {plan: costs.seconds(plan) for plan in set(plans.values())}
    plans["model"] = replace(min(plans.values(), key=seconds.__getitem__), source="model")
    first = predict(workload, cpu, rates, refit(plans["model"], kernel, rows))

    def beside(plan: Plan) -> Prediction:
        fitted, ratio = refit(plan, kernel, rows), seconds[plan] / seconds[plans["model"]]
        return Prediction(fitted, first.seconds * ratio, first.roofline, traffic_of(workload, kernel, fitted, cpu))

    return {name: first if name == "model" else beside(plan) for name, plan in plans.items()}
