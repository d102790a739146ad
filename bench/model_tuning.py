"""Tunes a whole model from its name, as a new user would: no compiled code, calibration or winner is at hand.

    python -m bench.model_tuning [--model NAME] [--tokens 128] [--budget 60] [--threads N]

Exits with 1 if the command takes two minutes or more, or leaves a shape unsearched.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

from gemmtune.tasks.model.passes import LOST_IN_THE_PASS

LIMIT_S = 120


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", default="128")
    parser.add_argument("--budget", default="60")
    parser.add_argument("--threads")
    args = parser.parse_args()

    command = [sys.executable, "-m", "gemmtune", "tune", args.model, "--dim", f"tokens={args.tokens}", "--json"]
    command += ["--budget", args.budget, *(["--threads", args.threads] if args.threads else [])]
    with tempfile.TemporaryDirectory() as home:
        start = time.perf_counter()
        output = subprocess.run(command, env=os.environ | {"GEMMTUNE_HOME": home}, stdout=subprocess.PIPE, check=True)
        elapsed_s = time.perf_counter() - start
    result = json.loads(output.stdout)

    machine = f"{result['host']['cpu']}, {result['threads']} threads"
    print(*result["summary"], *result["notes"], "", sep="\n")
    print("| Phase | Layer | MxNxK | Calls | Search, s | Before, µs | After, µs | Share of the pass |")
    print("|---" * 8 + "|")
    for each in result["shapes"]:
        shape, search_s = each["shape"], each["tuning"]["elapsed_s"] if each["tuning"] else 0
        cells = [shape["phase"], shape["names"][0], "x".join(str(shape[size]) for size in "mnk"), shape["count"]]
        cells += [f"{search_s:.1f}", *(f"{(each[key] or 0) * 1e6:.0f}" for key in ("before_s", "after_s"))]
        print(f"| {' | '.join(map(str, cells))} | {each['share'] or 0:.1%} |")
    print(f"\n{elapsed_s:.0f} s from start to end (limit: {LIMIT_S}) on {machine}.")
    searched = (s["status"] in ("tuned", "shared") or s["reason"] == LOST_IN_THE_PASS for s in result["shapes"])
    return int(elapsed_s >= LIMIT_S or not all(searched))


if __name__ == "__main__":
    sys.exit(main())
