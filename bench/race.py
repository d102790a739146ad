"""`gemmtune race` for the docs: as Markdown with means by kind of shape, as a chart, and on a model's weights."""

import argparse
import sys
from collections.abc import Callable
from math import prod
from pathlib import Path

import numpy as np

from gemm.cpu import host
from gemmtune.race.contest import Contest
from gemmtune.race.report import Row, mean_ratios
from gemmtune.race.running import race
from gemmtune.race.shapes import SHAPES, Shape, parse_shape, shape_name

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_MODEL_LAYERS = ("self_attn.q_proj", "mlp.up_proj", "mlp.down_proj")
_GROUPS: dict[str, Callable[[Shape], bool]] = {
    "all": lambda shape: True,
    "few rows": lambda shape: shape[0] <= 16,
    "tiny": lambda shape: shape[0] > 16 and prod(shape) < 1e6,
    "compute-bound": lambda shape: shape[0] > 16 and prod(shape) >= 1e6,
}


def _markdown(row: Row) -> str:
    sides = (row.fastest_peer(exact=True), row.fastest_peer(exact=False))
    cells = (shape_name(row.shape), f"`{row.plan.kernel}`", f"{row.gops:.0f}", *(str(peer or "") for peer in sides))
    return f"| {' | '.join(cells)} |"


def table(title: str, contests: list[Contest], threads: int, tune_s: float, rounds: int) -> list[Row]:
    print(f"\n{title}\n\n| M×N×K | Kernel | GOP/s | × fastest exact peer | × fastest peer |\n|---|---|--:|---|---|")
    rows = []
    for contest in contests:
        rows.append(row := race(contest, threads, tune_s, rounds))
        if not row.is_right:
            sys.exit(f"{shape_name(row.shape)}: wrong by {row.error_steps} output steps")
        print(_markdown(row), flush=True)
    for group, belongs in _GROUPS.items():
        members = [row for row in rows if belongs(row.shape)]
        if members and (group == "all" or len(members) < len(rows)):
            means = (f"**{mean:.2f}**" if mean else "" for mean in mean_ratios(members))
            print(f"| **Geometric mean, {group}** | | | {' | '.join(means)} |")
    for name, reason in {name: reason for row in rows for name, reason in row.absent.items()}.items():
        print(f"# {name}: {reason}", file=sys.stderr)
    return rows


def model_contests() -> list[Contest]:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(_MODEL, "model.safetensors"), "pt") as file:
        weights = [file.get_tensor(f"model.layers.15.{name}.weight").float().numpy().T for name in _MODEL_LAYERS]
    return [Contest.from_weights(m, matrix) for m in (1, 128) for matrix in weights]


def plot(tables: dict[str, list[Row]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5 * len(tables), 5.2), layout="constrained")
    for axes, (title, rows) in zip(
        figure.subplots(1, len(tables), sharey=True, squeeze=False)[0], tables.items(), strict=True
    ):
        places = np.arange(len(rows))
        exact, fastest = zip(*([ratio or 0 for ratio in mean_ratios([row])] for row in rows), strict=True)
        axes.barh(places - 0.2, exact, 0.4, color="#1f5fbf", label="fastest exact peer")
        axes.barh(places + 0.2, fastest, 0.4, color="#a9bfdf", label="fastest peer of all")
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
    contests = model_contests() if args.model else [Contest.uniform(shape) for shape in args.shapes or SHAPES]
    print(f"{host().name}, {host().cores} cores; " + (f"tuned for {args.tune:g} s a shape" if args.tune else "untuned"))
    titles = {threads: f"{threads} thread" + "s" * (threads > 1) for threads in args.threads}
    tables = {title: table(title, contests, threads, args.tune, args.rounds) for threads, title in titles.items()}
    if args.plot:
        plot(tables, args.plot)


if __name__ == "__main__":
    main()
