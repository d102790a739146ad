import re

import pytest

from gemmtune.api.access import AccessGuard
from gemmtune.settings import Settings
from tests.live import serve


@pytest.mark.parametrize("host", ["localhost", "localhost:8000", "127.0.0.1:9", "[::1]:8000", "LOCALHOST"])
def test_loopback_names_are_served(service, host):
    service.ok("/v1/runs", headers={"Host": host})


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "127.0.0.1.other.example", "[", ""])
@pytest.mark.parametrize("path", ["/v1/runs", "/metrics", "/openapi.json"])
def test_another_host_name_is_refused(service, host, path):
    assert service.refused(path, status=403, headers={"Host": host}).startswith("Host:")


@pytest.mark.parametrize("origin", ["http://other.example", "null", "http://127.0.0.1:1", "http://["])
def test_another_origin_is_refused(service, origin):
    assert service.refused("/v1/jobs/x/cancel", {}, 403, headers={"Origin": origin}).startswith("Origin:")


def test_own_pages_are_served_and_other_sites_image_tags_are_not(service):
    service.ok("/v1/runs", headers={"Origin": service.url, "Sec-Fetch-Site": "same-origin"})
    service.refused("/v1/runs", status=403, headers={"Sec-Fetch-Site": "cross-site"})


def test_token_and_proxy_name():
    with serve("--allowed-hosts", "tune.example, b.example", token="s3cret") as service:
        for wrong in ("", "Bearer", "Bearer s3cre", "Basic s3cret", "Bearer s3cr\xe9t"):
            headers = {"Authorization": wrong.encode("latin-1")}
            assert service.refused("/v1/runs", status=401, headers=headers).startswith("Authorization:")
        assert service.get("/v1/nothing").headers["WWW-Authenticate"] == "Bearer"
        assert [service.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
        service.headers["Authorization"] = "bearer s3cret"
        service.ok("/v1/runs", headers={"Host": "tune.example", "Origin": "https://tune.example"})
        service.ok("/v1/runs", headers={"Origin": "https://b.example"})
        assert "s3cret" not in service.output()


def test_a_bind_that_is_not_known_as_loopback_gets_a_token():
    # 127.1 reaches loopback only, but is not among the spellings that the service trusts.
    with serve("--host", "127.1") as service:
        service.refused("/v1/runs", status=401)
        token = re.search(r"GEMMTUNE_TOKEN=(\S{32})", service.output())[1]
        service.ok("/v1/runs", headers={"Authorization": f"Bearer {token}", "Host": "any.example"})


def test_the_app_cannot_be_built_open_to_the_network():
    with pytest.raises(ValueError, match="token"):
        AccessGuard(None, Settings(host="0.0.0.0"))
