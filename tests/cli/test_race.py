import json
import socket
import sys

import pytest

from gemmtune.cli import main
from gemmtune.race import peers
from gemmtune.race.contest import Contest

QUICK = ["race", "--tune", "0", "--rounds", "2", "--threads", "1"]


def test_a_race_is_checked_and_reported_and_absent_peers_are_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    path = tmp_path / "race.json"
    assert main([*QUICK, "5x40x70", "--peer", "mlas-u8u8", "--peer", "onednn", "-o", str(path)]) == 0
    table, report = capsys.readouterr().out, json.loads(path.read_text())
    assert all(
        text in table for text in ("5x40x70", "predicted", "(mlas-u8u8)", "onednn: not installed: pip install torch")
    )
    (row,) = report["rows"]
    assert (row["shape"], list(row["absent"]), row["untuned_s"]) == ([5, 40, 70], ["onednn"], row["median_s"])
    assert row["error_steps"] <= 1 and row["predicted_s"] > 0
    assert [(peer["name"], peer["error_steps"] <= 1) for peer in row["peers"]] == [("mlas-u8u8", True)]
    assert report["machine"]["measured"]["peak_gops"] > 0 and "onnxruntime" in report["machine"]["versions"]
    assert socket.gethostname() not in report["machine"].values()


def test_a_wrong_peer_is_not_exact_and_a_broken_one_does_not_end_the_race(capsys, monkeypatch):
    def broken(contest, threads):
        raise OSError("no such instruction\nat all")

    def wrong(contest, threads):
        return peers.Peer(lambda: None, lambda: contest.exact() + 7, 0)

    monkeypatch.setitem(peers.PEERS, "xnnpack", peers.Library(broken, ("numpy",)))
    monkeypatch.setitem(peers.PEERS, "onednn", peers.Library(wrong, ("numpy",)))
    assert main([*QUICK, "5x40x70", "--peer", "xnnpack", "--peer", "onednn"]) == 0
    table = capsys.readouterr().out
    assert all(text in table for text in ("none ran", "(onednn, off by 7)", "xnnpack: failed: OSError: no such"))


def test_a_wrong_result_of_ours_fails_the_race(capsys, monkeypatch):
    exact = Contest.exact
    monkeypatch.setattr(Contest, "exact", lambda contest: exact(contest) + 5)
    assert main([*QUICK, "5x40x70", "--peer", "mlas-u8u8", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["rows"][0]["error_steps"] >= 5


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        (["0x4x4"], "shapes"),
        (["--threads", "0"], "threads"),
        (["--tune", "nan"], "tune"),
        (["--rounds", "0"], "rounds"),
        (["-o", "no/such/folder/race.json"], "output"),
        (["1000000x1000000x1000000"], ""),
    ],
)
def test_bad_arguments_are_refused_before_the_race(arguments, field, capsys):
    assert main(["race", *arguments]) == 2
    assert field in capsys.readouterr().err
