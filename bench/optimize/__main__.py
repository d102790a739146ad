"""Whole models in ONNX Runtime, before and after `gemmtune optimize`: their time, memory and distance from float32.

    python -m bench.optimize [MODEL...] [--threads 1 2] [--tokens N...] [--budget S] [--only speed|accuracy|memory]

Each model is optimized once, for 128 tokens and all cores, with no call left for its speed. It then runs at every
length and thread count. bench/hide_vnni.c makes this an x86 without VNNI, for both sides. Exits with
1 if a target is missed. `python -m bench.optimize.simulate` gives the cycles on Arm cores.
"""

import argparse
import functools
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime

from gemm.adapters.onnx import LIBRARY, MODEL, Options, optimize
from gemm.adapters.onnx.sessions import open_session, session_options
from gemm.cpu import host
from gemm.tune import in_turns, median_interval

from .models import FOLDER, MODELS, Model

DOT_PRODUCTS = {"avxvnni", "avx512vnni", "dotprod"}
WITH_DOT_PRODUCT, WITHOUT, MOST_MEMORY = 1.25, 1.15, 1.2
COMPARED_TOKENS = 256

_RESIDENT = """
import sys, numpy, onnxruntime
def sizes():
    status = dict(line.split(":") for line in open("/proc/self/status"))
    return numpy.array([int(status[name].split()[0]) for name in ("VmRSS", "VmHWM")])
arrays, options = dict(numpy.load(sys.argv[1])), onnxruntime.SessionOptions()
before = sizes()[0]
for library in sys.argv[3:]:
    options.register_custom_ops_library(library)
session = onnxruntime.InferenceSession(sys.argv[2], options)
session.run(None, arrays)
print(*sizes() - before)
"""


def _sessions(model: Model, folder: Path, threads: int) -> list[onnxruntime.InferenceSession]:
    return [
        open_session(model.quantized(), session_options(threads)),
        open_session(folder / MODEL, session_options(threads, folder / LIBRARY)),
    ]


def speed(model: Model, folder: Path, args: argparse.Namespace) -> bool:
    target, met = model.target or (WITH_DOT_PRODUCT if DOT_PRODUCTS & host().features else WITHOUT), True
    for threads in args.threads:
        sessions = _sessions(model, folder, threads)
        for tokens in args.tokens or model.lengths:
            runs = [[functools.partial(session.run, None, model.inputs(tokens))] for session in sessions]
            before, after = (seconds[:, 0] for seconds in in_turns(runs, args.seconds, overrun=100))
            ratio = median_interval((before / after).tolist())
            met &= ratio.median >= target
            print(
                f"  {threads} threads, {tokens:4} tokens: {np.median(before) * 1e3:8.2f} ms to "
                f"{np.median(after) * 1e3:8.2f} ms, {ratio.median:.2f}x ({ratio.low:.2f} to {ratio.high:.2f}); "
                f"target {target}x" + ", missed" * (ratio.median < target),
                flush=True,
            )
    return met


def accuracy(model: Model, folder: Path, args: argparse.Namespace) -> bool:
    sessions = [open_session(model.original(), session_options(1)), *_sessions(model, folder, 1)]
    met = True
    for tokens in args.tokens or model.lengths:
        # Rounding makes one short text a toss of a coin, so each length gets about as many tokens in all.
        texts = [model.inputs(tokens, start) for start in range(0, max(COMPARED_TOKENS, tokens), max(tokens, 16))]
        exact, *others = (np.array([session.run(None, text)[0] for text in texts], np.float64) for session in sessions)
        before, after = (np.linalg.norm(values - exact) / np.linalg.norm(exact) for values in others)
        met &= after <= before
        print(
            f"  {tokens:4} tokens: relative error from float32 {before:.5f} to {after:.5f}"
            + ", further" * bool(after > before)
        )
    return met


def memory(model: Model, folder: Path, args: argparse.Namespace) -> bool:
    np.savez(inputs := folder / "inputs.npz", allow_pickle=False, **model.inputs(model.lengths[0]))
    before, after = (
        np.array(subprocess.check_output([sys.executable, "-c", _RESIDENT, inputs, *paths]).split(), float) / 1024
        for paths in ([model.quantized()], [folder / MODEL, folder / LIBRARY])
    )
    for name, old, new in zip(("after a run", "at its peak"), before, after, strict=True):
        print(f"  session's memory {name}: {old:.0f} MiB to {new:.0f} MiB, {new / old:.2f}x; at most {MOST_MEMORY}x")
    return bool((after <= MOST_MEMORY * before).all())


CHECKS = {"speed": speed, "accuracy": accuracy, "memory": memory}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(MODELS)}; all unless given")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--tokens", type=int, nargs="+")
    parser.add_argument("--budget", type=float, default=0, help="seconds of tuning for each model")
    parser.add_argument("--seconds", type=float, default=2, help="of timing for each figure")
    parser.add_argument("--only", choices=CHECKS)
    parser.add_argument("--reuse", action="store_true", help="take the optimized models of the last run")
    args, met = parser.parse_args(), True
    print(f"{host().name}, ONNX Runtime {onnxruntime.__version__}")
    for name in args.models or MODELS:
        model, folder = MODELS[name], FOLDER / f"{name}-optimized"
        print(name, flush=True)
        if not args.reuse:
            report = optimize(
                model.quantized(), folder, Options(inputs=model.inputs(128), budget_s=args.budget, keep_slower=True)
            )
            print(f"  {sum(len(op.nodes) for op in report.taken)} products taken, {len(report.left)} left")
        for check in [args.only] if args.only else CHECKS:
            met &= CHECKS[check](model, folder, args)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
