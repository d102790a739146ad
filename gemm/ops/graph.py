"""The graph that users call, and its bound form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm.cpu import host
from gemm.lower import (
    Arrays,
    Calls,
    Executable,
    Log,
    Places,
    Program,
    Ranges,
    Types,
    log_of,
    lower,
)
from gemm.plan.values import MOST_THREADS
from gemm.reference import same_values
from gemm.runtime import buffers
from gemm.spec import BadTypeError, BadValueError, checks
from gemm.spec.errors import in_node
from gemm.tune.final import CONFIDENCE
from gemm.tune.statistics import Speedup
from gemm.tune.timing import Timing, in_turns

from .graph_nodes import checked_name, parse_nodes


@dataclass(frozen=True)
class Comparison:
    fused: Timing
    unfused: Timing
    speedup: Speedup  # of fused over unfused, from pairs of neighbouring samples
    equal: bool  # every output, to the bit; any NaN matches any NaN


class BoundGraph(Ranges):
    """Each call reads the bound inputs as they are then, and fills `outputs`. One thread may call it at a time."""

    def __init__(self, executable: Executable, arrays: Arrays) -> None:
        self._executable, self._arrays = executable, dict(arrays)
        self._binding = executable.bind((*arrays.values(),))
        self._forms = {name: _swappable_form(array) for name, array in arrays.items()}

    @property
    def outputs(self) -> dict[str, np.ndarray]:
        return dict(self._binding.outputs)

    @property
    def log(self) -> Log:
        return log_of(self._binding.program)

    def __call__(self, arrays: Arrays | None = None) -> None:
        """For this run, `arrays` stand in for bound inputs or outputs of the same type, shape and strides."""
        if arrays is None:
            self._binding.run()
            return
        _require_mapping("arrays", arrays)
        for name, array in arrays.items():
            if (form := self._forms.get(name)) is None:
                raise BadValueError(repr(name), "is not one of the graph's inputs or outputs")
            if not isinstance(array, np.ndarray):
                raise BadTypeError(repr(name), f"must be a NumPy array, not {type(array).__name__}")
            if _swappable_form(array) != form:
                told = "{} {} with shape {} and strides {}".format(*form)
                raise BadValueError(repr(name), f"must be like the bound array, {told}; bind again for another")
        self._executable.run((*(self._arrays | dict(arrays)).values(),), self._binding.made)

    def profile(self, budget_s: float = 0.25) -> Log:
        """Runs the graph over and over, and returns the log with each line's median time within whole passes."""
        (seconds,) = in_turns([self._binding.runs], checks.real("budget_s", budget_s))
        return log_of(self._binding.program, np.median(seconds, axis=0).tolist())


class Graph:
    """`nodes`, in any order, are dicts with a `name` for the result, an `op`, and operands that name tensors.

        {"name": "h", "op": gemm.MatMul(b, stage), "a": "x"}
        {"name": "y", "op": "addf", "lhs": "h", "rhs": "residual"}

    A name that no node has is an input. `outputs` names the results to keep: unless given, those that no node reads.
    `threads` is the most that any kernel uses.
    """

    def __init__(
        self, nodes: Sequence[Mapping[str, Any]], outputs: Sequence[str] | None = None, threads: int | None = None
    ) -> None:
        self._nodes = parse_nodes(
            nodes, None if threads is None else checks.integer("threads", threads, 1, MOST_THREADS)
        )
        self._names = {node.name for node in self._nodes}
        self.outputs = self._checked_outputs([node["name"] for node in nodes], outputs)
        self._calls = Calls(self._lower)

    def __call__(
        self, inputs: Arrays, out: Arrays | None = None, *, fuse: bool = True, max_scratch_bytes: int | None = None
    ) -> dict[str, np.ndarray]:
        """The outputs by name. `out` holds arrays for any of them."""
        arrays = self._arrays(inputs, out)
        executable = self._calls.find(arrays, _options(fuse, max_scratch_bytes))
        results = executable.run((*arrays.values(),))
        return {name: results[executable.places.of[name]] for name in self.outputs}

    def bind(
        self, inputs: Arrays, out: Arrays | None = None, *, fuse: bool = True, max_scratch_bytes: int | None = None
    ) -> BoundGraph:
        """Check, fuse, plan and compile once, for many runs. No array is copied."""
        arrays, options = self._arrays(inputs, out), _options(fuse, max_scratch_bytes)
        types = self._calls.lower(arrays, options).types  # refuses before anything is allocated
        arrays |= {
            name: buffers.empty(types[name].shape, types[name].dtype) for name in self.outputs if name not in arrays
        }
        return BoundGraph(self._calls.compile(arrays, options), arrays)

    def dry_run(
        self, inputs: Arrays, out: Arrays | None = None, *, fuse: bool = True, max_scratch_bytes: int | None = None
    ) -> Log:
        """The log that `bind` would have. Nothing is compiled, computed or written."""
        arrays = self._arrays(inputs, out)
        program = self._calls.lower(arrays, _options(fuse, max_scratch_bytes))
        Places(program).check([*arrays.values()])
        return log_of(program)

    def compare(self, inputs: Arrays, budget_s: float = 0.5, *, max_scratch_bytes: int | None = None) -> Comparison:
        """Times the fused graph against a kernel for each node, in turns."""
        budget_s = checks.real("budget_s", budget_s)
        fused, unfused = (self.bind(inputs, fuse=fuse, max_scratch_bytes=max_scratch_bytes) for fuse in (True, False))
        first, second = (seconds[:, 0].tolist() for seconds in in_turns([[fused], [unfused]], budget_s))
        equal = all(same_values(array, unfused.outputs[name]).all() for name, array in fused.outputs.items())
        speedup = Speedup.of(dict(enumerate(first)), dict(enumerate(second)), CONFIDENCE)
        return Comparison(Timing.of(first), Timing.of(second), speedup, equal)

    def _arrays(self, inputs: Arrays, out: Arrays | None) -> dict[str, np.ndarray]:
        _require_mapping("inputs", inputs)
        _require_mapping("out", out := {} if out is None else out)
        for name, array in inputs.items():
            if not isinstance(array, np.ndarray) or not array.dtype.isnative:
                raise BadTypeError.at("inputs", f"{name!r} must be a NumPy array in this machine's byte order")
            if name in self._names:
                with in_node(name):
                    raise BadValueError.saying("name", "an input has this name too")
        for name in out:
            if name not in self.outputs:
                raise BadValueError.at("out", f"{name!r} is not one of the graph's outputs")
        return {**inputs, **out}

    def _lower(self, types: Types, options: tuple[bool, int | None]) -> Program:
        fuse, most_bytes = options
        program = lower(
            self._nodes, types, host(), self.outputs, fuse=fuse, fields={name: repr(name) for name in types}
        )
        if most_bytes is not None:
            _require_room(program, most_bytes)
        return program

    def _checked_outputs(self, names: list[str], outputs: Sequence[str] | None) -> tuple[str, ...]:
        if outputs is None:
            read = {name for node in self._nodes for name in node.operands.values()}
            return tuple(name for name in names if name not in read)
        if not isinstance(outputs, list | tuple):
            raise BadTypeError("outputs", f"must be a list of names, not {type(outputs).__name__}")
        if not outputs:
            raise BadValueError("outputs", "must name a node")
        for name in {checked_name("outputs", name) for name in outputs}.difference(names):
            raise BadValueError.at("outputs", f"no node is named {name!r}")
        return tuple(dict.fromkeys(outputs))


def program_of(graph: Graph, inputs: Arrays) -> Program:
    """For the service and the tests. It is no member, since every member of `Graph` is a promise to users."""
    return graph._calls.lower(graph._arrays(inputs, None), (True, None))  # noqa: SLF001


def _require_room(program: Program, most_bytes: int) -> None:
    log = log_of(program)
    if log.scratch_bytes <= most_bytes:
        return
    shares = {
        launch.group.branches[0].nodes[0].scope: line.scratch_bytes
        + sum(program.types[name].nbytes for name in launch.group.results if name in program.buffer_of)
        for launch, line in zip(program.launches, log.lines, strict=True)
    }
    with in_node(largest := max(shares, key=shares.__getitem__)):
        raise BadValueError.saying(
            "max_scratch_bytes",
            f"needs {shares[largest]} bytes of scratch, and the graph at least {log.scratch_bytes}, "
            f"which is more than max_scratch_bytes ({most_bytes})",
        )


def _options(fuse: object, max_scratch_bytes: object) -> tuple[bool, int | None]:
    if not isinstance(fuse, bool | np.bool_):
        raise BadTypeError("fuse", f"must be True or False, not {fuse!r}")
    if max_scratch_bytes is None:
        return bool(fuse), None
    if isinstance(max_scratch_bytes, bool) or not isinstance(max_scratch_bytes, int | np.integer):
        raise BadTypeError("max_scratch_bytes", f"must be an integer, not {type(max_scratch_bytes).__name__}")
    if max_scratch_bytes < 0:
        raise BadValueError("max_scratch_bytes", f"must be 0 or more, not {max_scratch_bytes}")
    return bool(fuse), int(max_scratch_bytes)


def _require_mapping(field: str, given: object) -> None:
    if not isinstance(given, Mapping):
        raise BadTypeError(field, f"must be a dict from names to arrays, not {type(given).__name__}")


def _swappable_form(array: np.ndarray) -> tuple[object, ...]:
    return "aligned" if array.flags.aligned else "unaligned", array.dtype, array.shape, array.strides
