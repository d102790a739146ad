"""Building a job from the plan that serves, when a kernel may fail its first-use check."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from gemm.cpu import host
from gemm.isa import find_kernel
from gemm.isa.catalog import dropped
from gemm.plan import Plan
from gemm.runtime import Job, WrongResultError

from .activations import Activations
from .output import Output
from .product import Product


def checked_job(
    planner: Callable[[], Plan], activations: Activations, outputs: Sequence[tuple[Output, np.ndarray]]
) -> tuple[Job, Plan]:
    """A wrong kernel is dropped for the rest of the process, and the planner is asked again."""
    while True:
        plan = planner()
        kernel = find_kernel(plan.kernel, host())
        try:
            return Product(kernel, plan, activations, outputs).job(), plan
        except WrongResultError as error:
            dropped.add(kernel)
            warnings.warn(f"{error}, and is not used. Please report this.", RuntimeWarning, stacklevel=2)
            try:
                planner()
            except ValueError:  # the caller asked for this very kernel
                raise error from None
