import numpy as np
import pytest

import gemm

X = np.ones((3, 8), np.float32)
OP = gemm.MatMul(np.ones((8, 8), np.int8), gemm.Dequantize(b_scale=1))
NEGATED = {"name": "first", "op": "negf", "lhs": "x"}


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"op": "negf", "lhs": "bad"}, "is in a cycle, bad -> bad"),
        ({"op": "addf", "lhs": "first", "rhs": "y"}, "rhs is the unknown tensor 'y'"),
        ({"op": OP, "a": "y"}, "a is the unknown tensor 'y'"),
        ({"op": "rope", "lhs": "y", "head_dim": 8}, "lhs is the unknown tensor 'y'"),
        ({"op": "rope", "lhs": "first", "head_dim": 8, "n_dims": 5}, "n_dims must be even"),
        ({"op": "rope", "lhs": "first", "head_dim": 6}, r"head_dim \(6\) must divide"),
        ({"op": "rope", "lhs": "first"}, r"must be \[..., tokens, heads, head_dim\]"),
        ({"op": "rope", "lhs": "first", "head_dim": 8, "positions": [1, 2]}, "one for each token"),
        ({"op": "addf", "lhs": "first", "rhs": [1, 2]}, r"first \[3, 8\] and bad\[rhs\] \[2\] do not broadcast"),
        ({"op": gemm.MatMul(np.ones((7, 2), np.int8), OP.stage), "a": "first"}, r"a must be \[M, 7\]"),
        ({"op": gemm.MatMul(OP.weights, gemm.Accumulate()), "a": "first"}, "a can be float32 only with"),
        ({"op": gemm.MatMul(OP.weights, OP.stage, epilogue=[{"op": "relu"}]), "a": "x"}, "write its steps as nodes"),
        ({"op": OP}, "a is required"),
        ({"op": OP, "a": X}, "a must be a name"),
        ({"op": OP, "a": "x", "lhs": "x"}, "lhs is not a field of a product"),
        ({"op": "matmul", "a": "x"}, "the gemm.MatMul itself"),
        ({"op": "addi", "lhs": "first", "rhs": 1}, "lhs must be int32 or uint32"),
        ({"op": "softmax", "lhs": "first"}, "op must be one of"),
        ({"op": "quantize", "lhs": "x", "scale": 0}, "must be positive"),
        ({"op": "quantize", "lhs": "x", "scale": "first"}, "scale must be an input of the graph"),
    ],
)
def test_an_error_names_its_node(node, message):
    with pytest.raises((ValueError, TypeError), match=f"^node 'bad': .*{message}"):
        gemm.Graph([{"name": "bad", **node}, NEGATED]).dry_run({"x": X})


def test_a_cycle_is_spelt_out():
    nodes = [{"name": a, "op": "negf", "lhs": b} for a, b in ("ab", "bc", "ca", "da")]
    with pytest.raises(ValueError, match="node 'a': is in a cycle, a -> c -> b -> a"):
        gemm.Graph(nodes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gemm.Graph([]), "nodes must hold a node"),
        (lambda: gemm.Graph(NEGATED), "nodes must be a list"),
        (lambda: gemm.Graph([NEGATED, NEGATED]), "node 'first': another node has this name"),
        (lambda: gemm.Graph([NEGATED | {"name": "a|b\n"}]), r"nodes\[0\].name must be"),
        (lambda: gemm.Graph([NEGATED], "first"), "outputs must be a list"),
        (lambda: gemm.Graph([NEGATED], ["x"]), "outputs: no node is named 'x'"),
        (lambda: gemm.Graph([NEGATED], threads=0), "threads must be from 1"),
        (lambda: gemm.Graph([NEGATED])({"x": [1.0]}), "'x' must be a NumPy array"),
        (lambda: gemm.Graph([NEGATED])({"x": X, "y": X}), "no node reads 'y'"),
        (lambda: gemm.Graph([NEGATED])({"x": X, "first": X}), "node 'first': an input has this name"),
        (lambda: gemm.Graph([NEGATED])({"x": X}, {"y": X}), "'y' is not one of the graph's outputs"),
        (lambda: gemm.Graph([NEGATED])({"x": X}, {"first": X[:2]}), "node 'first': out must have shape"),
        (lambda: gemm.Graph([NEGATED])({"x": X}, {"first": X[::-1]}), "node 'first': out overlaps 'x'"),
        (lambda: gemm.Graph([NEGATED])({"x": X}, max_scratch_bytes=-1), "max_scratch_bytes must be"),
        (lambda: gemm.Graph([NEGATED]).compare({"x": X}, float("nan")), "budget_s must be"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_an_output_cannot_replace_an_input_that_another_node_reads():
    graph = gemm.Graph([NEGATED, {"name": "second", "op": "absf", "lhs": "x"}])
    with pytest.raises(ValueError, match="node 'first': out overlaps 'x'"):
        graph({"x": X}, {"first": X})


def test_a_zero_point_of_the_call_must_be_safe_at_any_value():
    op = gemm.MatMul(np.full((70000, 1), 127, np.int8), gemm.Accumulate())
    graph = gemm.Graph([{"name": "c", "op": op, "a": "a", "a_zero_point": "z"}])
    with pytest.raises(ValueError, match="node 'c': b and bias could overflow"):
        graph.dry_run({"a": np.zeros((1, 70000), np.int8), "z": np.zeros(1, np.int32)})


def test_a_stand_in_must_be_like_the_bound_array():
    run = gemm.Graph([{"name": "c", "op": OP, "a": "x"}]).bind({"x": X})
    frozen = X.copy()
    frozen.flags.writeable = False
    unaligned = np.zeros(X.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(X.shape)
    for arrays, message in [
        ({"y": X}, "not one of the graph's inputs or outputs"),
        *(({"c": other}, "must be like the bound array") for other in (X[:2], X.copy("F"), X.view("i4"), unaligned)),
        ({"c": frozen}, "read-only"),
        ({"c": X}, "node 'c': out overlaps 'x'"),
        ({"x": run.outputs["c"]}, "node 'c': out overlaps 'x'"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(arrays)
