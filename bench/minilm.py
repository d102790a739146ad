"""The 36 integer products of all-MiniLM-L6-v2, on its own weights and activations, against ONNX Runtime.

    python -m bench.minilm [--threads 1 2] [--tune SECONDS]

Each product is packed once. Every sentence then brings its own scale and zero point with the call. Exits with 1 if a
product is missed or a result differs from exact arithmetic.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

import gemm
from examples.smollm2 import read_tokenizer
from gemm.pack import pack
from gemm.tune.statistics import median_interval
from gemm.tune.timing import Run
from gemmtune import importers
from gemmtune.race.turns import take_turns
from gemmtune.tasks.model.onnx_runtime import session_for

MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCES = (
    "Where is the nearest station?",
    "A matrix product with eight-bit operands can be exact and fast at once, if no partial sum is ever held in sixteen "
    "bits.",
    "The ferry left an hour late because of the fog, and by the time it had passed the lighthouse most of the "
    "passengers had gone below to play cards, drink tea or sleep, so that only a retired surveyor and two children "
    "were still on deck to see the seals, which lay in a row on the sandbank, raised their heads one after another as "
    "the wake reached them, and then slid into the grey water, where they followed the boat for a mile or more before "
    "they lost interest and turned back towards the estuary.",
)

Values = dict[str, np.ndarray]


@dataclass
class Product:
    """A MatMulInteger with the scaling that follows it. The texts name tensors of the model."""

    name: str
    a: str
    a_scale: str
    a_zero_point: str
    sums: str
    b: np.ndarray
    b_scale: np.ndarray
    b_zero_point: np.ndarray

    def keywords(self, values: Values) -> dict[str, Any]:
        return {"a_scale": values[self.a_scale], "a_zero_point": values[self.a_zero_point]}

    def exact_sums(self, values: Values) -> np.ndarray:
        a = values[self.a].astype(np.int64) - values[self.a_zero_point]
        return a @ (self.b.astype(np.int64) - self.b_zero_point)

    def op(self, weights: gemm.PackedWeights, threads: int) -> gemm.MatMul:
        stage = gemm.Dequantize(b_scale=self.b_scale, b_zero_point=self.b_zero_point)
        return gemm.MatMul(weights, stage, threads=threads)


def products_of(model: onnx.ModelProto) -> list[Product]:
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    producer = {name: node for node in model.graph.node for name in node.output}
    reader = {name: node for node in model.graph.node for name in node.input}
    products = []
    for node in model.graph.node:
        if node.op_type == "MatMulInteger":
            a, b, a_zero_point, b_zero_point = node.input
            scaling = reader[reader[node.output[0]].output[0]]  # Cast, then Mul
            a_scale, b_scale = producer[scaling.input[1]].input
            constants = weights[b], weights[b_scale], weights[b_zero_point]
            products.append(Product(node.name, a, a_scale, a_zero_point, node.output[0], *constants))
    return products


def activations(model: onnx.ModelProto, products: list[Product]) -> list[Values]:
    """What each product reads and what ONNX Runtime makes of it, for each sentence."""
    names = list(dict.fromkeys(name for p in products for name in (p.a, p.a_scale, p.a_zero_point, p.sums)))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = session_for(model.SerializeToString(), 1)
    tokenizer = read_tokenizer(Path(hf_hub_download(MODEL, "tokenizer.json")))
    found = []
    for sentence in SENTENCES:
        ids = np.array([tokenizer.encode(sentence).ids], np.int64)
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        found.append(dict(zip(names, session.run(names, feeds), strict=True)))
    return found


def is_exact(product: Product, weights: gemm.PackedWeights, op: gemm.MatMul, values: Values) -> bool:
    """The sums to the last bit; the scaled values to the three roundings of float32 that they take."""
    sums, a = product.exact_sums(values), values[product.a]
    accumulate = gemm.MatMul(weights, gemm.Accumulate(b_zero_point=product.b_zero_point), threads=op.threads)
    scaled = sums * (values[product.a_scale].astype(np.float64) * product.b_scale)
    return np.array_equal(accumulate(a, a_zero_point=values[product.a_zero_point]), sums) and np.allclose(
        op(a, **product.keywords(values)), scaled, rtol=3 * 2.0**-24, atol=0
    )


def runtime_session(products: list[Product], threads: int, *, unsigned: bool) -> Any:
    """All products as one graph, in the fused op that ONNX Runtime's optimizer gives them."""
    nodes = []
    weights: list[TensorProto] = []
    inputs: dict[str, int] = {}
    for p in products:
        b, zero = ((value.view(np.uint8) ^ np.uint8(128)) if unsigned else value for value in (p.b, p.b_zero_point))
        b_name, scale_name, zero_name = names = [f"{p.name}.{part}" for part in ("b", "scale", "zero")]
        weights += map(numpy_helper.from_array, (b, p.b_scale, zero), names)
        operands = [p.a, b_name, p.a_scale, scale_name, p.a_zero_point, zero_name]
        nodes.append(helper.make_node("MatMulIntegerToFloat", operands, [p.name], domain="com.microsoft"))
        inputs |= {p.a: TensorProto.UINT8, p.a_scale: TensorProto.FLOAT, p.a_zero_point: TensorProto.UINT8}
    declared = [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()]
    outputs = [helper.make_tensor_value_info(p.name, TensorProto.FLOAT, None) for p in products]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "products", declared, outputs, weights)
    return session_for(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString(), threads)


def runtime_pass(session: Any, results: Values, values: Values) -> Run:
    binding = session.io_binding()
    for each in session.get_inputs():
        binding.bind_cpu_input(each.name, values[each.name])
    for name, c in results.items():
        binding.bind_output(name, "cpu", 0, np.float32, c.shape, c.ctypes.data)
    return lambda: session.run_with_iobinding(binding)


def our_pass(products: list[Product], ops: list[gemm.MatMul], results: Values, values: Values) -> Run:
    runs: list[Run] = [
        op.bind(values[p.a], results[p.name], **p.keywords(values)) for p, op in zip(products, ops, strict=True)
    ]
    return lambda: [run() for run in runs]


def count_imported(path: Path) -> int:
    with path.open("rb") as file:
        shapes = importers.read_file(file, {"batch_size": [1], "sequence_length": [128]})["shapes"]
    return sum(shape["count"] for shape in shapes if shape["types"]["b"] == "int8")


def compare(products: list[Product], ops: list[gemm.MatMul], sentences: list[Values], rounds: int) -> None:
    threads = ops[0].threads
    sessions = [runtime_session(products, threads, unsigned=unsigned) for unsigned in (False, True)]
    for values in sentences:
        results = {p.name: np.empty((*values[p.a].shape[:-1], p.b.shape[1]), np.float32) for p in products}
        rivals = [runtime_pass(session, results, values) for session in sessions]
        runs = [our_pass(products, ops, results, values), *rivals]
        ours, *others = take_turns(dict(enumerate(runs)), rounds, rest_s=0.003).values()
        cells = [f"{np.median(ours) * 1e3:.2f}"]
        for theirs in others:
            ratio = median_interval((theirs / ours).tolist())
            cells += [f"{np.median(theirs) * 1e3:.2f}", f"{ratio.median:.2f}× ({ratio.low:.2f} to {ratio.high:.2f})"]
        print(f"| {threads} | {values[products[0].a].shape[1]} | {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--tune", type=float, default=0, metavar="SECONDS", help="for each shape and sentence")
    parser.add_argument("--rounds", type=int, default=21, help="for each row of the table")
    args = parser.parse_args()

    path = Path(hf_hub_download(MODEL, "onnx/model_quantized.onnx"))
    model = onnx.load(path)
    products, imported = products_of(model), count_imported(path)
    print(f"The importer finds {imported} of the model's {len(products)} integer products.")
    sentences = activations(model, products)
    packed = [pack(p.b) for p in products]
    ops = {threads: [p.op(w, threads) for p, w in zip(products, packed, strict=True)] for threads in args.threads}
    if args.tune:
        lengths = [values[products[0].a].shape[1] for values in sentences]
        for same_threads in ops.values():  # the winners are stored, and so serve every op of that shape
            for op in {op.weights.shape: op for op in same_threads}.values():
                op.tune(lengths, args.tune * len(lengths), a_dtype="uint8")

    all_exact = True
    for values in sentences:
        exact = sum(
            all(is_exact(p, packed[index], each[index], values) for each in ops.values())
            for index, p in enumerate(products)
        )
        theirs = sum(np.array_equal(values[p.sums], p.exact_sums(values)) for p in products)
        last = products[-1]
        print(
            f"{values[last.a].shape[1]} tokens (the last product's scale is {values[last.a_scale]:.4f}): "
            f"{exact} products exact here, {theirs} in ONNX Runtime."
        )
        all_exact &= exact == len(products)

    print("\n| Threads | Tokens | gemmtune, ms | ONNX Runtime, ms | Speed-up | With uint8 weights, ms | Speed-up |")
    print("|---" * 7 + "|")
    for same_threads in ops.values():
        compare(products, same_threads, sentences, args.rounds)
    return int(not all_exact or imported != len(products))


if __name__ == "__main__":
    sys.exit(main())
