import pytest

from gemm.cpu import is_same_cpu, preset, presets
from gemm.cpu.detect import on_linux
from gemm.cpu.features import Features
from gemmtune.errors import ServiceError
from gemmtune.fleet.kinds import kind_of, kinds_for
from gemmtune.schemas.fleet import FleetWorker
from gemmtune.schemas.host import Host, describe_cpu
from gemmtune.settings import Settings
from tests.cpu.test_linux import Machine


def worker(cpu, name="board", **changes):
    host = Host(name=name, **dict(describe_cpu(preset(cpu)))).model_copy(update=changes)
    return FleetWorker(id=name, kind=kind_of(host), host=host, version="0", started_at="", job=None)


def test_machines_are_alike_whatever_their_names():
    assert worker("cortex-a76", "one").kind == worker("cortex-a76", "two").kind


@pytest.mark.parametrize("change", [{"cores": 3}, {"l2_bytes": 1 << 30}, {"isa": "portable"}, {"features": []}])
def test_what_changes_a_timing_changes_the_kind(change):
    assert worker("cortex-a76").kind != worker("cortex-a76", **change).kind


def test_a_job_names_a_kind_a_cpu_or_all():
    small, large = workers = [worker("cortex-a53"), worker("neoverse-n1")]
    assert kinds_for(small.kind, workers) == [small.kind]
    assert kinds_for("Neoverse N1", [*workers, worker("neoverse-n1", "twin")]) == [large.kind]
    assert kinds_for("all", workers) == [small.kind, large.kind]


def arm_worker(root, part, features, caches, vector_bits=0):
    """As it would describe itself, from what its kernel says."""
    machine = Machine(root / f"{part}-{caches[1]}")
    machine.add(2, part, caches)
    found = Features(frozenset(features.split()), vector_bits=vector_bits)
    host = Host(name="board", **dict(describe_cpu(on_linux(machine.root, "aarch64", found, machine.cpus))))
    sent = FleetWorker(id="1", kind=kind_of(host), host=host, version="0", started_at="", job=None)
    return FleetWorker.model_validate_json(sent.model_dump_json())


def test_a_preset_finds_the_machine_that_export_takes_for_it(tmp_path):
    v2 = "neon dotprod i8mm sve sve2 svei8mm"
    fleet = {
        "graviton3": arm_worker(tmp_path, 0xD40, "neon dotprod i8mm sve svei8mm", ("64K", "1024K", "32768K"), 256),
        "graviton4": arm_worker(tmp_path, 0xD4F, v2, ("64K", "2048K", "36864K"), 128),
        "grace": arm_worker(tmp_path, 0xD4F, v2, ("64K", "1024K", "116736K"), 128),
        "c6g": arm_worker(tmp_path, 0xD0C, "neon dotprod", ("64K", "1024K", "32768K")),
        "Raspberry Pi 5": arm_worker(tmp_path, 0xD0B, "neon dotprod", ("64K", "512K", "2048K")),
    }
    workers = list(fleet.values())
    assert fleet["graviton3"].host.cpu == "neoverse-v1"
    for name, own in fleet.items():
        assert kinds_for(name, workers) == [own.kind]
        assert [each for each in workers if is_same_cpu(vars(each.host), preset(name))] == [own]
    with pytest.raises(ServiceError, match="no worker has 'cobalt-100'"):
        kinds_for("cobalt-100", workers)


def test_a_host_can_be_each_arm_preset():
    """A host takes LLVM's name for its core from the preset that has its part number."""
    known = {entry.cpu.llvm_name for entry in presets() if entry.parts}
    assert {entry.cpu.llvm_name for entry in presets() if entry.cpu.arch == "aarch64"} == known


def test_a_worker_of_the_release_keeps_its_kind_and_its_name():
    older = worker("neoverse-v1", llvm_name=None, vector_bits=None, streaming_bits=None)
    assert kinds_for("v1", [older]) == [worker("neoverse-v1").kind]


def test_a_cpu_that_several_kinds_have_is_refused_with_their_names():
    workers = [worker("neoverse-n1", cores=2), worker("neoverse-n1", cores=80)]
    with pytest.raises(ServiceError, match=f"cpu: .*several.*{workers[0].kind}, {workers[1].kind}"):
        kinds_for("neoverse-n1", workers)


def test_an_empty_fleet_takes_no_job():
    with pytest.raises(ServiceError, match=r"cpu: .*no workers"):
        kinds_for("all", [])


def test_a_service_without_a_broker_says_so(service):
    assert service.ok("/v1/workers") == {"fleet": False, "items": []}
    assert "GEMMTUNE_BROKER" in service.refused("/v1/tune", {"m": 1, "n": 1, "k": 1, "cpu": "all"})


@pytest.mark.parametrize("url", ["amqp://localhost", "localhost:6379", "redis://", "redis://h:x", "redis://h/first"])
def test_only_redis_and_valkey_urls_are_taken(url):
    with pytest.raises(ValueError, match="must be redis://"):
        Settings(broker=url)
