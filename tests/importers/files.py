"""Small files of every format, for the tests and as seeds for the fuzzer."""

import importlib.util
import io
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from gemmtune.importers import read
from tests.support import require

TABLE = "name,M,N,K,batch,count\nup,128,3072,768,1,12\nhead,1,50257,768,2,1\n"
BENCHDNN = """\
# a comment with 9x9:9x9
--dt=u8:s8:s8 --attr-scales=src:common:0.25+wei:per_oc+dst:common:2 --attr-zero-points=src:common:3
--attr-post-ops=relu --strides=8x4x1:24x6x1:
16x32:32x48n"first:layer #1*24" 5x16x32:1x32x8
--reset
1x6x7:3x7x9_n"QK:12"
mb4ic8ih3iw2oc10
"""
_EXEC = "onednn_verbose,v1,primitive,exec,cpu"
_TENSORS = "src:u8::blocked:ab::f0 wei:s8:a:blocked:BA16a64b4a::f8:zpm2 bia:f32::blocked:ab::f0 dst:f32::blocked:ab::f0"
ONEDNN_LOG = f"""\
onednn_verbose,v1,primitive,info,template:operation,engine,primitive,implementation,problem_desc,exec_time
onednn_verbose,v1,primitive,create:cache_miss,cpu,matmul,brg:avx2,undef,{_TENSORS},,,7x7:7x7,0.5
{_EXEC},matmul,brg:avx2,undef,{_TENSORS},attr-scales:src0:0:f32+wei:2:f32 attr-post-ops:eltwise_gelu_erf,,4x8:8x16,1.5
{_EXEC},reorder,jit:uni,undef,src:f32::blocked:ab::f0 dst:u8::blocked:ab::f0,,,4x8,0.1
[INFO] {_EXEC},matmul,brg:avx2,undef,{_TENSORS},attr-scales:src0:0:f32+wei:2:f32 attr-post-ops:eltwise_gelu_erf,,4x8:8x16,0.5
dnnl_verbose,exec,cpu,inner_product,gemm:jit,forward_inference,src_f32::blocked:ab:f0 wei_f32::blocked:ab:f0,,,mb2ic3ih4iw5oc6,1
{_EXEC},convolution,jit,forward_inference,{_TENSORS},,alg:direct,mb2_ic3oc8_ih8oh4kh3sh2dh0ph1_iw8ow4kw3sw2dw0pw1,1
{_EXEC},convolution,jit,forward_inference,{_TENSORS},,alg:direct,g8mb1_ic8oc8_ih4oh4kh3sh1dh0ph1_iw4ow4kw3sw1dw0pw1,1
"""  # noqa: E501
TUNABLEOP = """\
Validator,PT_VERSION,2.5.0
GemmTunableOp_Half_TN,tn_40_7_110,Default,inf
GemmStridedBatchedTunableOp_float_NN,nn_64_50_30_B_12_ld_64_30_64
GemmAndBiasTunableOp_BFloat16_TN,tn_8_2_4_ld_4_4_8,Gemm_1,2.5
"""
BACKEND_OPS = """\
  MUL_MAT(type_a=q4_0,type_b=f32,m=16,n=2,k=256,bs=[3,2],nr=[2,1],per=[0,1,2,3],v=0,o=1): \x1b[1;32mOK\x1b[0m
  MUL_MAT_ID(type_a=f16,type_b=f32,n_mats=4,n_used=2,b=0,m=512,n=1,k=256): OK
"CPU","MUL_MAT","type_a=f16,type_b=f32,m=8,n=1,k=4,bs=[1,1],nr=[1,1]","support"
"""
HEXAGON_LOG = """\
ggml-hex: HTP0 matmul : up.weight x norm -> up : 64:256 x 64:3 -> 256:3 : q4_0 x f32 -> f32 : HTP0 x HTP0 -> HTP0
ggml-hex: HTP0 supports-op MUL_MAT|w x h -> y|9:9 x 9:9 -> 9:9|q8_0 x f32 -> f32|1:1 x 1:1 -> 1:1|A x A -> A|yes
ggml-hex: HTP0 execute-op MUL_MAT+MUL_MAT+MUL_MAT|k x h x v x q -> y|64:32 x 64:1 x 64:32 x 64:128 -> 128:1|q8_0 x f32 x q8_0 x q8_0 -> f32|34:68 x 4:256 x 34:68 x 34:68 -> 4:512|A x A x A x A -> A|hvx-tiled vtcm 4|flags 0x0
ggml-hex: HTP0 execute-op MUL_MAT+ADD|o x h x r -> y|8:6:2:1 x 8:5:4:1 x 6:5:4:1 -> 6:5:4:1|f16 x f32 x f32 -> f32|2:16|A|----|flags 0x0
ggml-hex: HTP0 profile-op MUL_MAT+ADD|o x h x r -> y|8:6:2:1 x 8:5:4:1 x 6:5:4:1 -> 6:5:4:1|f16 x f32 x f32 -> f32|2:16|----|usec 7 cycles 9
"""  # noqa: E501
LLAMA = {
    "model_type": "llama", "hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4,
    "num_key_value_heads": 2, "num_hidden_layers": 3, "vocab_size": 200, "hidden_act": "silu", "rope_theta": 500.0,
    "torch_dtype": "bfloat16",
}  # fmt: skip


def package(name):
    require(importlib.util.find_spec(name), f"the package {name}")
    return importlib.import_module(name)


def listed(content, **dimensions):
    content = json.dumps(content) if isinstance(content, dict | list) else content
    values = {name: value if isinstance(value, list) else [value] for name, value in dimensions.items()}
    return read(content.encode() if isinstance(content, str) else content, values)


def sizes(listing, phase=None):
    """(batch, m, n, k, count) of each shape."""
    shapes = [shape for shape in listing["shapes"] if phase in (None, shape["phase"])]
    return [tuple(shape[key] for key in ("batch", "m", "n", "k", "count")) for shape in shapes]


def steps(shape):
    return "+".join(step["op"] for step in shape["epilogue"])


def calls(listing, phase="decode"):
    """How often each (n, k) runs."""
    found = Counter()
    for shape in listing["shapes"]:
        if shape["phase"] == phase:
            found[shape["n"], shape["k"]] += shape["count"]
    return dict(found)


def rope_layers(listing):
    """The mode and base of each layer that turns."""
    return {
        int(re.search(r"\d+", name)[0]): (step["mode"], step["freq_base"])
        for shape in listing["shapes"]
        for step in shape["epilogue"]
        for name in shape["names"]
        if step["op"] == "rope"
    }


def safetensors_header(tensors):
    """A shape may end with its type, which is otherwise BF16."""
    entries = {"__metadata__": {"format": "pt"}}
    for name, shape in sorted(tensors.items()):
        *sizes, dtype = shape if isinstance(shape[-1], str) else (*shape, "BF16")
        entries[name] = {"dtype": dtype, "shape": sizes, "data_offsets": [0, 0]}
    header = json.dumps(entries).encode()
    return len(header).to_bytes(8, "little") + header


def load_log(**changes):
    info = {"arch": "llama", "n_embd": 192, "n_layer": 3, "n_head": 6, "n_head_kv": 2, "n_rot": 32, "n_ff": 544}
    info |= {"n_expert": 0, "freq_base_train": 500.0, "n_vocab": 1000} | changes
    types = "llama_model_loader: - type  f32:    7 tensors\nllama_model_loader: - type q8_0:   23 tensors\n"
    return types + "".join(f"print_info: {key:16} = {value}\n" for key, value in info.items())


def workbook(*rows):
    book, saved = package("openpyxl").Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def gguf_header(family="llama", *, vocabulary=2000, extra=(), big_endian=False, layers=2, keys=(), types=(), factors=0):
    """With the tensors sorted by name, as converters write them, and no tensor data."""
    gguf = package("gguf")
    layer = {"attn_q": (64, 64), "attn_k": (32, 64), "attn_v": (32, 64), "attn_output": (64, 64), "attn_norm": (64,)}
    layer |= {"ffn_gate": (96, 64), "ffn_up": (96, 64), "ffn_down": (64, 96), **dict(extra)}
    tensors = {f"blk.{index}.{name}": shape for index in range(layers) for name, shape in layer.items()}
    with tempfile.TemporaryDirectory() as folder:
        endian = gguf.GGUFEndian.BIG if big_endian else gguf.GGUFEndian.LITTLE
        writer = gguf.GGUFWriter(Path(folder, "model"), family, endianess=endian)
        writer.add_embedding_length(64)
        writer.add_head_count(4)
        writer.add_expert_used_count(2)
        writer.add_rope_freq_base(500.0)
        writer.add_token_list([f"token{index}" for index in range(vocabulary)])
        writer.add_token_scores([0.0] * vocabulary)
        for key, value in dict(keys).items():
            writer.add_key_value(f"{family}.{key}", value, gguf.GGUFValueType.get_type(value))
        if factors:
            writer.add_tensor_info("rope_freqs.weight", (factors,), np.dtype("float32"), 4 * factors)
        for name, shape in sorted((tensors | {"token_embd": (200, 64)}).items()):
            kind = gguf.GGMLQuantizationType[dict(types).get(name, "Q8_0")]
            writer.add_tensor_info(f"{name}.weight", shape, np.dtype("float32"), 0, kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        writer.close()
        return Path(folder, "model").read_bytes()


def onnx_model(text, opset=17, **weights):
    """From ONNX's text syntax, with arrays as initializers."""
    onnx = package("onnx")
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}, "com.microsoft": 1]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in weights.items())
    return model


def dynamic_onnx():
    """As exporters write it: a Reshape to a computed size, dynamic quantization, and GELU spelled out."""
    text = """g (float[batch, tokens, 2, 4] x) => (float[?, ?, ?] y) {
        size = Shape(x)
        first = Gather(size, zero)
        second = Gather(size, one)
        b = Unsqueeze<axes = [0]>(first)
        t = Unsqueeze<axes = [0]>(second)
        target = Concat<axis = 0>(b, t, rest)
        flat = Reshape(x, target)
        q, a_scale, a_zero = DynamicQuantizeLinear(flat)
        sums = MatMulInteger(q, w, a_zero, w_zero)
        scale = Mul(a_scale, w_scale)
        real = Cast<to = 1>(sums)
        scaled = Mul(real, scale)
        biased = Add(bias, scaled)
        divided = Div(biased, root)
        erf = Erf(divided)
        raised = Add(erf, unit)
        doubled = Mul(biased, raised)
        y = Mul(doubled, half)
    }"""
    numbers = {"root": np.float32(2**0.5), "unit": np.float32(1), "half": np.float32(0.5), "zero": 0, "one": 1}
    columns = {"w_zero": np.zeros(6, np.int8), "w_scale": np.ones(6, np.float32), "bias": np.ones(6, np.float32)}
    return onnx_model(text, 11, w=np.ones((8, 6), np.int8), rest=[-1], **numbers, **columns).SerializeToString()


def convolution_onnx():
    text = """g (float[2, 4, 8, 8] x) => (float[?, ?, ?, ?] y) {
        strided = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w3, bias)
        positive = Relu(strided)
        depthwise = Conv<group = 6, pads = [1, 1, 1, 1]>(positive, wd)
        grouped = Conv<group = 2>(depthwise, w1)
        pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(grouped)
        y = ConvTranspose(pooled, wt)
    }"""
    shapes = {"w3": (6, 4, 3, 3), "bias": (6,), "wd": (6, 1, 3, 3), "w1": (4, 3, 1, 1), "wt": (4, 1, 2, 2)}
    return onnx_model(text, **{name: np.ones(shape, np.float32) for name, shape in shapes.items()}).SerializeToString()


def qdq_onnx(scales=(0.5, 0.5)):
    layer = """x{i} = DequantizeLinear(q{i}, s{i}, zero)
        w{i} = DequantizeLinear<axis = 0>(w, w_scale)
        bias{i} = DequantizeLinear<axis = 0>(bias, w_scale)
        y{i} = Gemm<transB = 1>(x{i}, w{i}, bias{i})
        r{i} = Relu(y{i})
        q{j} = QuantizeLinear(r{i}, out_scale, zero)
    """
    body = "".join(layer.format(i=i, j=i + 1) for i in range(len(scales)))
    return onnx_model(
        f"g (uint8[3, 5] q0) => (uint8[?, ?] q{len(scales)}) {{ {body} }}",
        w=np.ones((5, 5), np.int8),
        w_scale=np.ones(5, np.float32),
        bias=np.ones(5, np.int32),
        zero=np.uint8(7),
        out_scale=np.float32(2),
        **{f"s{i}": np.float32(scale) for i, scale in enumerate(scales)},
    ).SerializeToString()


def branching_onnx():
    text = """g (float[past, 4] old, float[new, 4] x, bool[1] cached) => (float[?, 6] y) {
        y = If(cached) <
            then_branch = long () => (float[?, 6] a) { all = Concat<axis = 0>(old, x)  a = MatMul(all, w) },
            else_branch = short () => (float[?, 6] b) { b = MatMul(x, w) }>
    }"""
    return onnx_model(text, w=np.ones((4, 6), np.float32)).SerializeToString()
