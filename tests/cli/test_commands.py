import json
import os
import pty
import signal
import socket
import subprocess
import sys

import pytest

from gemmtune.cli import main


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path))

    def call(*words, status=0):
        try:
            got = main([str(word) for word in words])
        except SystemExit as exit:
            got = exit.code
        output = capsys.readouterr()
        assert got == status, output.err
        return output.err if status else output.out

    return call


def test_plan_shows_what_its_json_holds(cli):
    words = ("plan", "128x768x768", "--cpu", "neoverse-n1", "--l2", "256KiB")
    reply, lines = json.loads(cli(*words, "--json")), cli(*words).splitlines()
    assert reply["cpu"]["l2_bytes"] == 256 << 10
    assert list(reply["plans"]) in map(str.split, lines)
    for field in ("kernel", "k_block", "n_block"):
        assert [field, *(str(plan[field]) for plan in reply["plans"].values())] in map(str.split, lines)
    assert "Predicted: nothing was run." in lines


def test_plan_json_is_the_services_answer(cli, service):
    reply = service.ok("/v1/plan", {"m": 3, "n": 70, "k": 50, "batch": 2, "cpu": "graviton2"})
    assert json.loads(cli("plan", "3x70x50", "--batch", 2, "--cpu", "graviton2", "--json")) == reply


def test_run(cli):
    text = cli("run", "8x64x64", "--l2", "1MiB", "--cpu", "graviton2")
    assert all(part in text for part in ("equal to the reference", "warm", "from the cost model", "not a timing of"))
    reply = json.loads(cli("run", "8x128x64", "--n-block", 64, "--quant", '{"a_zero_point": 200}', "--json"))
    assert (reply["plan"]["n_block"], reply["plan"]["source"], reply["verified"]) == (64, "caller", True)
    assert (reply["workload"]["a_dtype"], reply["workload"]["c_dtype"]) == ("uint8", "int32")


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["run", "8x8"], "MxNxK"),
        (["run", "0x8x8"], "m:"),
        (["run", "8x8x8", "--l2", "big"], "l2_bytes:"),
        (["run", "8x8x8", "--quant", "{"], "--quant"),
        (["run", "8x8x8", "--plan", "@missing.json"], "missing.json"),
        (["run", "1000000x1000000x1"], "GEMMTUNE_MAX_MEMORY_BYTES"),
        (["plan", "8x8x8", "--cpu", "gravitron3"], "graviton3"),
        (["tune", "8x8x8", "--budget", "nan"], "budget_s:"),
        (["records", "apply", "nothing"], "nothing"),
        (["serve", "--port", "70000"], "port:"),
        ([], "COMMAND"),
    ],
)
def test_bad_input_gets_a_message_and_status_2(cli, words, named):
    assert named in cli(*words, status=2)


def test_serve_refuses_an_instruction_set_that_it_cannot_run(cli, monkeypatch):
    monkeypatch.setenv("GEMMTUNE_ISA", "none")
    assert "GEMMTUNE_ISA" in cli("serve", "--port", 0, status=2)


def test_a_port_in_use(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in cli("serve", "--port", taken.getsockname()[1], status=1)


def test_tune_then_carry_the_record_over(cli, tmp_path):
    text = cli("tune", "8x96x64", "--budget", 0.5)
    [record] = json.loads(cli("records", "list", "--json"))
    assert all(part in text for part in (record["verdict"], record["id"], "acl_hybrid", "not timings of"))
    (tmp_path / "export.json").write_text(cli("records", "export"))
    cli("records", "delete", record["id"])
    assert "from the cost model" in cli("run", "8x96x64")
    assert record["id"] in cli("records", "import", tmp_path / "export.json")
    assert "from tuning" in cli("run", "8x96x64")


def test_ctrl_c_keeps_the_best_so_far(cli):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "gemmtune", "tune", "64x256x256", "--budget", "600", "--sweep", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as tune:
        os.close(terminal)
        shown = b""
        while b"best so far" not in shown:
            shown += os.read(screen, 4096)
        tune.send_signal(signal.SIGINT)
        result = json.load(tune.stdout)
    os.close(screen)
    assert (tune.returncode, result["cancelled"]) == (130, True)
    assert result["record_id"] in cli("records", "list")
