import pytest

from gemm.cpu import preset
from gemmtune.errors import ServiceError
from gemmtune.fleet.kinds import kind_of, kinds_for
from gemmtune.schemas.fleet import FleetWorker
from gemmtune.schemas.host import Host, describe_cpu
from gemmtune.settings import Settings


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
