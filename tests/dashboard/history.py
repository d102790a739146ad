"""A history of known runs on three machines, written straight into a new home."""

import math

from gemmtune.store.database import Database
from gemmtune.store.runs import add_run

RUNS = 10_000
MARKUP = '<img src=x onerror="alert(1)">'
FORMULA = "=1+1"
# A machine's name, its CPU, and its speed in GOP/s.
MACHINES = [("pi", "Cortex-A76", 50), ("graviton", "Neoverse V1", 200), (f"<b>{FORMULA}</b>", "Cortex-A53", 10)]
SIZES_OF_M = 100
N = K = 1000


def run_result(m, machine, slowdown=1.0, epilogue=""):
    name, cpu, gops = machine
    median_s = 2 * m * N * K / (gops * 1e9) * slowdown
    caches = {"l1_bytes": 64 << 10, "l2_bytes": 512 << 10, "l3_bytes": 2 << 20}
    blocks = {"k_block": 500, "n_block": 64, "m_block": 8}
    interval = {"median_s": median_s, "low_s": 0.98 * median_s, "high_s": 1.02 * median_s}
    return {
        "problem": {"m": m, "n": N, "k": K, "batch": 1, "multi": 1},
        "workload": {"a_dtype": "int8", "b_dtype": "int8", "c_dtype": "int8", "stage": "requantize"}
        | {"epilogue": epilogue},
        "host": {"name": name, "cpu": cpu, "isa": "neon"} | caches,
        "plan": {"kernel": "neon_4x16", "threads": 4, "order": "rows", "source": "model"} | blocks,
        "timings": interval | {"weights": "warm", "pack_s": 1e-3, "compile_s": 0.25, "samples": 30},
        "verified": True,
    }


def write_history(home):
    """Each machine times M = 1…100 again and again, and is at its full speed only the first time."""
    database = Database(home / "service.sqlite3")
    with database.transaction():
        for index in range(RUNS - 2):
            lap, place = divmod(index, SIZES_OF_M * len(MACHINES))
            m, machine = 1 + place % SIZES_OF_M, MACHINES[place // SIZES_OF_M]
            add_run(database, run_result(m, machine, 1 + abs(math.sin(lap)) / 4), f"lap {lap}")
        add_run(database, run_result(500, MACHINES[0]), MARKUP)
        add_run(database, run_result(500, MACHINES[1]), FORMULA)
        database.execute(
            "UPDATE runs SET created_at = strftime('%Y-%m-%dT%H:%M:%fZ', 1735689600 + 600 * seq, 'unixepoch')"
        )
    database.close()
