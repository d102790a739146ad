"""A machine whose clock moves only when a plan runs or compiles, by as much as a test says."""

import math
import random

from gemm.cpu import preset
from gemm.plan.cost import nominal_rates
from gemm.spec import Problem, Workload
from gemm.tune.arena import Budget, Runner
from gemm.tune.machine import this_machine
from gemm.tune.report import report
from gemm.tune.search import Search
from gemm.tune.space import Space, checked_values, code_of

CPU = preset("neoverse-n1")
PROBLEM = Problem(128, 768, 768)


def space_of(values=None, threads=1, problem=PROBLEM, cpu=CPU):
    return Space(Workload(problem, threads=threads), cpu, nominal_rates(cpu), checked_values(values))


class Machine:
    """With `noisy`: 3% jitter, a speed that flips by 30% about every 50 calls, and one call in ten held up."""

    def __init__(self, seconds, *, seed=0, noisy=True, compile_s=0.0, wrong=lambda plan: False):
        self.seconds, self.noisy, self.compile_s, self.wrong = seconds, noisy, compile_s, wrong
        self.now = 0.0
        self.calls = []
        self.compiled = set()
        self.random = random.Random(seed)
        self.slowed = False

    def prepare(self, plan):
        if code_of(plan) not in self.compiled:
            self.compiled.add(code_of(plan))
            self.now += self.compile_s
        seconds = self.seconds(plan)

        def run():
            self.calls.append(plan)
            self.now += seconds * (self.disturbance() if self.noisy else 1)

        return Runner(run, lambda: not self.wrong(plan))

    def disturbance(self):
        self.slowed ^= self.random.random() < 0.02
        held_up = self.random.expovariate(2) if self.random.random() < 0.1 else 0
        return math.exp(self.random.gauss(0, 0.03)) * (1.3 if self.slowed else 1) + held_up

    def tune(self, space, budget_s=5.0, progress=None, **options):
        self.search = Search(space, self.prepare, Budget(budget_s, lambda: self.now), progress)
        return report(self.search, self.search.run(**options), this_machine())
