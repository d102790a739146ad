"""One definition puts a step everywhere."""

import io
import zipfile

import numpy as np
import pytest

import gemm
from gemm.steps import OPS, Step, step_agrees
from tests.live import array

X = np.float32([[-1, 0.25, 2]])


@pytest.mark.parametrize("op", ["tanh", "sigmoid"])
def test_a_step_keeps_its_error_over_every_magnitude(op):
    sizes = np.geomspace(1e-44, 1e38, 100_000, dtype=np.float32)
    x = np.concatenate([sizes, -sizes, np.linspace(-20, 20, 100_000, dtype=np.float32)])
    assert step_agrees(Step(op, ("x",), "y"), gemm.elementwise(op, x), [x])


def test_a_step_is_in_graphs_the_schema_the_routes_and_bundles(service):
    nodes = [{"name": "h", "op": "tanh", "lhs": "x"}, {"name": "y", "op": "sigmoid", "lhs": "h"}]
    np.testing.assert_allclose(gemm.Graph(nodes)({"x": X})["y"], 1 / (1 + np.exp(-np.tanh(X))), rtol=1e-5)
    reply = service.ok("/v1/elementwise", {"op": "tanh", "lhs": X.tolist()})
    np.testing.assert_allclose(array(reply["out"]), np.tanh(X), rtol=1e-5)
    listed = {kind["op"]: kind for kind in service.ok("/v1/steps")["items"]}
    assert listed.keys() == OPS.keys()
    assert [field["name"] for field in listed["quantize"]["fields"] if field["required"]] == ["lhs", "scale"]
    schema = service.ok("/openapi.json")["components"]["schemas"]["RunRequest"]["properties"]["epilogue"]
    assert schema["anyOf"][0]["items"]["properties"]["op"]["enum"] == list(OPS)
    bundle = service.post("/v1/export", json={"loops": [{"steps": [{"op": "sigmoid"}]}], "cpu": "graviton3"})
    assert b"kernels_sigmoid_run(" in zipfile.ZipFile(io.BytesIO(bundle.content)).read("kernels/kernels.h")
