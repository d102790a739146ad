"""Fuzz each parser with atheris for a bounded time: python -m tests.fuzz.run [--seconds 5] [TARGET ...]

A crash, an input that takes over 10 s, or a process over 2 GiB fails the run, and the input is kept in build/fuzz/.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

FINDINGS = Path("build/fuzz")


def fuzz(name, seconds, seed, corpus):
    """Never returns: libFuzzer ends the process."""
    import atheris

    with atheris.instrument_imports(include=["gemmtune", "gemm"]):
        from tests.fuzz.targets import TARGETS, seed_bytes

        for index, data in enumerate(seed_bytes(name)):
            TARGETS[name].run(data)  # so that modules which are imported on first use are instrumented too
            Path(corpus, str(index)).write_bytes(data)
    FINDINGS.mkdir(parents=True, exist_ok=True)
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=2048", "-max_len=16384", f"-seed={seed}"]
    atheris.Setup([sys.argv[0], corpus, f"-artifact_prefix={FINDINGS}/{name}-", *limits], TARGETS[name].run)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument("--seconds", type=int, default=5, help="for each target")
    parser.add_argument("--seed", type=int, default=1, help="0 picks one at random")
    parser.add_argument("--corpus", help=argparse.SUPPRESS)  # set for the process that fuzzes one target
    args = parser.parse_args()
    if args.corpus:
        fuzz(args.targets[0], max(1, args.seconds), args.seed, args.corpus)

    from tests.fuzz.targets import TARGETS

    if unknown := set(args.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(unknown)}; there are {', '.join(TARGETS)}")
    failed = False
    for name in args.targets or TARGETS:
        with tempfile.TemporaryDirectory() as corpus:
            options = [f"--seconds={args.seconds}", f"--seed={args.seed}", f"--corpus={corpus}"]
            command = [sys.executable, "-m", "tests.fuzz.run", name, *options]
            ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        output = ended.stdout.decode(errors="replace")
        if ended.returncode == 0 and (runs := re.search(r"Done (\d+) runs", output)):
            print(f"{name}: {runs[1]} inputs, no finding", flush=True)
        else:
            failed = True
            lines = [line[:200] for line in output.splitlines() if not line.startswith(("#", "INFO"))]
            print(f"{name}: FAILED with status {ended.returncode}", *lines[-30:], sep="\n", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
