"""For .ci/emulated: the checks of grouped weights as an AArch64 process, with the host's LLVM.

    python -m tests.grouped.emulated HOST_PYTHON [CONFORMANCE_TOOL]

Each format has kernels of its own, and an emulated LLVM takes twenty times as long over them.
"""

import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from gemm.ir import Module
from gemm.runtime import cache, compiler


def compile_for_guest():
    while sys.stdin.buffer.peek():
        target, text = pickle.load(sys.stdin.buffer)
        module = Module(target)
        module.declarations["all"] = text
        pickle.dump(compiler.object_code(module), sys.stdout.buffer)
        sys.stdout.flush()


def main(host_python, conformance=None):
    command = [host_python, "-c", "from tests.grouped.emulated import compile_for_guest; compile_for_guest()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": ""}, **pipes) as host:

        def object_code(module):
            pickle.dump((module.target, str(module)), host.stdin)
            host.stdin.flush()
            return pickle.load(host.stdout)

        with mock.patch.object(cache, "object_code", object_code):
            if status := pytest.main(["-q", "-p", "no:cacheprovider", "tests/grouped/test_this_cpu.py"]):
                sys.exit(status)
            if conformance:
                sys.argv = [conformance, "grouped"]
                sys.path.append(str(Path(conformance).parent))
                runpy.run_path(conformance, run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])
