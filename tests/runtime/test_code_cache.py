import dataclasses
import gc
from unittest import mock

import numpy as np
import pytest

from gemm.cpu import host
from gemm.ir import I64, Module, Target, entry_point
from gemm.runtime import Invocation, WrongResultError, cache, load


@dataclasses.dataclass(frozen=True)
class Fill:
    number: int
    target: Target = dataclasses.field(default_factory=lambda: Target.of(host(), ()))

    def build(self):
        module = Module(self.target)
        f, args, *_ = entry_point(module)
        args.pointer("out").store(f.constant(I64, self.number))
        return module


@pytest.fixture(autouse=True)
def _empty_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "_loaded", type(cache._loaded)())


def result(code):
    out = np.zeros(1, np.int64)
    Invocation(code, {"out": out}, 1)()
    return out.item()


def test_checked_code_comes_back_from_disk_with_no_compile_and_no_check():
    check = mock.Mock()
    assert result(load(Fill(7), check)) == 7
    cache._loaded.clear()
    with mock.patch.object(cache, "object_code", side_effect=AssertionError):
        assert result(load(Fill(7), check)) == 7
    check.assert_called_once()


def test_code_that_fails_its_check_is_not_kept():
    for _ in range(2):
        with pytest.raises(WrongResultError):
            load(Fill(7), mock.Mock(side_effect=WrongResultError))
    assert not cache.path_of(Fill(7)).exists()


@pytest.mark.parametrize(
    "damage", [lambda own, _: own[:-9], lambda own, _: own[:-1] + b"\7", lambda *_: b"", lambda _, other: other]
)
def test_a_damaged_or_misplaced_file_is_rebuilt(damage):
    load(Fill(7), None), load(Fill(8), None)
    path = cache.path_of(Fill(7))
    sound = path.read_bytes()
    path.write_bytes(damage(sound, cache.path_of(Fill(8)).read_bytes()))
    cache._loaded.clear()
    assert result(load(Fill(7), None)) == 7
    assert path.read_bytes() == sound


def test_a_home_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path / "file"))
    assert result(load(Fill(7), None)) == 7


def test_memory_and_disk_are_bounded_and_a_invocation_outlives_eviction(monkeypatch):
    monkeypatch.setattr(cache, "MOST_IN_MEMORY", 3)
    monkeypatch.setattr(cache, "MOST_ON_DISK", 8)
    out = np.zeros(1, np.int64)
    invocation = Invocation(load(Fill(-1), None), {"out": out}, 1)
    for number in range(30):
        load(Fill(number), None)
    gc.collect()
    invocation()
    assert (out.item(), len(cache._loaded)) == (-1, 3)
    assert len(list(cache.path_of(Fill(0)).parent.iterdir())) <= 8
