import pytest

PROBLEM = {"m": 128, "n": 4096, "k": 1000}


def test_every_listed_arm_preset_gets_advice(service):
    listed = {item["name"]: item for item in service.get("/v1/cpus").json()["items"]}
    graviton = listed["graviton3"]
    assert (graviton["l2_bytes"], graviton["vector_bits"], graviton["macs_per_cycle"]["i8mm"]) == (1 << 20, 256, 128)
    assert "aws-graviton-getting-started" in graviton["sources"][0]
    assert "memory_bytes_per_s" in graviton["unverified"]
    for name, item in listed.items():
        if item["arch"] == "aarch64":
            advice = service.ok("/v1/acl", PROBLEM | {"cpu": name})
            assert (advice["threads"], advice["features"]) == (item["cores"], item["features"])
            assert any("without SVE" in note for note in advice["notes"]) == bool({"sve", "sme2"} & {*item["features"]})


def test_a_model_with_caches_and_an_override(service):
    body = PROBLEM | {"cpu_model": "GENERIC", "l2_bytes": "1 MiB", "override": {"inner_block_size": 512}}
    advice = service.ok("/v1/acl", body)
    assert (advice["kernel"], advice["inner_block_size"], advice["outer_block_size"]) == ("a64_gemm_s8_4x4", 1008, 216)
    assert advice["safe_override"] == {"inner_block_size": 0, "outer_block_size": 820}
    assert advice["override"]["safe"] is False
    assert service.ok("/v1/acl", body | {"override": advice["safe_override"]})["override"]["safe"] is True


def test_given_features_replace_the_cpus(service):
    advice = service.ok("/v1/acl", PROBLEM | {"cpu": "Graviton 3", "features": []})
    assert (advice["cpu_model"], list(advice["estimates"])) == ("V1", ["a64_gemm_s8_4x4"])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"cpu": "gravitron3"}, "Did you mean graviton3"),
        ({"cpu": "zen3"}, "cpu: Compute Library needs an Arm"),
        ({"cpu_model": "n1"}, "cpu_model must be one of"),
        ({"cpu": "n1", "features": ["avx2"]}, "features"),
        ({"cpu": "n1", "threads": 0}, "threads"),
        ({"cpu": "n1", "override": {"outer_block_size": -16}}, "override.outer_block_size"),
        ({"cpu": "n1", "m": 2**30, "n": 2**30, "k": 2**30}, "m × n × k"),
    ],
)
def test_bad_input_names_its_field(service, fields, words):
    assert words in service.refused("/v1/acl", PROBLEM | fields)
