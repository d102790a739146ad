"""A product as a kernel of a bundle: its plans, the layout of its packed weights, and each plan's arguments.

The engine is asked for the arguments of a call, on arrays that are never read. Those that depend on the call or on
the weights are then replaced by C expressions.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm.codegen import GENERATOR_VERSION
from gemm.codegen.finish import CHAIN_PREFIX
from gemm.codegen.matmul import output_prefix
from gemm.codegen.pack import PackSpec
from gemm.codegen.prepare import stored_shift
from gemm.cpu import Cpu
from gemm.isa import Isa, Kernel, Layout, find_kernel
from gemm.ops.activations import for_call
from gemm.ops.fused import FusedOutput, make_output
from gemm.ops.product import Product
from gemm.pack import PackedWeights
from gemm.pack.packer import blank, pack_arguments, require_weights
from gemm.pack.weights import panels, sums
from gemm.plan import Plan, choose
from gemm.plan.values import round_up
from gemm.runtime import Argument
from gemm.runtime.buffers import ALIGNMENT
from gemm.spec import Workload
from gemm.spec.epilogue import Epilogue
from gemm.spec.errors import BadValueError
from gemm.spec.steps import rope_step
from gemm.tune.machine import digest

from .objects import Object, Objects, address
from .operands import Operand, chain_slots, frequency_tables, operands_of, probe_arrays
from .sample import ProductSample
from .wanted import WantedProduct

_OUT = output_prefix(0)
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
        self.tables = frequency_tables(rope_step(workload.epilogue.steps))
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
        rope = rope_step(self.workload.epilogue.steps)
        n_multiple = (rope and rope.head_dim) or 1
        workload = Workload(wanted.problem, n_multiple=n_multiple, threads=wanted.threads)
        plan = choose(workload, self._cpu, overrides=wanted.plan)
        kernel, rows = find_kernel(plan.kernel, self._cpu), max(plan.m_block, 2)
        product, varying = self._probe(kernel, plan, rows)
        code = self._objects.add(product.spec(), kernel.isa)
        probed, items, scratch_bytes = product.arguments()
        larger, *_ = self._probe(kernel, plan, 2 * rows + 1)[0].arguments()
        columns = self._columns(kernel, {name: probed[name] for name in code.fields if name not in varying})
        for name, at in {"b": columns.panels.at, **columns.offsets}.items():
            varying[_OUT + name] = address(f"packed + {at}")
        launch = Launch(code, code.slots([probed, larger], varying), items // int(probed["row_blocks"]))
        return Choice(m, plan, launch, scratch_bytes, wanted)

    def _probe(self, kernel: Kernel, plan: Plan, rows: int) -> tuple[Product, dict[str, str]]:
        """The engine's call for this many rows, and C for the arguments that depend on the call."""
        a = np.zeros((self.multi, 1, rows, self.k), self.source.dtype)
        c = np.zeros((self.multi, 1, rows, self.n), self.result.dtype)
        steps_alone = Epilogue(self.workload.epilogue.steps)  # every operand comes with the call
        output = make_output(self._blank(kernel.isa.layout), self.sample.stage, None, steps_alone)
        varying = self._call_slots(plan)
        if isinstance(output, FusedOutput):
            output = output.for_call(a, c, inputs=probe_arrays(self.operands, c.shape[:2], rows, self.n))
            chain = chain_slots(output.layout, self.operands, self.result, str(self.n))
            for slot, name in zip(output.layout.chain.inputs, output.layout.input_names, strict=True):
                chain.setdefault(slot.name, address(f"&head->{name}"))  # c_scale and c_zero_point
            varying |= {_OUT + CHAIN_PREFIX + name: text for name, text in chain.items()}
        return Product(kernel, plan, for_call(a, output.stage, output.per_row, None, None), [(output, c)]), varying

    def _call_slots(self, plan: Plan) -> dict[str, str]:
        slots = {"m": "m", "rows": "m", "row_blocks": f"(m + {plan.m_block - 1}) / {plan.m_block}"}
        slots |= {_OUT + name: f"head->{name}" for name in _IN_HEAD}
        tensors = {
            "a": ("call->a", f"ROW_BYTES(call->a, {self.k})"),
            f"{_OUT}c": ("call->c", f"ROW_BYTES(call->c, {self.n})"),
        }
        for name in ("a_scale", "a_zero_point"):
            tensors[name] = f"call->{name}s ? call->{name}s : &call->{name}", f"(call->{name}s ? 4 : 0)"
        if self.workload.stage == "accumulate":
            tensors["a_scale"] = "&call->a_zero_point", "0"  # read with the zero point, and never used
        for name, (pointer, row) in tensors.items():
            slots |= {name: address(pointer), f"{name}.multi": f"m * {row}", f"{name}.batch": "0", f"{name}.row": row}
        return slots

    def _columns(self, kernel: Kernel, arguments: dict[str, Argument]) -> Columns:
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
            packers.append(Launch(code, code.slots([probed], varying), items))
        return Panels(at, sums_at, offsets["cross_sums"], totals.shape[-1], packers)
