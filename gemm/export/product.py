"""Products of one A as a kernel of a bundle. Each plan is a `Program` of one launch, written as C.

The launch's arguments that depend on the call or on the weights become C expressions.
"""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from gemm.codegen import GENERATOR_VERSION
from gemm.codegen.finish import CHAIN_PREFIX
from gemm.codegen.matmul import MatMulSpec, output_prefix
from gemm.cpu import Cpu
from gemm.lower import PRODUCT_OPERANDS, Program, TensorType, lower, own_name
from gemm.pack.file import MOST_K
from gemm.plan import Plan, checked_overrides, choose, round_up
from gemm.runtime.buffers import ALIGNMENT
from gemm.spec import BadValueError, Workload
from gemm.spec.formats import GGUF_FORMATS
from gemm.spec.workload import FLOAT_A_TYPES
from gemm.steps import PRODUCT
from gemm.tune import digest

from .hexagon import angle_cache_bytes
from .objects import CLaunch, Objects, address
from .operands import CTensor, Operand, call_slots, types_of
from .output import Output
from .packed import PackedBuffer, packing_of
from .wanted import WantedProduct

_A, _A_SCALE, _A_ZERO_POINT = (own_name(PRODUCT, field) for field in PRODUCT_OPERANDS)


@dataclass(frozen=True)
class Choice:
    m: int
    plan: Plan
    launch: CLaunch  # its items are those of one block of rows
    scratch_bytes: int
    wanted: WantedProduct

    @property
    def is_measured(self) -> bool:
        measurement, asked = self.wanted.measurement, self.wanted.plan or {}
        same_plan = all(vars(self.plan)[field] == value for field, value in asked.items())
        return measurement is not None and measurement.generator == GENERATOR_VERSION and same_plan

    def describe(self) -> dict[str, Any]:
        plan = {field: value for field, value in self.plan.to_dict().items() if field != "source"}
        facts = {"m": self.m, "plan": plan, "object": self.launch.code.path}
        facts |= {"alone": True} if self.wanted.alone else {}
        facts["weights"] = "cold" if self.wanted.workload.cold else "warm"
        if (measurement := self.wanted.measurement) and self.is_measured:
            return facts | {"basis": "measured", "measured_on": measurement.cpu, "median_s": measurement.median_s}
        reason = "the plan was timed with other code than this version makes" if measurement else self.wanted.note
        return facts | {"basis": "predicted", "reason": reason or "the plan was not timed on the target"}


class ProductKernel:
    kind = "product"

    def __init__(self, name: str, wanted: Sequence[WantedProduct], cpu: Cpu, objects: Objects) -> None:
        first, self.name, self._cpu, self._objects = wanted[0], name, cpu, objects
        self.names = list(dict.fromkeys(name for each in wanted for name in each.names))
        self.multi, self.k, self.folds_a = first.workload.problem.multi, first.workload.problem.k, first.folds_a
        self.source = Operand("a", first.workload.a_dtype, "full")
        self.outputs: list[Output] = []
        for each in (first, *first.stacked):
            _require_exportable(each, first, cpu)
            self.outputs.append(Output(each, self.outputs, bool(first.stacked)))
        self.n = sum(output.n for output in self.outputs)
        # Where an output reads another, a work item does the same block of each, one after the other.
        self.is_linked = any(output.reads for output in self.outputs)
        if self.is_linked and len({output.n for output in self.outputs}) > 1:
            raise BadValueError("stacked", "must all have the same N, since one reads another")
        self.takes_a_zero_point = not self.folds_a and self.source.dtype not in FLOAT_A_TYPES  # with each call
        self.takes_a_scale = self.takes_a_zero_point and any(output.takes_a_scale for output in self.outputs)

        buffer = PackedBuffer(len(self.outputs))
        self.packings = [packing_of(output, buffer, objects, cpu) for output in self.outputs]
        self.choices = self._choices([each for each in wanted if not each.alone])
        self.lone_choices = self._choices([each for each in wanted if each.alone])
        if not self.choices:
            raise BadValueError("alone", "needs a plan for the other calls too")
        self.all_choices = [*self.choices, *self.lone_choices]
        self.packed_bytes, self.scratch_bytes = buffer.nbytes, max(choice.scratch_bytes for choice in self.all_choices)
        for output in self.outputs:
            output.sample.is_approximate |= self.choices[0].launch.code.has_qfloat
        self.tag = digest([repr(first.key), buffer.offsets, [choice.plan.kernel for choice in self.all_choices]])

    @property
    def plan_number(self) -> str:
        """C for the place in `all_choices` of the plan whose M is nearest to the call's, as a ratio."""

        def nearest(choices: list[Choice], first: int) -> str:
            limits = (math.isqrt(low.m * high.m) for low, high in itertools.pairwise(choices))
            return " + ".join([str(first), *(f"(call->m > {limit})" for limit in limits)])

        usual = nearest(self.choices, 0)
        return (
            f"call->alone ? {nearest(self.lone_choices, len(self.choices))} : {usual}" if self.lone_choices else usual
        )

    def describe(self) -> dict[str, Any]:
        """A stack has the facts of its first output, and the columns of all."""
        facts = {field: getattr(self, field) for field in ("name", "kind", "names", "k", "multi", "packed_bytes")}
        facts |= {"a_dtype": self.source.dtype} | self.outputs[0].describe() | {"n": self.n}
        stacked = [{"name": output.name} | output.describe() for output in self.outputs if output.name]
        return facts | {"stacked": stacked, "plans": [choice.describe() for choice in self.all_choices]}

    def _choices(self, wanted: Sequence[WantedProduct]) -> list[Choice]:
        """Of two for one M, a measured one stays."""
        by_m = {each.workload.problem.rows: each for each in sorted(wanted, key=lambda each: bool(each.measurement))}
        return [self._choice(m, by_m[m]) for m in sorted(by_m)]

    def _choice(self, m: int, wanted: WantedProduct) -> Choice:
        plan = choose(self._as_one(wanted.workload), self._cpu, overrides=wanted.plan)
        # With a whole block of rows, no size but m depends on the call.
        program = self._lowered(max(plan.m_block, 2), checked_overrides(plan))
        launch, spec = program.launches[0], program.launches[0].spec
        if len(program.launches) > 1 or not isinstance(spec, MatMulSpec):
            raise BadValueError("stacked", "cannot run as one call with these steps and types of weights")
        code = self._objects.add(spec, spec.kernel.isa)
        varying = call_slots(program, self._tensors())
        varying |= {"m": "m", "rows": "m", "row_blocks": f"(m + {plan.m_block - 1}) / {plan.m_block}"}
        angles_at = round_up(launch.scratch_bytes, ALIGNMENT)
        scratch_bytes = angles_at + max(angle_cache_bytes(output.chain, self._cpu) for output in spec.outputs)
        for index, packing in enumerate(self.packings):
            prefix = output_prefix(index)
            varying[f"{prefix}{CHAIN_PREFIX}angles"] = address(f"(char *)scratch + {angles_at}")
            read = [field.removeprefix(prefix) for field in code.fields if field.startswith(prefix)]
            varying |= {prefix + name: text for name, text in packing.arguments(spec, read).items()}
        items = (
            launch.items // cast(int, launch.arguments["row_blocks"]) // (len(self.outputs) if self.is_linked else 1)
        )
        return Choice(m, plan, code.in_c(launch.arguments, varying, items), scratch_bytes, wanted)

    def _as_one(self, first: Workload) -> Workload:
        """As in the library, a stack counts as its widest product. Its columns are those that work items share out."""
        widest = max(self.outputs, key=lambda output: output.n).workload
        problem = dataclasses.replace(first.problem, n=widest.problem.n if self.is_linked else self.n)
        n_multiple = math.lcm(*(output.workload.n_multiple for output in self.outputs))
        return dataclasses.replace(
            widest, problem=problem, n_multiple=n_multiple, threads=first.threads, cold=first.cold
        )

    def _lowered(self, rows: int, plan: Mapping[str, Any]) -> Program:
        leading = (self.multi, 1)
        types = types_of({_A: self.source}, leading, rows, self.k)
        if self.takes_a_zero_point:
            types[_A_SCALE] = TensorType.dense("float32", (*leading, rows))
            types[_A_ZERO_POINT] = TensorType.dense("int32", (*leading, rows))
        a = dict(zip(PRODUCT_OPERANDS, types, strict=False))
        for output in self.outputs:
            types |= types_of(output.inputs, leading, rows, output.n)
        nodes = [node for output in self.outputs for node in output.nodes(a, plan)]
        return lower(nodes, types, self._cpu, [output.result_name for output in self.outputs])

    def _tensors(self) -> dict[str, CTensor]:
        tensors = {_A: CTensor.of(self.source, str(self.k))}
        for name, field in ((_A_SCALE, "a_scale"), (_A_ZERO_POINT, "a_zero_point")):
            many = f"call->{field}s"
            tensors[name] = CTensor(f"{many} ? {many} : &call->{field}", -1, f"({many} ? 4 : 0)")
        if not self.takes_a_scale:
            tensors[_A_SCALE] = CTensor("&call->a_zero_point", -1, "0")  # read with the zero point, and never used
        for output in self.outputs:
            tensors |= output.tensors()
        return tensors


def _require_exportable(wanted: WantedProduct, first: WantedProduct, cpu: Cpu) -> None:
    workload, problem, encoding = wanted.workload, wanted.workload.problem, wanted.workload.encoding
    if cpu.arch == "hexagon" and workload.a_dtype in FLOAT_A_TYPES:
        reason = f"a {workload.a_dtype} A is not offered on Hexagon, whose vector floats cannot quantize it exactly"
        raise BadValueError.saying("cpu", reason)
    if problem.k > MOST_K:
        raise BadValueError("b", f"has K = {problem.k}, and the most is {MOST_K}")
    if encoding.dtype in GGUF_FORMATS and problem.k % encoding.group:
        raise BadValueError("k", f"must be a multiple of {encoding.group} for {encoding.dtype}, not {problem.k}")
    if encoding.is_grouped and problem.multi > 1:
        raise BadValueError("multi", f"must be 1 for {encoding.dtype} weights")
    if _form_of_a(wanted) != _form_of_a(first):
        raise BadValueError("stacked", "must share A: its type, K, multi, and whether its scale comes with the call")
    if encoding != first.workload.encoding and (encoding.is_grouped or first.workload.encoding.is_grouped):
        raise BadValueError("stacked", "cannot run as one call, since their weights are of different types")


def _form_of_a(wanted: WantedProduct) -> tuple[object, ...]:
    return wanted.workload.a_dtype, wanted.workload.problem.k, wanted.workload.problem.multi, wanted.folds_a
