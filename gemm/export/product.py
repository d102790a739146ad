"""A product as a kernel of a bundle: its plans, the layout of its packed weights, and each plan's arguments.

The arguments of its program that depend on the call or on the weights become C expressions.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from gemm.codegen import GENERATOR_VERSION
from gemm.codegen.matmul import MatMulSpec, output_prefix
from gemm.codegen.pack import PackSpec
from gemm.codegen.prepare import stored_shift
from gemm.cpu import Cpu
from gemm.isa import Isa, Kernel, Layout, best
from gemm.lower import PRODUCT_OPERANDS, ByteLayer, ProductNode, Program, TensorType, epilogue_nodes, lower, own_name
from gemm.pack import PackedWeights
from gemm.pack.packer import blank, pack_arguments, require_weights
from gemm.pack.weights import panels, sums
from gemm.plan import Plan, checked_overrides
from gemm.plan.values import round_up
from gemm.runtime.buffers import ALIGNMENT
from gemm.spec.errors import BadValueError
from gemm.steps import PRODUCT, Epilogue, head_step
from gemm.tune.machine import digest

from .objects import Object, Objects, address
from .operands import CTensor, Operand, call_slots, frequency_tables, operands_of, types_of
from .sample import ProductSample
from .wanted import WantedProduct

_OUT = output_prefix(0)
_A, _A_SCALE, _A_ZERO_POINT = (own_name(PRODUCT, field) for field in PRODUCT_OPERANDS)
_IN_HEAD = ("b_zero_point", "c_zero_point", "out_min", "out_max")  # packed_head's members, named as the arguments


@dataclass(frozen=True)
class Launch:
    code: Object
    slots: list[tuple[str, str]]
    items: int  # of a plan: for each block of rows


@dataclass(frozen=True)
class Panels:
    """B in one layout, at these offsets of the packed buffer."""

    at: int
    sums_at: int
    cross_sums_at: int
    n_padded: int
    packers: list[Launch]  # for [K][N], and for [N][K]


@dataclass(frozen=True)
class Columns:
    """The per-column arrays for kernels that pack A alike."""

    panels: Panels
    crossed: bool
    a_shift: int
    offsets: dict[str, int]


@dataclass(frozen=True)
class Choice:
    m: int
    plan: Plan
    launch: Launch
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
        if (measurement := self.wanted.measurement) and self.is_measured:
            timing = {"measured_on": measurement.cpu, "median_s": measurement.median_s, "weights": measurement.weights}
            return facts | {"basis": "measured"} | timing
        reason = "the plan was timed with other code than this version makes" if measurement else self.wanted.note
        return facts | {"basis": "predicted", "reason": reason or "the plan was not timed on the target"}


class ProductKernel:
    kind = "product"

    def __init__(self, name: str, wanted: Sequence[WantedProduct], cpu: Cpu, objects: Objects) -> None:
        problem, workload = wanted[0].problem, wanted[0].workload
        self.name, self.workload, self._cpu, self._objects = name, workload, cpu, objects
        self.names = list(dict.fromkeys(name for each in wanted for name in each.names))
        self.multi, self.k, self.n = problem.multi, problem.k, problem.n
        if cpu.arch == "hexagon" and (workload.epilogue or workload.a_dtype == "float32"):
            raise BadValueError.saying(
                "cpu", "an epilogue or a float32 A needs float ops, which are not offered on Hexagon"
            )
        self._b = np.broadcast_to(np.zeros((), workload.b_dtype), (self.multi, self.k, self.n))
        require_weights(self._b)
        self.operands, types = operands_of(workload.epilogue, "float32", self.n)
        self.tables = frequency_tables(head_step(workload.epilogue.steps))
        plain_type = "int32" if workload.stage == "accumulate" else types[workload.epilogue.result]
        self.source = Operand("a", workload.a_dtype, "full")
        self.result = Operand("c", workload.out_dtype or plain_type, "full")
        self.sample = ProductSample(self.multi, self.k, self.n, workload, self.operands)

        self.packed_bytes = ALIGNMENT  # the head comes first
        self.panels: dict[Layout, Panels] = {}
        self.columns: dict[tuple[object, ...], Columns] = {}
        # Of two for one M, a measured one stays.
        by_m = {each.problem.m * each.problem.batch: each for each in sorted(wanted, key=lambda w: bool(w.measurement))}
        self.choices = [self._choice(m, by_m[m]) for m in sorted(by_m)]
        offsets = [(*map(str, key), columns.offsets) for key, columns in self.columns.items()]
        self.tag = digest([self.multi, self.k, self.n, repr(workload.key), offsets])

    @property
    def takes_a_scale(self) -> bool:
        """With each call."""
        return not self.workload.folds_a and self.source.dtype != "float32" and self.workload.stage != "accumulate"

    @property
    def thresholds(self) -> list[int]:
        """For each plan but the last, the largest M that is nearer to its own, as a ratio, than to the next one's."""
        return [math.isqrt(low.m * high.m) for low, high in zip(self.choices, self.choices[1:], strict=False)]

    def describe(self) -> dict[str, Any]:
        workload = self.workload
        facts = {field: getattr(self, field) for field in ("name", "kind", "names", "n", "k", "multi", "packed_bytes")}
        facts |= {field: getattr(workload, field) for field in ("a_dtype", "b_dtype", "stage", "rounding")}
        facts |= {"c_dtype": self.result.dtype, "b_zero_point": workload.b_zero_point, "steps": str(workload.epilogue)}
        return facts | {"plans": [choice.describe() for choice in self.choices]}

    def _reserve(self, nbytes: int) -> int:
        at, self.packed_bytes = self.packed_bytes, round_up(self.packed_bytes + nbytes, ALIGNMENT)
        return at

    def _blank(self, layout: Layout) -> PackedWeights:
        return blank(self._b, layout, lambda nbytes: np.zeros(nbytes, np.uint8))

    def _choice(self, m: int, wanted: WantedProduct) -> Choice:
        plan = self._lowered(m, wanted.plan or {}, wanted.threads).launches[0].plan
        assert plan
        # With a whole block of rows, no size but m depends on the call.
        program = self._lowered(max(plan.m_block, 2), checked_overrides(plan), wanted.threads)
        (launch,) = program.launches
        spec = launch.spec
        assert isinstance(spec, MatMulSpec)
        code, own = (
            self._objects.add(spec, spec.kernel.isa),
            self._layer(spec.kernel.isa).arguments(spec.kernel, spec.a),
        )
        arguments = launch.arguments | {_OUT + name: value for name, value in own.items()}
        varying = call_slots(program, self._tensors(program)) | {_OUT + name: f"head->{name}" for name in _IN_HEAD}
        varying |= {"m": "m", "rows": "m", "row_blocks": f"(m + {plan.m_block - 1}) / {plan.m_block}"}
        columns = self._columns(spec.kernel, {name: arguments[name] for name in code.fields if name not in varying})
        for name, at in {"b": columns.panels.at, **columns.offsets}.items():
            varying[_OUT + name] = address(f"packed + {at}")
        items = launch.items // cast(int, arguments["row_blocks"])
        return Choice(m, plan, Launch(code, code.slots(arguments, varying), items), launch.scratch_bytes, wanted)

    def _layer(self, isa: Isa) -> ByteLayer:
        stage = self.sample.stage
        return ByteLayer(self._blank(isa.layout), stage.before_steps() if self.workload.epilogue else stage, None)

    def _lowered(self, rows: int, overrides: Mapping[str, Any], threads: int | None) -> Program:
        layer, leading = self._layer(best(self._cpu)), (self.multi, 1)
        types = types_of(self.operands, leading, rows, self.n) | types_of({_A: self.source}, leading, rows, self.k)
        if layer.per_row and self.source.dtype != "float32":
            types[_A_SCALE] = TensorType.dense("float32", (*leading, rows))
            types[_A_ZERO_POINT] = TensorType.dense("int32", (*leading, rows))
        operands = {field: name for field in PRODUCT_OPERANDS if (name := own_name(PRODUCT, field)) in types}
        steps = epilogue_nodes(Epilogue(self.workload.epilogue.steps), self.sample.stage, self.source.dtype)
        return lower([ProductNode(PRODUCT, layer, operands, threads, overrides), *steps], types, self._cpu)

    def _tensors(self, program: Program) -> dict[str, CTensor]:
        tensors = {name: CTensor.of(operand, str(self.n)) for name, operand in self.operands.items()}
        tensors |= {_A: CTensor.of(self.source, str(self.k)), program.outputs[0]: CTensor.of(self.result, str(self.n))}
        tensors |= {name: CTensor(f"&head->{name}") for name in program.constants}  # c_scale and c_zero_point
        for name, field in ((_A_SCALE, "a_scale"), (_A_ZERO_POINT, "a_zero_point")):
            many = f"call->{field}s"
            tensors[name] = CTensor(f"{many} ? {many} : &call->{field}", -1, f"({many} ? 4 : 0)")
        if self.workload.stage == "accumulate":
            tensors[_A_SCALE] = CTensor("&call->a_zero_point", -1, "0")  # read with the zero point, and never used
        return tensors

    def _columns(self, kernel: Kernel, arguments: dict[str, Any]) -> Columns:
        layout, crossed = kernel.isa.layout, kernel.method.crossed
        a_shift = stored_shift(kernel, self.source.dtype) if self.workload.folds_a else 0
        if layout not in self.panels:
            self.panels[layout] = self._panels(kernel.isa)
        if (key := (layout, crossed, a_shift)) not in self.columns:
            arrays = {name.removeprefix(_OUT): v for name, v in arguments.items() if isinstance(v, np.ndarray)}
            offsets = {name: self._reserve(array.nbytes) for name, array in arrays.items() if name != "b"}
            self.columns[key] = Columns(self.panels[layout], crossed, a_shift, offsets)
        return self.columns[key]

    def _panels(self, isa: Isa) -> Panels:
        weights = self._blank(isa.layout)
        at, totals = self._reserve(weights.nbytes), sums(weights)
        sums_at = at + panels(weights).nbytes
        offsets = {"panels": at, "column_sums": sums_at, "cross_sums": sums_at + totals[:-1].nbytes}
        packers = []
        for transposed, (row, column) in enumerate(((self.n, 1), (1, self.k))):
            spec = PackSpec(isa.target, isa.layout, bool(transposed))
            code, (probed, items) = self._objects.add(spec, isa), pack_arguments(spec, self._b, weights)
            varying = {name: address(f"packed + {offset}") for name, offset in offsets.items()}
            varying |= {"b": address("b"), "b.multi": str(self.k * self.n), "b.row": str(row), "b.column": str(column)}
            packers.append(Launch(code, code.slots(probed, varying), items))
        return Panels(at, sums_at, offsets["cross_sums"], totals.shape[-1], packers)
