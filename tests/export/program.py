"""A C program that calls a bundle on NumPy arrays. All of its memory comes in on stdin, and goes out on stdout."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from gemm.export import make_bundle

ALIGNMENT = 128
FILLER = 0xA5
_MESSAGE_BYTES = 128

_SOURCE = """\
#include <string.h>
#include <unistd.h>
#include "t.h"

static _Alignas(T_ALIGNMENT) unsigned char memory[{size}];

static void note(size_t at, const char *error) {{
    for (size_t i = 0; error && error[i] && i < {message_bytes}; i++) memory[at + i] = (unsigned char)error[i];
}}
{functions}
int main(void) {{
    long count = 1;
    if (t_missing_feature()) return 2;
    for (size_t at = 0; at < sizeof memory && count > 0; at += count) count = read(0, memory + at, sizeof memory - at);
{calls}
    for (size_t at = 0; at < sizeof memory && count > 0; at += count) count = write(1, memory + at, sizeof memory - at);
    return count <= 0;
}}
"""


@dataclass(frozen=True)
class Buffer:
    at: int
    dtype: np.dtype
    shape: tuple[int, ...]

    def __str__(self):
        return f"(void *)(memory + {self.at})"


class Program:
    """Add calls, `run` it, and then `read` their buffers. No call may write between the buffers."""

    def __init__(self, target, products=(), loops=(), scalar_floats=None):
        """On Hexagon, floats are scalar unless told otherwise: qemu has no others."""
        scalar_floats = target.cpu.arch == "hexagon" if scalar_floats is None else scalar_floats
        self.target = target
        self.bundle = make_bundle("t", target.cpu, products, loops, "linux", scalar_floats=scalar_floats)
        self.kernels = {kernel["name"]: kernel for kernel in self.bundle.manifest["kernels"]}
        self._memory, self._gaps, self._bodies = bytearray(), [], []
        self.scratch = self.buffer(np.full(self.bundle.manifest["scratch_bytes"], FILLER, np.uint8), aligned=True)

    def buffer(self, array, aligned=False):
        """Unless `aligned`, it is aligned only to its elements."""
        array, start = np.ascontiguousarray(array), len(self._memory)
        self._memory += bytes([FILLER]) * (ALIGNMENT + -start % ALIGNMENT + (0 if aligned else array.itemsize))
        self._gaps.append((start, len(self._memory)))
        self._memory += array.tobytes()
        return Buffer(self._gaps[-1][1], array.dtype, array.shape)

    def output(self, shape, dtype):
        return self.buffer(
            np.full(np.prod(shape) * np.dtype(dtype).itemsize, FILLER, np.uint8).view(dtype).reshape(shape)
        )

    def pack(self, kernel, **weights):
        """The packed buffer, and the one that gets the error."""
        packed = self.buffer(np.full(self.kernels[kernel]["packed_bytes"], FILLER, np.uint8), aligned=True)
        return packed, self.add(f"t_{kernel}_pack({packed}, &(t_{kernel}_weights){self._struct(weights)})")

    def call(self, kernel, pieces=1, **members):
        """In `pieces` ranges of the window, the last first; or with 0, item by item, going on with the same scratch.

        Gives the buffer that gets the error.
        """
        name, scratch = f"t_{kernel}", f", {self.scratch}" * bool(self.kernels[kernel].get("scratch_bytes", True))
        start = f"const {name}_call call = {self._struct(members)};"
        if pieces == 1:
            return self.add(f"{name}_run(&call{scratch})", start)
        if pieces == 0:
            start += f" {name}_run_range(&call{scratch}, 0, 0); for (size_t i = 0; i < {name}_window(&call); i++)"
            return self.add(f"{name}_continue_range(&call{scratch}, i, i + 1)", start)
        start += f" const size_t window = {name}_window(&call); for (size_t i = {pieces}; i--;)"
        return self.add(f"{name}_run_range(&call{scratch}, window * i / {pieces}, window * (i + 1) / {pieces})", start)

    def add(self, expression, start=""):
        error = self.buffer(np.zeros(_MESSAGE_BYTES, np.uint8))
        self._bodies.append(f"{start} note({error.at}, {expression});")
        return error

    def _struct(self, members):
        return "{" + ", ".join(f".{name} = {self._literal(value)}" for name, value in members.items()) + "}"

    def _literal(self, value):
        if isinstance(value, Buffer):
            return str(value)
        if np.ndim(value):
            return str(self.buffer(value))
        return float(value).hex() if isinstance(value, float | np.floating) else str(int(value))

    def run(self, folder):
        self.buffer(np.zeros(1, np.uint8))  # so that the last buffer has a gap after it
        source = _SOURCE.format(
            size=len(self._memory),
            message_bytes=_MESSAGE_BYTES,
            functions="".join(f"static void step{i}(void) {{ {body} }}\n" for i, body in enumerate(self._bodies)),
            calls="".join(f"    step{i}();\n" for i in range(len(self._bodies))),
        )
        dataclasses.replace(self.bundle, files=self.bundle.files | {"example.c": source.encode()}).write(folder)
        self.target.build(folder)
        ran = self.target.run(folder, data=bytes(self._memory))
        assert ran.returncode == 0, f"the program ended with status {ran.returncode}: {ran.stderr.decode()}"
        self._result = ran.stdout
        for start, end in self._gaps:
            assert self._result[start:end] == self._memory[start:end], f"a call wrote outside its buffers, at {start}"

    def read(self, buffer):
        return np.frombuffer(self._result, buffer.dtype, int(np.prod(buffer.shape)), buffer.at).reshape(buffer.shape)

    def error(self, *buffers):
        """The first message, or "" if all of these calls succeeded."""
        return next(filter(None, (self.read(buffer).tobytes().rstrip(b"\0").decode() for buffer in buffers)), "")
