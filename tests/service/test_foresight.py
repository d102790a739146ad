"""What the service can tell of a request before it does any work."""

import pytest

from gemm.cpu import host
from gemm.plan import choose
from gemm.spec import BadValueError
from gemmtune.errors import ServiceError
from gemmtune.schemas.run import RunRequest
from gemmtune.tasks.foresight import Foreseen
from gemmtune.tasks.workload import Requested

SMALL = {"m": 2, "n": 32, "k": 256, "threads": 1}
STEPS = [{"op": "rope", "head_dim": 16}, {"op": "mulf", "rhs": "up"}]


def request_of(**fields):
    request = RunRequest.model_validate(SMALL | fields)
    return request, request.problem()


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"a_dtype": "uint8", "b_dtype": "uint8", "epilogue": STEPS, "cold": True},
        {"a_dtype": "float16", "batch": 2, "multi": 2},
        {"quant": {"b_zero_point": list(range(32))}},
        {"encoding": "q4_k", "epilogue": STEPS},
    ],
)
def test_the_workload_is_that_of_the_run(fields):
    assert Foreseen(*request_of(**fields)).workload == Requested(*request_of(**fields)).workload


@pytest.mark.parametrize("fields", [{}, {"a_dtype": "float32"}, {"quant": {"a_zero_point": 200, "b_zero_point": -9}}])
def test_the_longest_k_runs_and_one_much_longer_would_not(fields):
    with pytest.raises(ServiceError, match="k: must be at most") as refused:
        Foreseen(*request_of(k=1_000_000, **fields)).check()
    most = int(refused.value.detail.split()[5].replace(",", ""))

    def lower(k):
        asked = Requested(*request_of(k=k, **fields))
        asked.product.example_program(asked.workload, choose(asked.workload, host()))

    Foreseen(*request_of(k=most, **fields)).check()
    lower(most)
    with pytest.raises(BadValueError, match="overflow"):
        lower(most + 512)


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"k": 1_000_000}, "k"),
        ({"encoding": "Q4_K", "k": 96}, "k"),
        ({"encoding": "Q4_K", "a_dtype": "int8"}, "a_dtype"),
        ({"encoding": "Q9"}, "encoding"),
        ({"a_dtype": "int8", "quant": {"a_zero_point": 200}}, "quant.a_zero_point"),
        ({"epilogue": [{"op": "addf", "rhs": [1.5, 2.5, 3.5]}]}, "epilogue"),
    ],
)
def test_a_tuning_is_refused_at_once_for_what_a_run_is(service, fields, field):
    details = {service.refused(path, SMALL | fields) for path in ("/v1/run", "/v1/tune")}
    assert len(details) == 1 and details.pop().startswith(f"{field}: ")


def test_grouped_weights_run_and_are_told_apart(service):
    reply = service.ok("/v1/run", SMALL | {"encoding": "q4_k", "budget_s": 0.01})
    assert reply["verified"] and service.ok(f"/v1/runs/{reply['id']}")["types"] == "float32×Q4_K"
