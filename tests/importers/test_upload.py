import asyncio
import io
import json
import tempfile
import zipfile

import pytest

from gemmtune.errors import ServiceError
from gemmtune.importers.isolated import read_isolated
from tests.importers import files
from tests.importers.files import sizes


def read_in_child(content, timeout_s):
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.flush()
        return asyncio.run(read_isolated(file, {}, timeout_s, max_bytes=128 << 20))


def test_the_content_tells_the_format_not_the_name(service):
    reply = service.post("/v1/shapes?filename=../../config.json&batch=2&tokens=5", content=files.dynamic_onnx()).json()
    assert (reply["format"], sizes(reply)) == ("ONNX", [(2, 5, 6, 8, 1)])


def test_missing_dimensions_are_named_in_the_problem_document(service):
    config = json.dumps(files.LLAMA)
    reply = service.post("/v1/shapes", content=config)
    assert (reply.status_code, reply.json()["missing"]) == (422, ["tokens"])
    assert service.post("/v1/shapes?tokens=8,9&tokens=4", content=config).json()["dimensions"] == {"tokens": [8, 9, 4]}
    assert "tokens must be a whole number" in service.post("/v1/shapes?tokens=-1", content=config).json()["detail"]


def test_the_service_takes_no_model_name_and_no_form(service):
    assert (
        "no known format" in service.post("/v1/shapes?filename=a/b", content="openai-community/gpt2").json()["detail"]
    )
    assert service.post("/v1/shapes", files={"file": files.TABLE}).status_code == 415


def test_a_slow_file_is_cut_off():
    with pytest.raises(ServiceError, match="took over"):
        read_in_child(files.ONEDNN_LOG.encode() * 20_000, 0.05)


def test_a_file_that_unfolds_is_stopped_by_the_memory_limit():
    bomb = io.BytesIO()
    files.package("openpyxl")
    with (
        zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("[Content_Types].xml", "w") as member,
    ):
        for _ in range(200):
            member.write(bytes(1 << 20))
    with pytest.raises(ServiceError, match="unfolds"):
        read_in_child(bomb.getvalue(), 60)
