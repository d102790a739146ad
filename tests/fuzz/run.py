"""Fuzz each parser with atheris for a bounded time: python -m tests.fuzz.run [--seconds 5] [TARGET ...]

A crash, an input that takes over 10 s, or a process over 2 GiB fails the run, and the input is kept in build/fuzz/.
"""

import argparse
import contextlib
import io
import multiprocessing
import os
import re
import sys
import tempfile
from pathlib import Path

import atheris

FINDINGS = Path("build/fuzz")


def instrumented():
    return atheris.instrument_imports(include=["gemmtune", "gemm"])


def fuzz(name, target, options, folder):
    """Never returns: libFuzzer ends the process."""
    log = os.open(folder / "log", os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    (corpus := folder / "corpus").mkdir()
    with instrumented():
        for index, data in enumerate(target.seed_bytes()):
            target.run(data)  # so that modules which are imported on first use are instrumented too
            (corpus / str(index)).write_bytes(data)
    FINDINGS.mkdir(parents=True, exist_ok=True)
    atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={FINDINGS}/{name}-", *options], target.run)
    atheris.Fuzz()


def survives(name, target, options):
    """In a fork, since instrumenting the imports again would take longer than the fuzzing."""
    with tempfile.TemporaryDirectory() as folder:
        process = multiprocessing.get_context("fork").Process(target=fuzz, args=(name, target, options, Path(folder)))
        process.start()
        process.join()
        output = Path(folder, "log").read_text(errors="replace")
    if process.exitcode == 0 and (runs := re.search(r"Done (\d+) runs", output)):
        edges = re.findall(r"cov: (\d+)", output)[-1]
        print(f"{name}: {runs[1]} inputs, {edges} edges, no finding", flush=True)
        return True
    lines = [line[:200] for line in output.splitlines() if not line.startswith(("#", "INFO"))]
    print(f"{name}: FAILED with status {process.exitcode}", *lines[-30:], sep="\n", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument("--seconds", type=int, default=5, help="for each target")
    parser.add_argument("--seed", type=int, default=1, help="0 picks one at random")
    args = parser.parse_args()
    with instrumented(), contextlib.redirect_stderr(io.StringIO()):  # it would name each module
        from tests.fuzz.targets import TARGETS

    if unknown := set(args.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(unknown)}; there are {', '.join(TARGETS)}")
    options = [f"-max_total_time={max(1, args.seconds)}", f"-seed={args.seed}"]
    options += ["-timeout=10", "-rss_limit_mb=2048", "-max_len=16384"]
    failed = [name for name in args.targets or TARGETS if not survives(name, TARGETS[name], options)]
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
