"""C programs that call bundles give what the library gives, natively and under qemu. One program serves a target."""

from dataclasses import dataclass, field

import numpy as np
import pytest

import gemm
from gemm.export import WantedLoop, WantedProduct
from gemm.isa import best
from gemm.spec import ROUNDINGS, Problem, stage_from_keywords
from gemm.steps import parse_epilogue
from tests.export.program import FILLER, Program

PADDING = 3  # elements after each row of a matrix
ROPE = {"op": "rope", "head_dim": 16, "mode": "neox"}
SCALES = {"a_scale": 0.02, "b_scale": "per_column"}


@dataclass
class Layer:
    quant: dict
    a_dtype: str = "int8"
    b_dtype: str = "int8"
    steps: list = field(default_factory=list)
    multi: int = 1
    n: int = 48
    k: int = 75
    planned: tuple = (9,)
    called: tuple = (1, 23)
    plan: dict | None = None

    def wanted(self, name):
        form = (self.quant, parse_epilogue(self.steps), self.a_dtype, self.b_dtype)
        problems = [Problem(m, self.n, self.k, 1, self.multi) for m in self.planned]
        return [WantedProduct.of(problem, *form, threads=2, names=(name,), plan=self.plan) for problem in problems]

    def add_to(self, program, name):
        """Gives (the errors' buffers, C's buffer, the library's C) for each call."""
        random, columns = np.random.default_rng(0), (self.multi, self.n)
        b, bias = _values(random, (self.multi, self.k, self.n), self.b_dtype), random.integers(-999, 999, columns, "i4")
        per_column = {"b_scale": random.uniform(1e-3, 2e-3, columns).astype("f4")}
        per_column["b_scale"][:, :3] *= (0, -1, -3)  # a pruned column, and two of the other sign
        per_column["b_zero_point"] = _values(random, columns, self.b_dtype).astype("i4")
        quant = {key: per_column[key] if value == "per_column" else value for key, value in self.quant.items()}
        op = gemm.MatMul(b, stage_from_keywords(**quant), bias, 1, epilogue=self.steps or None)
        folds_a = self.wanted(name)[0].folds_a
        weights = {
            key + "s" * (np.ndim(value) > 0): value
            for key, value in quant.items()
            if key[0] in "bc" or (folds_a and key.startswith(("a_", "out_m")))
        }
        packed, error = program.pack(
            name, b=b, bias=bias, **weights | ({"clamp": True} if "out_min" in weights else {})
        )
        for m in self.called:
            rows = (self.multi, 1, m)
            a, keywords, inputs = _values(random, (*rows, self.k), self.a_dtype), {}, {}
            if not folds_a and self.a_dtype.endswith("int8"):
                keywords["a_zero_point"] = _values(random, rows, self.a_dtype).astype("i4")
                keywords |= {"a_scale": random.uniform(0.01, 0.03, rows).astype("f4")} if "b_scale" in quant else {}
            members = {f"{key}s": value for key, value in keywords.items()} | _padded("a", a)
            if "positions" in str(self.steps) or ROPE in self.steps:
                members["positions"] = inputs["positions"] = random.integers(0, 10**6, m, "i4")
            if "residual" in str(self.steps):
                inputs["residual"] = _values(random, (*rows, self.n), "float32")
                members |= _padded("residual", inputs["residual"])
            if "bias" in str(self.steps):
                members["bias"] = inputs["bias"] = _values(random, self.n, "float32")
            expected = op(a, **keywords, **({"inputs": inputs} if inputs else {}))
            c = program.output((*rows, self.n + PADDING), expected.dtype)
            members |= {"packed": packed, "m": m, "c": c, "c_stride": self.n + PADDING}
            yield (error, program.call(name, 1 + m % 3, **members)), c, expected


@dataclass
class Loop:
    op: str
    dtype: str
    binary: bool = True

    def wanted(self, name):
        return [WantedLoop(parse_epilogue([{"op": self.op} | ({"rhs": "y"} if self.binary else {})]), self.dtype, name)]

    def add_to(self, program, name):
        random = np.random.default_rng(0)
        for shape in ((5, 37), (2, 9001)):
            x, y = _values(random, (2, *shape), self.dtype)
            x[0, :4], y[0, :4] = (5, -(2**31), 7, -1), (0, -1, 32, 33)  # undefined in C
            if self.dtype == "float32":
                x[1, :3] = np.nan, np.inf, -np.inf
            expected = gemm.elementwise(self.op, x, *[y] * self.binary)
            out = program.output((shape[0], shape[1] + PADDING), expected.dtype)
            members = _padded("x", x) | (_padded("y", y) if self.binary else {})
            members |= {"m": shape[0], "n": shape[1], "out": out, "out_stride": shape[1] + PADDING}
            yield (program.call(name, 3, **members),), out, expected


def _values(random, shape, dtype):
    if dtype.startswith("float"):
        return random.normal(size=shape).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def _padded(name, array):
    padded = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, PADDING)], constant_values=77)
    return {name: padded, f"{name}_stride": padded.shape[-1]}


INTEGER_CASES = {
    "sums": Layer({}, planned=(1, 40), called=(1, 5, 7, 90), k=64),
    "unsigned": Layer({"b_zero_point": "per_column"}, "uint8", "uint8", multi=2, n=37),
    "dequantized": Layer(SCALES | {"b_zero_point": 3}, "uint8"),
    **{
        f"as_{rounding}": Layer(
            SCALES | {"a_zero_point": -7, "c_scale": 0.02, "c_zero_point": 5, "out_min": -100, "out_max": 90}
            | {"rounding": rounding},
            called=(11,),
        )
        for rounding in ROUNDINGS
    },
    "divsi": Loop("divsi", "int32"),
    "shli": Loop("shli", "int32"),
}  # fmt: skip
FLOAT_A_CASES = {
    "float_a": Layer({"b_scale": "per_column"}, "float32"),
    "half_a": Layer({"b_scale": "per_column"}, "float16"),
}
FLOAT_CASES = {
    "rope": Layer(SCALES, steps=[ROPE, {"op": "mulf", "rhs": 0.125}], multi=2),
    "residual": Layer(SCALES, steps=[{"op": "addf", "rhs": "bias"}, {"op": "addf", "rhs": "residual"}], multi=2),
    "quantized": Layer(SCALES | {"c_scale": 0.02, "c_zero_point": -9}, steps=[{"op": "silu"}]),
    "expf": Loop("expf", "float32", binary=False),
    "gelu": Loop("gelu", "float32", binary=False),
}


def tile_cases(cpu):
    """Every kernel of the best instruction set, with several blocks of each kind, and tails."""
    for kernel in best(cpu).kernels:
        k_step, sizes = (
            kernel.isa.layout.k_step,
            {"n": 2 * kernel.out_width + 5, "called": (2 * kernel.out_height + 1,)},
        )
        plan = {"kernel": kernel.name, "k_block": 2 * k_step, "n_block": kernel.out_width, "m_block": kernel.out_height}
        yield f"tile_{kernel.name}", Layer({}, k=5 * k_step + 3, plan=plan, **sizes)


@pytest.mark.filterwarnings("ignore:bias holds integers")
@pytest.mark.parametrize("name", ["native", "neoverse-n1", "riscv", "hexagon"])
def test_a_program_gets_the_librarys_results(name, target_named, tmp_path):
    target = target_named(name)
    cases = INTEGER_CASES | dict(tile_cases(target.cpu)) | FLOAT_CASES | ({} if name == "hexagon" else FLOAT_A_CASES)
    wanted = [each for kernel, case in cases.items() for each in case.wanted(kernel)]
    program = Program(target, *([w for w in wanted if isinstance(w, kind)] for kind in (WantedProduct, WantedLoop)))
    calls = [(kernel, *call) for kernel, case in cases.items() for call in case.add_to(program, kernel)]
    program.run(tmp_path)
    for kernel, errors, buffer, expected in calls:
        assert program.error(*errors) == "", kernel
        got, padding = np.split(program.read(buffer), [-PADDING], axis=-1)
        np.testing.assert_array_equal(got, expected, f"{kernel} {expected.shape}", strict=True)
        assert set(padding.tobytes()) == {FILLER}, kernel


def test_a_bad_call_gets_a_message_and_writes_nothing(target_named, tmp_path):
    n, k = 16, 40000
    layers = {"floats": Layer(SCALES, n=n, k=k), "bytes": Layer(SCALES | {"c_scale": 1}, n=n, k=k)}
    program = Program(target_named("native"), [layer.wanted(name)[0] for name, layer in layers.items()])
    b, c = program.buffer(np.full((k, n), -128, np.int8)), program.output((2, n), np.float32)
    (packed, fine), scales = program.pack("floats", b=b, b_scale=1.0), {"a_scale": 1.0, "b_scale": 1.0, "c_scale": 1.0}
    heavy, also_fine = program.pack("floats", b=b, b_scale=1.0, bias=np.full(n, 2**30, np.int32))
    call = {"packed": packed, "m": 2, "a": program.buffer(np.ones((2, k), np.int8)), "a_scale": 1.0, "c": c}
    refused_pack, refused = program.pack("floats", b=b)
    expected = [
        ("b_scale must be finite", refused),
        ("b is NULL", program.pack("floats", b_scale=1.0)[1]),
        ("c_zero_point is outside", program.pack("bytes", b=b, **scales, c_zero_point=128)[1]),
        ("need clamp = true", program.pack("bytes", b=b, **scales, out_max=6)[1]),
        ("could overflow int32", program.pack("bytes", b=b, **scales, bias=np.full(n, 2**31 - 1, np.int32))[1]),
        ("could overflow int32", program.call("floats", **call | {"packed": heavy, "a_zero_point": 127})),
        ("filled by t_floats_pack", program.call("floats", **call | {"packed": refused_pack})),
        (
            "filled by t_floats_pack",
            program.call("floats", **call | {"packed": program.pack("bytes", b=b, **scales)[0]}),
        ),
        ("a is NULL", program.call("floats", **call | {"a": 0})),
        ("a_scale must be positive", program.call("floats", **call | {"a_scales": np.float32([1, np.nan])})),
        ("a_zero_point is outside", program.call("floats", **call | {"a_zero_point": 128})),
        ("c_stride is shorter", program.call("floats", **call | {"c_stride": n - 1})),
        ("scratch must be aligned", program.add(f"t_floats_run(&(t_floats_call){{.packed = {packed}}}, memory + 4)")),
        ("in the window", program.add(f"t_floats_run_range(&(t_floats_call){{.packed = {packed}}}, memory, 0, 1)")),
    ]
    empty = program.call("floats", **call | {"m": 0})
    program.run(tmp_path)
    assert program.error(fine, also_fine, empty) == ""
    for words, error in expected:
        assert words in program.error(error)
    assert set(program.read(c).tobytes()) == set(program.read(refused_pack).tobytes()) == {FILLER}
