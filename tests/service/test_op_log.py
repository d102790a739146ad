import pytest


def test_a_tuning_has_the_op_log_and_the_roof_of_its_winner(service):
    peak_gops = service.ok("/v1/host?measure=true")["measured"]["peak_gops"]
    steps = [{"op": "rope", "head_dim": 16}, {"op": "addf", "rhs": "residual"}]
    request = {"m": 5, "n": 32, "k": 24, "batch": 2, "threads": 1, "budget_s": 0.3, "epilogue": steps}
    result = service.wait(service.ok("/v1/tune", request)["id"])["result"]
    [line], best, roof = result["log"], result["best"], result["roof"]
    assert (line["name"], line["median_s"]) == ("MUL_MAT+ROPE+ADD", best["median_s"])
    assert line["plan"].items() <= best["plan"].items()
    assert [(each["name"], each["shape"], each["dtype"]) for each in line["inputs"] + line["outputs"]] == [
        ("b", [1, 24, 32], "int8"),
        ("a", [1, 2, 5, 24], "int8"),
        ("residual", [1, 2, 5, 32], "float32"),
        ("c", [1, 2, 5, 32], "int8"),
    ]
    assert (roof["peak_gops"], roof["traffic_bytes"]) == (pytest.approx(peak_gops), 24 * 32 + 10 * (24 + 32))
    assert result["gops"] / roof["limit_gops"] == pytest.approx(result["roofline"]["share"])
