"""Race gemmtune against its peers, in one run, on the same data.

A ratio is the peer's time over ours: above 1, we are faster. An exact peer is within one output step of exact
arithmetic on this data. Packing and compiling are outside the timing for everyone; preparing A is inside.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from gemm.cpu import host

from .peers import prepare_all
from .problem import Problem
from .shapes import SHAPES, Shape, parse_shape, shape_name
from .turns import speedup, take_turns

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_MODEL_LAYERS = ("self_attn.q_proj", "mlp.up_proj", "mlp.down_proj")
_GROUPS: dict[str, Callable[[Shape], bool]] = {
    "all": lambda shape: True,
    "few rows": lambda shape: shape[0] <= 16,
    "tiny": lambda shape: shape[0] > 16 and prod(shape) < 1e6,
    "compute-bound": lambda shape: shape[0] > 16 and prod(shape) >= 1e6,
}


@dataclass(frozen=True)
class Row:
    shape: Shape
    kernel: str
    gops: float
    exact_peer: str
    to_exact: float
    fastest_peer: str
    fastest_error: int  # in output steps
    to_fastest: float

    def __str__(self) -> str:
        error = f", off by {self.fastest_error}" * (self.fastest_error > 1)
        return (
            f"| {shape_name(self.shape)} | `{self.kernel}` | {self.gops:.0f} | {self.to_exact:.2f} ({self.exact_peer}) "
            f"| {self.to_fastest:.2f} ({self.fastest_peer}{error}) |"
        )


def race(problem: Problem, threads: int, tune_s: float, rounds: int) -> Row:
    op, a, c, exact = problem.op(threads), np.zeros_like(problem.a), problem.empty_c(), problem.exact()
    if tune_s:
        op.tune(m=len(a), budget_s=tune_s, store=False)
    run = op.bind(a, c)
    a[:] = problem.a
    run()
    if (error := np.abs(c - exact).max()) > 1:
        sys.exit(f"{shape_name(problem.shape)}: wrong by {error} output steps")
    peers = prepare_all(problem, threads)
    errors = {name: int(np.abs(peer.result() - exact).max()) for name, peer in peers.items()}
    runs: dict[str, Callable[[], object]] = {"ours": run, **{name: peer.run for name, peer in peers.items()}}
    seconds = take_turns(runs, rounds, rest_s=0.06 * (threads > 1))
    ratios = {name: speedup(seconds["ours"], seconds[name]) for name in peers}
    fastest = min(peers, key=ratios.__getitem__)
    fastest_exact = min((name for name in peers if errors[name] <= 1), key=ratios.__getitem__)
    gops = problem.operations / float(np.median(seconds["ours"])) / 1e9
    return Row(
        problem.shape,
        run.plan.kernel,
        gops,
        fastest_exact,
        ratios[fastest_exact],
        fastest,
        errors[fastest],
        ratios[fastest],
    )


def table(title: str, problems: list[Problem], threads: int, tune_s: float, rounds: int) -> list[Row]:
    print(f"\n{title}\n\n| M×N×K | Kernel | GOP/s | × fastest exact peer | × fastest peer |\n|---|---|--:|---|---|")
    rows = []
    for problem in problems:
        rows.append(race(problem, threads, tune_s, rounds))
        print(rows[-1], flush=True)
    for group, belongs in _GROUPS.items():
        members = [row for row in rows if belongs(row.shape)]
        if members and (group == "all" or len(members) < len(rows)):
            means = (geometric_mean(getattr(row, side) for row in members) for side in ("to_exact", "to_fastest"))
            print(f"| **Geometric mean, {group}** | | | " + " | ".join(f"**{mean:.2f}**" for mean in means) + " |")
    return rows


def model_problems() -> list[Problem]:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(_MODEL, "model.safetensors"), "pt") as file:
        weights = [file.get_tensor(f"model.layers.15.{name}.weight").float().numpy().T for name in _MODEL_LAYERS]
    return [Problem.from_weights(m, matrix) for m in (1, 128) for matrix in weights]


def plot(tables: dict[str, list[Row]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5 * len(tables), 5.2), layout="constrained")
    for axes, (title, rows) in zip(
        figure.subplots(1, len(tables), sharey=True, squeeze=False)[0], tables.items(), strict=True
    ):
        places = np.arange(len(rows))
        axes.barh(places - 0.2, [row.to_exact for row in rows], 0.4, color="#1f5fbf", label="fastest exact peer")
        axes.barh(places + 0.2, [row.to_fastest for row in rows], 0.4, color="#a9bfdf", label="fastest peer of all")
        axes.axvline(1, color="black", linewidth=1)
        axes.set(title=title, xlabel="gemmtune's speed over the peer's", ylim=(len(rows) - 0.4, -0.6))
        axes.set_yticks(places, [shape_name(row.shape).replace("x", "×") for row in rows])
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="MxNxK")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--tune", type=float, default=5, help="seconds for each shape; 0 races the untuned plan")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--model", action="store_true", help=f"race on weights of {_MODEL} in place of uniform ones")
    parser.add_argument("--plot", type=Path, metavar="PNG")
    args = parser.parse_args()
    problems = model_problems() if args.model else [Problem.uniform(shape) for shape in args.shapes or SHAPES]
    print(f"{host().name}, {host().cores} cores; " + (f"tuned for {args.tune:g} s a shape" if args.tune else "untuned"))
    with tempfile.TemporaryDirectory() as os.environ["GEMMTUNE_HOME"]:  # no stored winner may serve
        titles = {threads: f"{threads} thread" + "s" * (threads > 1) for threads in args.threads}
        tables = {title: table(title, problems, threads, args.tune, args.rounds) for threads, title in titles.items()}
    if args.plot:
        plot(tables, args.plot)


if __name__ == "__main__":
    main()
