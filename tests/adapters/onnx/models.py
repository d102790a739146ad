"""Small ONNX models, in ONNX's text form: one for each pattern, and one for each near miss.

A float A holds whole steps and both ends of the range in every row. Quantizing it for each row, as the kernels do,
then gives the same bytes as quantizing it whole, as ONNX Runtime does, so the results can be compared closely.
Weights have seven bits, which ONNX Runtime multiplies without saturating on any CPU.
"""

import re
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

K, N, HEAD = 64, 48, 16
_rng = np.random.default_rng(0)


def _floats(*shape, low=-1.0, high=1.0):
    return _rng.uniform(low, high, shape).astype(np.float32)


def _weights(k=K, n=N):
    return _rng.integers(-64, 64, (k, n), np.int8)


def _int4(values):
    return helper.make_tensor("", TensorProto.INT4, values.shape, values.ravel().tolist())


CONSTANTS = {
    "w": _weights(), "w2": _weights(), "w3": _weights(n=2 * HEAD), "w_t": _weights().T.copy(),
    "w_square": _weights(K, K), "w_3d": _weights()[None], "w_column": _weights(n=1), "w_float": _floats(K, N),
    "w_u8": (_weights() + 100.0).astype(np.uint8), "w_zeros_u8": _rng.integers(96, 104, N, np.uint8),
    "w_scales": _floats(N, low=0.002, high=0.004), "k_scales": _floats(K, low=0.002, high=0.004),
    "w_scale": np.float32(0.0031713), "w_zeros": np.zeros(N, np.int8), "k_zeros": np.zeros(K, np.int8),
    "a_scale": np.float32(0.02), "c_scale": np.float32(0.02), "zero_i8": np.int8(0), "some_i8": np.int8(-5),
    "some_u8": np.uint8(131), "minus": np.float32(-0.003),
    "bias": _floats(N), "bias2": _floats(N), "bias_4d": _floats(1, 1, 1, N), "by_rows": _floats(5, 1),
    "bias_i32": _rng.integers(-9000, 9000, N, np.int32), "bias_scale": np.float32(0.02) * np.float32(0.0031713),
    "huge_bias": np.full(N, 2**31 - 5, np.int32),
    "half": np.float32(0.5), "one": np.float32(1), "three": np.float32(3), "root2": np.float32(2**0.5),
    "cubic": np.float32(0.044715), "slope": np.float32(0.7978846), "quick": np.float32(1.702),
    "cos": np.cos(angles := _floats(64, HEAD // 2, high=6)), "sin": np.sin(angles),
    "codes": _rng.integers(0, 256, (N, K // 32, 16), np.uint8),
    "codes2": _rng.integers(0, 256, (N, K // 32, 16), np.uint8),
    "codes8": _rng.integers(0, 256, (N, K // 32, 32), np.uint8), "group_zeros": _rng.integers(0, 256, (N, 1), np.uint8),
    "group_scales": _floats(N * K // 32, low=-0.02, high=0.02), "order": np.arange(K, dtype=np.int32) // 32,
    "fine_scales": _floats(N, K // 32, low=0.001, high=0.002),
    "w_int4": _int4(_rng.integers(-8, 8, (K, N))), "block_scales": _floats(K // 32, N, low=0.01, high=0.02),
}  # fmt: skip

INPUTS = {
    "x": f"float[batch, tokens, {K}]", "x_2d": f"float[tokens, {K}]", "x_groups": f"float[batch, tokens, {K}]",
    "u8": f"uint8[batch, tokens, {K}]", "u8_2d": f"uint8[tokens, {K}]", "i8": f"int8[batch, tokens, {K}]",
    "u8_square": f"uint8[{K}, {K}]", "residual": f"float[batch, tokens, {N}]",
    "loose": "float[loose_batch, loose_tokens, loose_width]", "positions": "int64[batch, tokens]",
    "given_scale": "float", "given_zero": "uint8", "row_scales": "float[batch, tokens, 1]",
    "given_w": f"int8[{K}, {N}]", "flag": "bool",
}  # fmt: skip


_A_INPUTS = {"x", "x_2d", "x_groups", "u8", "u8_2d", "i8"}


def inputs(batch=2, tokens=5, seed=0):
    rng, shape = np.random.default_rng(seed), (batch, tokens, K)
    steps = rng.integers(-127, 128, shape)
    whole, groups = steps.copy(), steps.copy()
    whole[..., :2], groups[..., ::32] = (-128, 127), 127
    x, u8 = (whole / 64).astype(np.float32), (steps + 128).astype(np.uint8)
    residual = rng.standard_normal((batch, tokens, N), np.float32)
    return {
        "x": x, "x_2d": x.reshape(-1, K), "x_groups": (groups / 64).astype(np.float32), "u8": u8,
        "u8_2d": u8.reshape(-1, K), "i8": steps.astype(np.int8), "u8_square": rng.integers(0, 256, (K, K), np.uint8),
        "residual": residual, "loose": residual, "positions": rng.integers(0, 64, (batch, tokens)),
        "given_scale": np.array(0.03, np.float32), "given_zero": np.array(120, np.uint8),
        "row_scales": np.full((batch, tokens, 1), 0.02, np.float32), "given_w": CONSTANTS["w"], "flag": np.array(True),
    }  # fmt: skip


def model_of(body, outputs="float y", opset=21):
    """It has the INPUTS and CONSTANTS that the text names."""
    words = set(re.findall(r"\w+", body))
    declared = ", ".join(f"{kind} {name}" for name, kind in INPUTS.items() if name in words)
    results = re.sub(r"(\w+) ", r"\1[] ", outputs)
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(
        f"{header} test ({declared}) => ({results}) {{ {body} }}".replace("ms.", "com.microsoft.")
    )
    for name in sorted(words & CONSTANTS.keys()):
        value = CONSTANTS[name]
        model.graph.initializer.append(value if isinstance(value, TensorProto) else numpy_helper.from_array(value))
        model.graph.initializer[-1].name = name
    return model


def session_of(model, library=None, threads=1, **options):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 4
    for name, value in options.items():
        setattr(settings, name, value)
    if library:
        settings.register_custom_ops_library(str(library))
    return onnxruntime.InferenceSession(
        model.SerializeToString() if isinstance(model, onnx.ModelProto) else model, settings
    )


def run(session, arrays):
    results = session.run(None, {each.name: arrays[each.name] for each in session.get_inputs()})
    return {output.name: result for output, result in zip(session.get_outputs(), results, strict=True)}


@dataclass(frozen=True)
class Case:
    body: str
    calls: str  # what becomes of it: calls by `;`, stacked products by `|`, each with its steps
    outputs: str = "float y"
    left: str = ""  # part of the reason that a product is left for
    remaining: str = ""  # the ops that stay, in order
    opset: int = 21

    @property
    def model(self):
        return model_of(self.body, self.outputs, self.opset)


def dynamic(result="p", weights="w", scales="w_scales", zeros="w_zeros", quantize=True):
    """As ONNX Runtime's quantize_dynamic writes a MatMul."""
    return (
        "q, s, z = DynamicQuantizeLinear(x) " * quantize
        + f"{result}_sums = MatMulInteger(q, {weights}, z, {zeros}) {result}_floats = Cast<to=1>({result}_sums) "
        + f"{result}_scale = Mul(s, {scales}) {result} = Mul({result}_floats, {result}_scale) "
    )


def nbits(result="y", operands="codes, group_scales", level=4, bits=4):
    sizes = f"K={K}, N={N}, bits={bits}, block_size=32, accuracy_level={level}"
    return f"{result} = ms.MatMulNBits<{sizes}>(x_groups, {operands}) "


_FUSED = "p = ms.DynamicQuantizeMatMul(x, w, w_scales) "
_ERF = "d = Div(b, root2) e = Erf(d) f = Add(e, one) g = Mul(b, f) y = Mul(g, half)"
_DQ = "a = DequantizeLinear(u8, a_scale, some_u8) "
_DQ_2D = "a = DequantizeLinear(u8_2d, a_scale, some_u8) "
_BRANCH = "{0}_branch = {0} () => (float[] {0}_y) {{ {0}_y = ms.DynamicQuantizeMatMul(x, {1}, w_scales, , bias) }}"

PATTERNS = {
    "dynamic": Case(dynamic("y"), "none"),
    "dynamic_uint8_weights": Case(dynamic("y", "w_u8", zeros="w_zeros_u8"), "none"),
    "residual": Case(dynamic() + "b = Add(bias, p) y = Add(b, residual)", "addf+addf"),
    "loose_residual": Case(dynamic() + "b = Add(bias, p) y = Add(loose, b)", "addf+addf"),
    "erf_gelu": Case(dynamic() + "b = Add(p, bias) " + _ERF, "addf+gelu"),
    "bias_gelu": Case(_FUSED + "y = ms.BiasGelu(p, bias)", "addf+gelu"),
    "tanh_gelu": Case(
        _FUSED + "h = Mul(p, half) c = Pow(p, three) d = Mul(c, cubic) e = Add(p, d) f = Mul(e, slope) t = Tanh(f) "
        "g = Add(t, one) y = Mul(h, g)",
        "gelu_tanh",
    ),
    "quick_gelu": Case(_FUSED + "m = Mul(p, quick) g = Sigmoid(m) y = Mul(p, g)", "mulf+silu+mulf"),
    "sides": Case(_FUSED + "r = Relu(p) d = Div(r, three) y = Sub(bias_4d, d)", "relu+divf+subf"),
    "given_scale": Case("y = ms.MatMulIntegerToFloat(u8, w, given_scale, w_scale, given_zero, some_i8, bias)", "addf"),
    "to_float": Case("q, s, z = DynamicQuantizeLinear(x) y = ms.MatMulIntegerToFloat(q, w, s, w_scales, z)", "none"),
    "sums": Case("y = MatMulInteger(u8, w, given_zero, some_i8)", "none", "int32 y"),
    "qlinear": Case(
        "y = QLinearMatMul(i8, a_scale, some_i8, w, w_scales, w_zeros, c_scale, some_i8)", "quantize", "int8 y"
    ),
    "qgemm": Case(
        "y = ms.QGemm<transB=1, alpha=0.5>(u8_2d, a_scale, some_u8, w_t, w_scale, zero_i8, bias_i32, c_scale, some_u8)",
        "quantize",
        "uint8 y",
    ),
    "qdq_gemm": Case(
        _DQ_2D + "b = DequantizeLinear<axis=0>(w_t, w_scale) c = DequantizeLinear(bias_i32, bias_scale) "
        "p = Gemm<transB=1>(a, b, c) y = QuantizeLinear(p, c_scale, some_u8)",
        "quantize",
        "uint8 y",
    ),
    "qdq_steps": Case(
        _DQ + "b = DequantizeLinear(w, w_scales, w_zeros) p = MatMul(a, b) r = Add(p, bias) "
        "y = QuantizeLinear(r, c_scale, some_u8)",
        "addf+quantize",
        "uint8 y",
    ),
    "qkv": Case(
        dynamic("p1") + dynamic("p2", "w3", "w_scale", "zero_i8", quantize=False) + dynamic("p3", "w2", quantize=False)
        + "b = Add(p1, bias) y = ms.RotaryEmbedding(b, positions, cos, sin) "
        "k = ms.RotaryEmbedding(p2, positions, cos, sin) v = Add(p3, bias2)",
        "addf+rope_with_weights | rope_with_weights | addf",
        "float y, float k, float v",
        remaining="Gather Gather Concat",
    ),
    "gate_and_up": Case(
        dynamic() + dynamic("up", "w2", quantize=False) + "g = Sigmoid(p) m = Mul(p, g) y = Mul(m, up)", "silu | mulf"
    ),
    "up_and_gate": Case(
        dynamic("up", "w2") + dynamic(quantize=False) + "m = ms.QuickGelu<alpha=1.0>(p) y = Mul(up, m)",
        "none | silu+mulf",
        "float y, float up",
    ),
    "late_operand": Case(
        dynamic() + "n = Neg(p) " + dynamic("p2", "w2", quantize=False) + "y = Add(p2, n)", "addf; none",
        remaining="Neg",
    ),
    "qlinear_stack": Case(
        "y = QLinearMatMul(u8, a_scale, some_u8, w, w_scale, zero_i8, c_scale, some_u8) "
        "v = QLinearMatMul(u8, a_scale, some_u8, w3, w_scale, some_i8, a_scale, some_u8)",
        "quantize | quantize",
        "uint8 y, uint8 v",
    ),
    "nbits": Case(nbits("b", "codes, group_scales, group_zeros, , bias") + _ERF, "addf+gelu"),
    "nbits8": Case(nbits("p", "codes8, fine_scales", bits=8) + "y = Add(p, residual)", "addf"),
    "nbits_gate_and_up": Case(
        nbits("p") + nbits("up", "codes2, group_scales") + "g = Sigmoid(p) m = Mul(p, g) y = Mul(m, up)", "silu | mulf"
    ),
    "int4_blocks": Case(
        "b = DequantizeLinear<axis=0, block_size=32>(w_int4, block_scales) y = MatMul(x_groups, b)", "none"
    ),
    "branches": Case(
        f"y = If<{_BRANCH.format('then', 'w')}, {_BRANCH.format('else', 'w2')}>(flag)", "addf; addf", remaining="If"
    ),
    "shared_quantizer": Case(dynamic("y"), "none", "float y, uint8 q", remaining="DynamicQuantizeLinear"),
}  # fmt: skip

NEAR_MISSES = {
    "sums_read_twice": Case(dynamic("y"), "", "float y, int32 y_sums", "second reader"),
    "floats_read_twice": Case(dynamic("y") + "n = Neg(y_floats)", "", "float y, float n", "one Mul alone"),
    "weights_are_inputs": Case(dynamic("y", "given_w"), "", left="weights are not constant"),
    "stacked_weights": Case(dynamic("y", "w_3d", "w_scale", "zero_i8"), "", left="not one matrix"),
    "one_column": Case(dynamic("y", "w_column", "w_scale", "zero_i8"), "", left="single column"),
    "negative_scale": Case(dynamic("y", scales="minus"), "", left="not positive"),
    "scales_by_rows": Case(dynamic("y", scales="by_rows"), "", left="one for each column"),
    "row_scales": Case("y = ms.MatMulIntegerToFloat(u8, w, row_scales, w_scale)", "", left="one value"),
    "axis_k": Case(
        _DQ + "b = DequantizeLinear<axis=0>(w_square, k_scales, k_zeros) y = MatMul(a, b)", "", left="along N"
    ),
    "a_by_channels": Case(
        "a = DequantizeLinear<axis=2>(i8, k_scales, k_zeros) b = DequantizeLinear(w, w_scale) y = MatMul(a, b)",
        "",
        left="one value",
    ),
    "transposed_a": Case(
        "y = ms.QGemm<transA=1>(u8_square, a_scale, some_u8, w, w_scale, zero_i8)", "", left="transposed"
    ),
    "overflow": Case("y = ms.QGemm(u8_2d, a_scale, some_u8, w, w_scale, zero_i8, huge_bias)", "", left="overflow"),
    "given_output_scale": Case(
        "y = QLinearMatMul(u8, a_scale, some_u8, w, w_scale, zero_i8, given_scale, some_u8)",
        "",
        "uint8 y",
        "not constant",
    ),
    "float_weights": Case("y = MatMul(x, w_float)", "", left="not quantized"),
    "only_weights_quantized": Case("b = DequantizeLinear(w, w_scale) y = MatMul(x, b)", "", left="A is not quantized"),
    "float_accuracy": Case(nbits(level=0), "", left="accuracy_level"),
    "reordered_groups": Case(nbits(operands="codes, group_scales, , order"), "", left="g_idx"),
    # The product is taken, and what follows it is not.
    "result_read_twice": Case(_FUSED + "y = Add(p, bias) n = Neg(p)", "none", "float y, float n", remaining="Add Neg"),
    "result_is_output": Case(_FUSED + "y = Add(p, bias)", "none", "float y, float p", remaining="Add"),
    "gelu_read_inside": Case(
        _FUSED + "b = Add(p, bias) " + _ERF, "addf", "float y, float e", remaining="Div Erf Add Mul Mul"
    ),
    "not_quite_gelu": Case(
        _FUSED + "b = Add(p, bias) " + _ERF.replace("root2", "quick"), "addf", remaining="Div Erf Add Mul Mul"
    ),
    "square": Case(_FUSED + "y = Mul(p, p)", "none", remaining="Mul"),
    "bias_along_rows": Case(_FUSED + "y = Add(p, by_rows)", "none", remaining="Add"),
    "interleaved_rope": Case(
        _FUSED + "y = ms.RotaryEmbedding<interleaved=1>(p, positions, cos, sin)", "none", remaining="RotaryEmbedding"
    ),
}  # fmt: skip


def merged(cases):
    """One model with every case's outputs, as `case/name`. They share their inputs and constants."""
    whole = model_of("", "")
    for name, case in cases.items():
        _add_prefix(graph := case.model.graph, f"{name}/")
        copied = [each.name for each in graph.input if each.name in _A_INPUTS]  # or all their products would stack
        whole.graph.node.extend(helper.make_node("Identity", [each], [f"{name}/{each}"]) for each in copied)
        for field in ("input", "initializer", "node", "output"):
            own = getattr(whole.graph, field)
            own.extend([each for each in getattr(graph, field) if each not in own])
    return whole


def _add_prefix(graph, prefix):
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name if name in {"", *INPUTS, *CONSTANTS} - _A_INPUTS else prefix + name for name in names]
        for attribute in node.attribute:
            _add_prefix(attribute.g, prefix)
    for output in graph.output:
        output.name = prefix + output.name
