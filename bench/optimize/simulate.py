"""The simulated cycles of one whole run in AArch64 ONNX Runtime, before and after `gemmtune optimize`.

    python -m bench.optimize.simulate [MODEL] [--core neoverse-n1]... [--tokens 32]

One library is built here for all the cores, and picks its code when it is loaded. bench/arm says how cycles are
simulated and what that needs: all data is taken to be in L1, so these are no timings.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from gemm.adapters.onnx import LIBRARY, MODEL, Options, optimize
from gemm.cpu import preset

from ..arm.cycles import Trace, cycles
from ..arm.machine import CORES, Machine
from .models import MODELS

_PARTS = 4  # of a trace, each sampled by itself, since a model runs many more loops than a product


def _cycles(folder: Path, number: int, core: str) -> float:
    trace = Trace.read(folder, number)
    return sum(float(cycles(trace._replace(order=part), core).sum()) for part in np.array_split(trace.order, _PARTS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", choices=MODELS, default="minilm-int8")
    parser.add_argument("--core", choices=CORES, action="append", help="default: neoverse-n1 and neoverse-v2")
    parser.add_argument("--tokens", type=int, default=32)
    args = parser.parse_args()
    cores, model = args.core or ["neoverse-n1", "neoverse-v2"], MODELS[args.model]
    with tempfile.TemporaryDirectory() as name:
        out, arrays = Path(name), model.inputs(args.tokens)
        np.savez(out / "inputs.npz", allow_pickle=False, **arrays)
        optimize(model.quantized(), out, Options([preset(core) for core in cores], inputs=arrays, threads=1))
        words = [str(word) for word in (out / "inputs.npz", model.quantized(), "-", out / MODEL, out / LIBRARY)]
        for core in cores:
            (folder := out / core).mkdir()
            with Machine(core).start(folder, "bench.optimize.guest", *words) as guest:
                if guest.wait():
                    raise RuntimeError("the emulated Python ended early")
            before, after = (_cycles(folder, number, core) for number in (1, 2))
            x, y = (np.load(folder / f"{number}.npy").ravel() for number in (1, 2))
            print(
                f"{args.model}, {args.tokens} tokens, {core}, simulated: {before / 1e6:.2f} to {after / 1e6:.2f} "
                f"million cycles, {before / after:.2f}x; cosine {x @ y / np.linalg.norm(x) / np.linalg.norm(y):.4f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
