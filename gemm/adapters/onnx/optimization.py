"""From a model's file to a folder with the rewritten model and its library."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnxruntime

from gemm.cpu import Cpu, host, is_same_cpu
from gemm.export import Bundle, usual_system
from gemm.spec.errors import BadValueError
from gemm.tune import this_machine

from .calls import Call
from .compare import Pair, call_speedup
from .files import Source, data_path
from .graph import Form, Graph, label
from .inputs import Arrays, Inputs, given_inputs, made_up_inputs
from .kernels import Op, bundle_of, is_cold, ops_of
from .library import link, zig_target
from .match import Left, find_calls
from .plans import plans_for, tune_ops
from .report import Comparison, Difference, Report, Taken
from .rewrite import DOMAIN, rewritten
from .sample import Sampler
from .sessions import RunError
from .stored import Store

MODEL, LIBRARY = "model.onnx", "libgemmtune_ops.so"
USUAL_LENGTHS = (128, 1)  # for a length that nobody gave; a decoder with a past may take only one token

Progress = Callable[[float, str], object]  # from the share done and what is being done; it may raise to cancel


@dataclass(frozen=True)
class Options:
    cpus: Sequence[Cpu] = ()  # this machine, unless given
    dims: Mapping[str, int] = field(default_factory=dict)
    inputs: Arrays | None = None
    budget_s: float = 0.0  # for tuning, on this machine
    threads: int | None = None  # to plan for and to time with; all of a CPU's cores unless given
    keep_slower: bool = False  # takes a call even if it is not faster here
    round_activations: bool = False  # takes MatMulNBits at any accuracy_level


def optimize(model: Path, folder: Path, options: Options, progress: Progress = lambda share, activity: None) -> Report:
    """Nothing in `folder` changes unless all of it succeeds."""
    zig_target(options.cpus or [host()])
    source = Source(model)
    if any(opset.domain == DOMAIN for opset in source.model.opset_import):
        raise BadValueError("model", "is already optimized: give the original")
    _require_nothing_lost(source, folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".optimizing-") as name:
        work = Path(name)
        report = _Optimization(source, work, options, progress).run()
        data_path(folder / MODEL).unlink(missing_ok=True)
        for file in report.files:
            (work / file).replace(folder / file)
    return report


def _require_nothing_lost(source: Source, folder: Path) -> None:
    own = {path.resolve() for path in (source.path, *source.data_files)}
    for path in (folder / MODEL, data_path(folder / MODEL)):
        if path.resolve() in own or (path.exists() and not (folder / LIBRARY).exists()):
            raise BadValueError("output", f"already holds a {path.name} that would be lost: use another folder")


class _Optimization:
    def __init__(self, source: Source, work: Path, options: Options, progress: Progress) -> None:
        self._source, self._work, self._options, self._progress = source, work, options, progress
        self._cpus = list(dict.fromkeys(options.cpus)) or [host()]
        self._threads = min(options.threads or host().cores, host().cores)
        self._notes: list[str] = []
        self._speedups: dict[Call, float] = {}

    def run(self) -> Report:
        self._progress(0.0, "running the model once")
        inputs, seen = self._sample()
        graph = Graph(self._source.model.graph, self._source, seen)
        calls, left = find_calls(graph, any_accuracy_level=self._options.round_activations)
        ops = ops_of(calls)
        self._tune(ops)
        bundles = self._bundles(self._cpus, ops, 0.45, 0.6)
        store = Store(ops)
        self._progress(0.6, "linking")
        link(store, bundles, range(len(ops)), zig_target(self._cpus), library := self._work / "all.so")

        runs_here = any(_runs_here(bundle) for bundle in bundles.values())
        if inputs and runs_here and len(self._cpus) == 1:
            self._time_calls(store, library)
        if slower := {
            call for call, speedup in self._speedups.items() if speedup <= 1 and not self._options.keep_slower
        }:
            left += (
                Left.of(product.nodes[0], f"it is not faster here ({self._speedups[call]:.2f}×)")
                for call in calls
                if call in slower
                for product in call.products
            )
            kept = {
                index: own for index, op in enumerate(ops) if (own := tuple(c for c in op.calls if c not in slower))
            }
            store = Store([Op(ops[index].name, own) for index, own in kept.items()])
            link(store, bundles, list(kept), zig_target(self._cpus), self._work / LIBRARY)
        else:
            library.replace(self._work / LIBRARY)
        self._source.save(rewritten(graph, store.nodes), self._work / MODEL)

        differences, time = self._compare(store, inputs, runs_here) if inputs and store.ops else ([], None)
        if not store.ops:
            self._notes.append("No node was taken, so the model is no faster than it was.")
        return Report(
            files=[name for name in (LIBRARY, data_path(Path(MODEL)).name, MODEL) if (self._work / name).exists()],
            cpus=[cpu.name for cpu in self._cpus],
            runtime=onnxruntime.__version__,
            inputs={name: list(array.shape) for name, array in inputs.arrays.items()} if inputs else {},
            taken=[self._taken(op) for op in store.ops],
            left=left,
            differences=differences,
            time=time,
            notes=self._notes,
        )

    def _sample(self) -> tuple[Inputs | None, dict[str, Form]]:
        graph, options = self._source.model.graph, self._options
        if options.inputs is not None and options.dims:
            raise BadValueError("dim", "cannot be given with inputs, which have their own lengths")
        if options.inputs is None:
            attempts = [made_up_inputs(graph, options.dims, length) for length in USUAL_LENGTHS]
        else:
            attempts = [given_inputs(graph, options.inputs)]
        try:
            sampler = Sampler(self._source, self._work)
        except RunError as error:
            raise BadValueError("model", f"does not load in ONNX Runtime: {error}") from None
        failures = []
        for inputs in attempts:
            try:
                sampler.run(inputs.arrays)
            except RunError as error:
                failures.append(error)
                continue
            if inputs.made_up:
                assumed = ", ".join(f"{name}={length}" for name, length in inputs.assumed.items())
                self._notes.append("The inputs were made up" + f", assuming {assumed}" * bool(assumed) + ".")
            return inputs, sampler.forms(inputs.arrays)
        if options.inputs is not None:
            raise BadValueError("inputs", f"do not run in the original model: {failures[0]}")
        self._notes.append(f"Nothing was compared or timed: give inputs, since made-up ones do not run. {failures[0]}")
        return None, {}

    def _tune(self, ops: Sequence[Op]) -> None:
        if not (ops and (budget_s := self._options.budget_s)):
            return
        if not any(is_same_cpu(this_machine(), cpu) for cpu in self._cpus):
            self._notes.append("Nothing was tuned, since plans can be timed only on the CPU that they are for.")
            return
        cold = is_cold(ops, host())
        tune_ops(ops, self._threads, cold, budget_s, lambda share: self._progress(0.05 + 0.4 * share, "tuning"))

    def _bundles(self, cpus: Sequence[Cpu], ops: Sequence[Op], start: float, end: float) -> dict[Cpu, Bundle]:
        bundles = {}
        for index, cpu in enumerate(cpus if ops else ()):

            def progress(share: float, index: int = index, name: str = cpu.name) -> None:
                self._progress(start + (end - start) * (index + share) / len(cpus), f"compiling for {name}")

            bundles[cpu] = bundle_of(f"cpu{index}", cpu, ops, self._options.threads or cpu.cores, plans_for, progress)
        return bundles

    def _time_calls(self, store: Store, library: Path) -> None:
        """One call stands for all of its op that have as many rows."""
        for index, op in enumerate(store.ops):
            self._progress(0.65 + 0.15 * index / len(store.ops), "timing each kind of call")
            for rows in {call.rows for call in op.calls if call.rows}:
                alike = [call for call in op.calls if call.rows == rows]
                if speedup := call_speedup(alike[0], store.nodes[alike[0]], library, self._threads, self._work):
                    self._speedups |= dict.fromkeys(alike, speedup)

    def _compare(self, store: Store, inputs: Inputs, runs_here: bool) -> tuple[list[Difference], Comparison | None]:
        library = self._work / LIBRARY
        if not runs_here:
            bundles = self._bundles([host()], store.ops, 0.65, 0.9)
            link(store, bundles, range(len(store.ops)), zig_target([host()]), library := self._work / "here.so")
            self._notes.append(
                "The library cannot run on this machine, so nothing was timed, and no node was left for its speed. "
                "The outputs were compared with the same calls built for this machine."
            )
        elif len(self._cpus) > 1:
            self._notes.append("No node was left for its speed, since the model is also for other CPUs than this one.")
        self._progress(0.9, "comparing with the original")
        pair = Pair(self._source.path, self._work / MODEL, library, self._threads, inputs.arrays)
        time = pair.timed(lambda: self._progress(0.95, "timing the whole model")) if runs_here else None
        return pair.differences(), time

    def _taken(self, op: Op) -> Taken:
        call, products = op.calls[0], [product for each in op.calls for product in each.products]
        weights = call.products[0].weights
        return Taken(
            op=op.name,
            a_dtype=call.a.dtype,
            k=weights.k,
            n=[product.weights.n for product in call.products],
            steps=[product.fused for product in call.products],
            weights=str(weights),
            calls=len(op.calls),
            nodes=[label(product.nodes[0]) for product in products],
            replaced=sum(len(product.nodes) for product in products),
            speedup=min((self._speedups[each] for each in op.calls if each in self._speedups), default=None),
        )


def _runs_here(bundle: Bundle) -> bool:
    target, here = bundle.manifest["target"], host()
    lengths_fit = all(target[field] in (0, getattr(here, field)) for field in ("vector_bits", "streaming_bits"))
    same_system = target["system"] == usual_system(here)
    return target["arch"] == here.arch and same_system and here.features.issuperset(target["features"]) and lengths_fit
