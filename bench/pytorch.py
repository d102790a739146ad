"""Whole models in PyTorch: `gemm.torch.quantize` against PyTorch's `quantize_dynamic`, in time and in accuracy.

    python -m bench.pytorch [MODEL...] [--threads 1 2] [--tokens N...] [--bits 8] [--group N]

The cosine is that of the model's whole output to the float32 model's, on a text. Exits with 1 if a target is missed.
"""

import argparse
import functools
import inspect
import sys
import warnings

import numpy as np
import torch
import transformers

import gemm.torch
from gemm.tune import in_turns, median_interval

MODELS = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", transformers.AutoModel, (16, 128)),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", transformers.AutoModelForCausalLM, (1, 128)),
}
LEAST_SPEEDUP, LEAST_COSINE = 1.05, 0.99
TEXT = inspect.getdoc(argparse) or ""  # some English that every machine has


def race(name: str, args: argparse.Namespace) -> bool:
    repository, loader, lengths = MODELS[name]
    model = loader.from_pretrained(repository, dtype=torch.float32).eval()
    ids = torch.tensor([transformers.AutoTokenizer.from_pretrained(repository).encode(TEXT, verbose=False)])
    with warnings.catch_warnings(action="ignore"):  # it is deprecated
        theirs = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, torch.qint8)
    pair = theirs, gemm.torch.quantize(model, args.bits, args.group)
    exact, *outputs = (each(ids[:, :128])[0].flatten().double() for each in (model, *pair))
    cosines = [float(torch.cosine_similarity(exact, output, 0)) for output in outputs]
    print(f"{name}: cosine to float32 {cosines[0]:.4f} for quantize_dynamic, {cosines[1]:.4f} for gemmtune")
    met = cosines[1] > LEAST_COSINE
    for threads in args.threads:
        torch.set_num_threads(threads)
        for tokens in args.tokens or lengths:
            runs = [[functools.partial(each, ids[:, :tokens])] for each in pair]
            before, after = (seconds[:, 0] for seconds in in_turns(runs, args.seconds, rewarm=False, overrun=100))
            ratio = median_interval((before / after).tolist())
            met &= ratio.median >= LEAST_SPEEDUP
            print(
                f"  {threads} threads, {tokens:4} tokens: {np.median(before) * 1e3:8.2f} ms to "
                f"{np.median(after) * 1e3:8.2f} ms, {ratio.median:.2f}x ({ratio.low:.2f} to {ratio.high:.2f})"
            )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=" or ".join(MODELS))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--tokens", type=int, nargs="+")
    parser.add_argument("--bits", type=int, default=8)
    parser.add_argument("--group", type=int)
    parser.add_argument("--seconds", type=float, default=3, help="for each row")
    args = parser.parse_args()
    with torch.no_grad():
        met = [race(name, args) for name in args.models or MODELS]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
