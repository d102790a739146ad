"""Reads an upload in a process of its own, with limits on memory and time.

ONNX is parsed by native code, and both it and a workbook can unfold to any size. Whatever a file does to this
process, the service only sees it end.
"""

import asyncio
import json
import math
import os
import resource
import sys
from typing import Any, BinaryIO

from gemm.spec import InputError

from ..errors import refusal
from ..memory_cap import memory_cap
from . import Dimensions, MissingDimensionsError, read_file

BASE_MEMORY_BYTES = 1 << 30
MEMORY_PER_FILE_BYTE = 4


async def read_isolated(
    file: BinaryIO, dimensions: Dimensions, timeout_s: float, max_bytes: int = sys.maxsize
) -> dict[str, Any]:
    """`file` is a real file, written and flushed. Reading may add `max_bytes` to the process. Raises ServiceError."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__, json.dumps(dimensions), str(timeout_s), str(max_bytes)),
        stdin=file,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each of its threads would reserve memory
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(), timeout_s)
    except TimeoutError:
        raise refusal("file", f"reading it took over {timeout_s:g} s (GEMMTUNE_READ_TIMEOUT_S)", 413) from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise refusal(
            "file", "it is damaged, or needs too much memory: the process that read it ended without a result"
        )
    reply = json.loads(output)
    if "refusal" in reply:
        raise refusal(**reply["refusal"])
    return reply


def _lower_limit(kind: int, value: int) -> None:
    _, hard = resource.getrlimit(kind)
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))


def main() -> None:
    dimensions, timeout_s = json.loads(sys.argv[1]), float(sys.argv[2])
    os.nice(10)  # a measurement may be running
    _lower_limit(resource.RLIMIT_CORE, 0)
    _lower_limit(resource.RLIMIT_CPU, math.ceil(timeout_s) + 1)  # in case the service is gone by then
    try:
        with memory_cap(int(sys.argv[3]), BASE_MEMORY_BYTES + MEMORY_PER_FILE_BYTE * os.fstat(0).st_size):
            reply = read_file(sys.stdin.buffer, dimensions)
    except MissingDimensionsError as error:
        example = "&".join(f"{name}=…" for name in error.names[:3])
        reply = {"refusal": {"field": "query", "message": f"{error}. Add ?{example}", "missing": error.names}}
    except InputError as error:
        reply = {"refusal": {"field": "file", "message": str(error)}}
    except MemoryError:
        reply = {
            "refusal": {
                "field": "file",
                "message": "it unfolds to far more memory than its size, or than GEMMTUNE_MAX_MEMORY_BYTES",
                "status": 413,
            }
        }
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
