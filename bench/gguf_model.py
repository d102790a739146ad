"""SmolLM2 from GGUF files: the example's perplexity, and the products of one pass beside ggml's.

    LLAMA_CPP_PREFIX=DIR python -m bench.gguf_model Q8_0.gguf Q4_0.gguf Q4_K_M.gguf [--only accuracy|speed]

llama.cpp's `llama-quantize` makes the files from an F16 one, and bench/ggml.py says how to build ggml. The perplexity
is compared with that of the same weights in float32, as the gguf package dequantizes them. A pass is every product of
the file in layer order, with no other step; the logits are for one token. Exits with 1 if a perplexity is too far off.
"""

import argparse
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import gguf
import numpy as np

import gemm
from examples.smollm2 import GGUF_MODULES, Llama, as_stored, load_gguf
from gemm.cpu import host
from gemm.tune import in_turns, median_interval

from . import ggml
from .smollm2 import PASSAGE, PROMPT_TOKENS, FloatLlama, perplexity, relative_rms

MOST_PERPLEXITY_CHANGE = 0.01
MOST_DIFFERENCE = 0.03  # between our products and ggml's, each of which rounds A in its own way
REST_S = 0.01  # for the other side's threads to stop spinning


def is_accurate(name: str, file: gguf.GGUFReader) -> bool:
    config, weights, tokenizer = load_gguf(file)
    tokens = tokenizer.encode(PASSAGE).ids
    ours = Llama(config, weights, len(tokens))
    floats = FloatLlama(config, load_gguf(file, gguf.dequantize)[1], len(tokens))
    own = perplexity(ours.head(ours.bind(len(tokens))(tokens, 0)), tokens)
    theirs = perplexity(floats.head(floats.forward(tokens, 0)), tokens)
    print(f"{name}: perplexity on {len(tokens)} tokens {own:.3f}, float32 {theirs:.3f}: {own / theirs - 1:+.2%}")
    return abs(own / theirs - 1) <= MOST_PERPLEXITY_CHANGE


def matrices_in_order(file: gguf.GGUFReader) -> list[gguf.ReaderTensor]:
    """The last makes the logits."""
    tensors = {tensor.name: tensor for tensor in file.tensors if len(tensor.shape) == 2}
    layers = range(file.fields["llama.block_count"].contents())
    names = [f"blk.{layer}.{module}.weight" for layer in layers for module in GGUF_MODULES]
    head = tensors.get("output.weight") or tensors["token_embd.weight"]
    return [*(tensors[name] for name in names if name in tensors), head]


def race(name: str, file: gguf.GGUFReader, threads: int, seconds: float) -> None:
    tensors, random = matrices_in_order(file), np.random.default_rng(0)
    ops = [gemm.MatMul(as_stored(each.data, each.tensor_type), threads=threads) for each in tensors]
    for phase, tokens in ((f"prompt of {PROMPT_TOKENS}", PROMPT_TOKENS), ("decoding", 1)):
        rows = [tokens] * (len(tensors) - 1) + [1]
        products = [
            ggml.Product(random.standard_normal((m, each.shape[0]), np.float32), each.tensor_type.name, each.data)
            for m, each in zip(rows, tensors, strict=True)
        ]
        results = [np.empty((len(each.a), len(each.data)), np.float32) for each in products]
        calls = [op.bind(each.a, c) for op, each, c in zip(ops, products, results, strict=True)]
        with ExitStack() as keep:
            theirs = ggml.graph(products, threads, keep)
            turns = in_turns([calls, [theirs.run]], seconds, rewarm=False, before_turn=lambda: time.sleep(REST_S))
            if (difference := max(map(relative_rms, results, theirs.results))) > MOST_DIFFERENCE:
                sys.exit(f"{name}, {phase}: a product differs from ggml's by {difference:.1%}")
        own_s, their_s = (turn.sum(axis=1) for turn in turns)
        ratio = median_interval((their_s / own_s).tolist())
        print(
            f"{name}, {threads} threads, {phase}, {len(calls)} products: {np.median(own_s) * 1e3:.2f} ms, "
            f"ggml {np.median(their_s) * 1e3:.2f} ms: {ratio.median:.2f}× ({ratio.low:.2f} to {ratio.high:.2f})"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--only", choices=("accuracy", "speed"))
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, host().cores}))
    parser.add_argument("--seconds", type=float, default=1.0, help="for each race")
    args = parser.parse_args()
    print(host().name + (f"; ggml with {', '.join(ggml.features())}" if args.only != "accuracy" else ""))
    passed = True
    for path in args.files:
        file = gguf.GGUFReader(path)
        passed &= args.only == "speed" or is_accurate(path.stem, file)
        for threads in args.threads if args.only != "accuracy" else ():
            race(path.stem, file, threads, args.seconds)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
