import pytest

PROBLEM = {"m": 128, "n": 768, "k": 768}
CACHES = {"l1_bytes": "32 KiB", "l2_bytes": 262144}


def test_host(service):
    host = service.ok("/v1/host?measure=true")
    assert host["isa"] == host["isas"][0]
    assert min(host["cores"], host["l1_bytes"], host["l2_bytes"], *host["measured"].values()) > 0
    assert service.ok("/v1/host") == host


def test_arm_gemms_rules_for_a_given_tile(service):
    tile = {"out_height": 4, "out_width": 16, "k_unroll": 4}
    plans = service.ok("/v1/plan", {"m": 128, "n": 768, "k": 3001, "batch": 2, "tile": tile} | CACHES)["plans"]
    # Worked out from the rules: room for 3 and for 13 tiles of 16 columns, evened out over 768.
    assert [(plans[rule]["k_block"], plans[rule]["n_block"]) for rule in ("arm_gemm", "arm_gemm_l1")] == [
        (3001, 48),
        (1004, 192),
    ]
    assert plans["arm_gemm"]["window"] == [32, 2, 16, 1]
    assert plans["arm_gemm"]["packed_bytes"] == 4 * 768 + 768 * 3004


def test_where_arm_gemm_wraps_the_plan_warns_and_is_usable(service):
    plan = service.ok("/v1/plan", PROBLEM | CACHES | {"k": 16384})["plans"]["arm_gemm"]
    assert "wraps" in plan["warnings"][0]
    assert plan["n_block"] == plan["tile"]["out_width"]


def test_a_preset_gets_its_own_kernel_and_a_predicted_roofline(service):
    reply = service.ok("/v1/plan", PROBLEM | {"cpu": "neoverse-n1"})
    plan = reply["plans"]["model"]
    assert plan["kernel"].startswith("neon_dot")
    assert reply["predicted"] and reply["roofline"]["predicted"]
    assert plan["predicted_s"] > 0
    assert (reply["cpu"]["l1_bytes"], reply["cpu"]["cache_source"]) == (65536, "preset")
    assert 0 < plan["working_set"]["l1_bytes"] <= 65536


def test_what_is_left_out_comes_from_the_host(service):
    cpu, host = service.ok("/v1/plan", PROBLEM | {"l1_bytes": 0, "l2_bytes": "3MiB"})["cpu"], service.ok("/v1/host")
    assert (cpu["cpu"], cpu["l1_bytes"], cpu["l2_bytes"]) == (host["cpu"], host["l1_bytes"], 3 << 20)


@pytest.mark.parametrize("size", [1, 1 << 24])
@pytest.mark.parametrize("cache", [1, 1 << 40])
def test_the_ends_of_the_ranges_are_planned(service, size, cache):
    body = dict.fromkeys(("m", "n", "k", "batch", "multi"), size) | {"l1_bytes": cache, "l2_bytes": cache}
    assert all(plan["n_block"] >= 1 for plan in service.ok("/v1/plan", body)["plans"].values())


def test_an_unknown_cpu_suggests_the_near_ones(service):
    assert "graviton3" in service.refused("/v1/plan", PROBLEM | {"cpu": "gravitron3"})


def test_with_rope_every_rules_n_block_holds_whole_heads(service):
    body = PROBLEM | CACHES | {"epilogue": [{"op": "rope", "head_dim": 96}], "quant": {"b_scale": [0.5] * 768}}
    assert [plan["n_block"] % 96 for plan in service.ok("/v1/plan", body)["plans"].values()] == [0, 0, 0]


def test_heads_that_do_not_divide_n_are_refused_as_a_run_refuses_them(service):
    body = {"m": 4, "n": 100, "k": 64, "epilogue": [{"op": "rope", "head_dim": 64}]}
    for route in ("/v1/plan", "/v1/run", "/v1/tune"):
        assert "head_dim (64) must divide" in service.refused(route, body)


def test_cold_weights_come_from_memory_and_a_plan_with_its_traffic_can_be_sent_back(service):
    body = {"m": 1, "n": 576, "k": 576, "cpu": "raspberry-pi-5"}
    warm, cold = (service.ok("/v1/plan", body | more) for more in ({}, {"cold": True}))
    assert (warm["weights"], warm["plans"]["model"]["traffic"]["memory_bytes"]) == ("warm", 0)
    assert cold["weights"] == "cold" and cold["plans"]["model"]["traffic"]["memory_bytes"] >= 576 * 576
    assert cold["plans"]["model"]["predicted_s"] >= cold["roofline"]["least_s"] >= 576 * 576 / 12e9
    plan = service.ok("/v1/plan", PROBLEM)["plans"]["model"]
    assert service.ok("/v1/run", PROBLEM | {"plan": plan})["plan"]["n_block"] == plan["n_block"]


def test_a_float_a_costs_more_and_makes_a_float_c(service):
    body = PROBLEM | {"cpu": "graviton2", "threads": 1}
    whole, floats = (service.ok("/v1/plan", body | {"a_dtype": dtype}) for dtype in ("int8", "float32"))
    assert floats["roofline"]["traffic_bytes"] == 768 * 768 + 128 * 2 * 768 * 4
    assert floats["plans"]["model"]["predicted_s"] > whole["plans"]["model"]["predicted_s"]
