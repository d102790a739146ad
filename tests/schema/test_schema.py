"""Schemathesis, against a service of its own. SCHEMA_EXAMPLES and SCHEMA_SEED make a longer or another run."""

import importlib.util
import os
import subprocess
import sys

from tests.live import serve
from tests.support import require

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
# Low enough that whatever is accepted ends at once, and high enough for the examples.
LIMITS = {"max_macs": 1 << 28, "max_memory_bytes": "1 GiB", "max_budget_s": 0.5, "max_queue": 8, "max_threads": 4}


def parameters_that_name_stored_things(service):
    """Without them, every request for an id would get a 404."""
    problem = {"m": 4, "n": 32, "k": 32}
    job = service.wait(service.ok("/v1/tune", problem | {"budget_s": 0.3})["id"])
    ids = {
        "jobs": job["id"],
        "records": job["result"]["record_id"],
        "runs": service.ok("/v1/run", problem)["id"],
        "weights": service.ok("/v1/pack", {"b": [[1, 2], [3, 4]]})["id"],
    }
    return "\n".join(
        f'[[operations]]\ninclude-path-regex = "^/v1/{table}/"\nexclude-method = "DELETE"\n'
        f'parameters = {{ "path.id" = "{id}" }}'
        for table, id in ids.items()
    )


def test_no_answer_is_a_server_error_or_outside_the_schema(tmp_path):
    require(importlib.util.find_spec("schemathesis"), "Schemathesis")
    examples = os.environ.get("SCHEMA_EXAMPLES")
    options = {
        "checks": ",".join(CHECKS),
        "phases": "examples,coverage,fuzzing" if examples else "examples,fuzzing",
        "max-examples": examples or 12,
        "seed": os.environ.get("SCHEMA_SEED", 1),
        "suppress-health-check": "all",
        "generation-database": "none",
        "request-timeout": 60,
        "max-redirects": 0,
    }
    with serve(**LIMITS) as service:
        (tmp_path / "schemathesis.toml").write_text(parameters_that_name_stored_things(service))
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json", "--no-shrink"]
        command += [f"--{name}={value}" for name, value in options.items()]
        environment = os.environ | {"no_proxy": "127.0.0.1", "NO_COLOR": "1"}
        ended = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        print(
            ended.stdout, ended.stderr, *(line for line in service.output().splitlines() if '"level": "error"' in line)
        )
        assert ended.returncode == 0
        assert not service.events("worker lost")
