"""The answer of /v1/plan/model and `gemmtune plan MODEL`: a model's products on several CPUs."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass

from pydantic import ValidationError

from gemm.cpu import Cpu, host, preset
from gemm.plan import Rates, predict
from gemm.spec import InputError, Workload
from gemm.tune import calibration

from .. import limits
from ..errors import ServiceError, blaming, from_exception, refusal
from ..importers.shapes import Shape, stood_in_for
from ..schemas.host import describe_cpu
from ..schemas.model_plan import (
    HOST,
    MeasuredPart,
    ModelPlanReply,
    ModelPlanRequest,
    PlannedShape,
    PredictedCpu,
    PredictedPass,
    PredictedPhase,
    PredictedProduct,
)
from ..schemas.shape_workload import is_cold, workload_of
from ..schemas.shapes import NotCovered
from ..settings import Settings
from ..store.database import Database
from .measured import Measurements

MOST_PREDICTIONS = 10_000
ONLY_PRODUCTS = (
    "Predicted: nothing was run. A total is the sum of the products and their fused steps, without attention, norms "
    "and the runtime's own time."
)
WARM = "Warm weights are taken to stay in the nearest cache that holds one product's, which flatters a whole pass."
UNPROBED = "This machine has not been probed, so its rates are nominal ones; a tuning probes it."


@dataclass(frozen=True)
class _Product:
    index: int  # in the request
    count: int
    workload: Workload


@dataclass(frozen=True)
class _Candidate:
    name: str
    cpu: Cpu
    rates: Rates | None
    thread_counts: list[int]


def plan_model(request: ModelPlanRequest, settings: Settings, database: Database | None) -> ModelPlanReply:
    candidates = [_candidate(name, request.threads) for name in dict.fromkeys(request.cpus)]
    _check(request, candidates, settings)
    products, refused = _products(request.shapes)
    phases: dict[str, list[_Product]] = defaultdict(list)
    for product in products:
        phases[request.shapes[product.index].phase].append(product)
    measurements = Measurements(database, {product.workload.problem for product in products})
    cpus = [
        PredictedCpu(
            name=candidate.name,
            phases=[_phase(name, members, candidate, measurements) for name, members in phases.items()],
            **dict(describe_cpu(candidate.cpu)),
        )
        for candidate in candidates
    ]
    types = {each.index: f"{each.workload.a_dtype}×{each.workload.encoding.name}" for each in products}
    return ModelPlanReply(
        cpus=cpus,
        shapes=[
            PlannedShape.model_validate(dict(shape) | {"types": types.get(index, "")})
            for index, shape in enumerate(request.shapes)
        ],
        not_covered=request.not_covered + refused,
        assumed=_assumed([request.shapes[product.index] for product in products], cpus),
        notes=_notes(request, candidates),
    )


def _candidate(name: str, threads: list[int] | None) -> _Candidate:
    with blaming("cpus"):
        cpu, rates = (host(), calibration.stored_rates()) if name.strip().lower() == HOST else (preset(name), None)
    wanted = threads or [1 << power for power in range(cpu.cores.bit_length() + 1)]
    return _Candidate(name, cpu, rates, sorted({min(count, cpu.cores) for count in wanted}))


def _check(request: ModelPlanRequest, candidates: list[_Candidate], settings: Settings) -> None:
    limits.check(settings, "max_shapes", "shapes", len(request.shapes))
    limits.check(settings, "max_threads", "threads", max(request.threads or [1]))
    for index, shape in enumerate(request.shapes):
        for name in ("m", "n", "k", "batch"):
            limits.check(settings, "max_dimension", f"shapes.{index}.{name}", getattr(shape, name))
    predictions = len(request.shapes) * sum(len(candidate.thread_counts) for candidate in candidates)
    if predictions > MOST_PREDICTIONS:
        raise refusal(
            "shapes",
            f"on these CPUs and thread counts they take {predictions:,} predictions, past the limit of "
            f"{MOST_PREDICTIONS:,}; ask for fewer CPUs or thread counts",
        )


def _products(shapes: list[Shape]) -> tuple[list[_Product], list[NotCovered]]:
    products, refused = [], []
    for index, shape in enumerate(shapes):
        try:
            products.append(_Product(index, shape.count, workload_of(shape)))
        except (ServiceError, ValidationError, InputError) as error:
            refused.append(
                NotCovered(
                    where=shape.names[0] if shape.names else f"shapes.{index}",
                    what=f"{shape.m}x{shape.n}x{shape.k}",
                    reason=str(from_exception(error)),
                    count=shape.count,
                    macs=shape.macs,
                    share=shape.share,
                )
            )
    return products, refused


def _phase(name: str, products: list[_Product], candidate: _Candidate, measurements: Measurements) -> PredictedPhase:
    weight_bytes = sum(product.count * product.workload.weight_bytes for product in products)
    cold = is_cold(weight_bytes, candidate.cpu)

    def predicted(product: _Product, threads: int) -> PredictedProduct:
        workload = dataclasses.replace(product.workload, threads=threads, cold=cold)
        prediction = predict(workload, candidate.cpu, candidate.rates)
        return PredictedProduct(
            shape=product.index,
            predicted_s=prediction.seconds,
            bound="compute" if prediction.bound == "compute" else "memory",
            kernel=prediction.plan.kernel,
            threads=prediction.plan.threads,
            measured=measurements.fastest(workload, candidate.cpu),
        )

    return PredictedPhase(
        phase=name,
        calls=sum(product.count for product in products),
        weight_bytes=weight_bytes,
        weights="cold" if cold else "warm",
        by_threads=[
            _summed(threads, [(product.count, predicted(product, threads)) for product in products])
            for threads in candidate.thread_counts
        ],
    )


def _summed(threads: int, calls: list[tuple[int, PredictedProduct]]) -> PredictedPass:
    total_s = sum(count * each.predicted_s for count, each in calls)
    memory_share = sum(count * each.predicted_s for count, each in calls if each.bound == "memory") / total_s
    measured = None
    if timed := [(count * each.measured.seconds, count * each.predicted_s) for count, each in calls if each.measured]:
        seconds, predicted_s = map(sum, zip(*timed, strict=True))
        measured = MeasuredPart(seconds=seconds, predicted_s=predicted_s, share=predicted_s / total_s)
    return PredictedPass(
        threads=threads,
        predicted_s=total_s,
        bound="memory" if memory_share > 0.5 else "compute",
        memory_share=memory_share,
        measured=measured,
        products=[each for _, each in calls],
    )


def _assumed(shapes: list[Shape], cpus: list[PredictedCpu]) -> list[str]:
    sentences = list(dict.fromkeys(sentence for shape in shapes for sentence in shape.assumed))
    for dtype, others in stood_in_for(shapes).items():
        why = " have no kernels, and" * (dtype == "int8")
        sentences.append(f"Weights in {others}{why} are predicted as {dtype}.")
    return sentences + [WARM] * any(phase.weights == "warm" for cpu in cpus for phase in cpu.phases)


def _notes(request: ModelPlanRequest, candidates: list[_Candidate]) -> list[str]:
    notes = [ONLY_PRODUCTS]
    for candidate in candidates:
        if max(request.threads or [1]) > (cores := candidate.cpu.cores):
            notes.append(f"{candidate.name} has {cores} cores, so no more threads than that are predicted for it.")
        if candidate.cpu is host() and candidate.rates is None:
            notes.append(UNPROBED)
    return notes
