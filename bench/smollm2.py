"""examples/smollm2.py against the same model in float32: how far apart they are, and tokens a second.

    python -m bench.smollm2 [--only accuracy|speed] [--threads 1 2]

The float model is plain NumPy, and shares no code with the example. Exits with 1 if an accuracy target is missed.
"""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from examples.smollm2 import MODEL, Config, Llama, Weights, load
from gemm.cpu import host

MOST_ERROR = {"q": 0.015, "k": 0.015, "v": 0.04}
MOST_PERPLEXITY_CHANGE = 0.06
PROMPT_TOKENS, DECODED_TOKENS, ROUNDS = 128, 32, 5

# Written for this benchmark, so the model has not seen it.
PASSAGE = """\
The town was built where the river bends, because the water there is shallow enough to cross on foot in summer. For \
three hundred years the only bridge was made of wood, and every few winters the ice carried it away. In the end the \
council agreed to pay for one of stone. The work took six years, and cost twice as much as the builders had promised.

Once carts could cross in any season, the market grew quickly. Farmers brought grain, wool and cheese from the hills, \
and went home with salt, cloth and iron tools. A mill was built below the bridge, then a school, and then a second \
church, since the first had become too small. By the time the railway arrived, more than four thousand people lived in \
the town, and most of them had been born somewhere else.

The railway changed everything again. It was now cheaper to send the grain to the city than to grind it at home, and \
the mill closed within ten years. Young people left to look for work, and many of the houses near the river stood \
empty. The town might have disappeared altogether, if a painter had not spent a summer there and shown her pictures in \
the capital. Visitors came to see the bridge for themselves, and they needed places to eat and sleep.

Today the old mill is a museum. Children learn there how flour was made, and why the wheel had to be stopped when the \
river was in flood. On Saturdays there is still a market in the square, although it sells more postcards than cheese. \
The bridge is closed to traffic, and in the evening people stand on it and watch the water go by."""


class FloatLlama:
    """With the default RoPE. `first_layer` holds the first layer's latest Q, K and V."""

    def __init__(self, config: Config, weights: Weights, context: int) -> None:
        self.config, self.weights = config, weights
        self.heads, self.kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
        self.size = config["hidden_size"] // self.heads
        self.cache = np.zeros((config["num_hidden_layers"], 2, self.kv_heads, context, self.size), np.float32)
        self.first_layer: dict[str, np.ndarray] = {}

    def forward(self, tokens: list[int], start: int) -> np.ndarray:
        count, end = len(tokens), start + len(tokens)
        hidden = self.weights["embed_tokens.weight"][tokens]
        angles = np.outer(range(start, end), self.config["rope_theta"] ** (-np.arange(0, self.size, 2) / self.size))
        cos, sin = (turn(angles)[:, None].astype(np.float32) for turn in (np.cos, np.sin))
        mask = np.where(np.arange(end) > np.arange(start, end)[:, None], -np.inf, 0).astype(np.float32)
        for index, (keys, values) in enumerate(self.cache):
            project = functools.partial(self._project, index)
            x = self._norm(hidden, f"layers.{index}.input_layernorm")
            q, k, v = (project(f"self_attn.{name}", x).reshape(count, -1, self.size) for name in "qkv")
            q, k = (np.dstack([a * cos - b * sin, a * sin + b * cos]) for a, b in (np.dsplit(y, 2) for y in (q, k)))
            if index == 0:
                self.first_layer = {"x": x, "q": q, "k": k, "v": v}
            keys[:, start:end], values[:, start:end] = k.swapaxes(0, 1), v.swapaxes(0, 1)
            grouped = q.swapaxes(0, 1).reshape(self.kv_heads, -1, count, self.size)
            scores = grouped @ keys[:, None, :end].mT / self.size**0.5 + mask
            shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
            attended = shares @ values[:, None, :end] / shares.sum(axis=-1, keepdims=True)
            hidden = hidden + project("self_attn.o", attended.transpose(2, 0, 1, 3).reshape(count, -1))
            x = self._norm(hidden, f"layers.{index}.post_attention_layernorm")
            gate = project("mlp.gate", x)
            hidden = hidden + project("mlp.down", gate * (1 + np.tanh(gate / 2)) / 2 * project("mlp.up", x))
        return self._norm(hidden, "norm")

    def head(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.weights["lm_head.weight" if "lm_head.weight" in self.weights else "embed_tokens.weight"].T

    def _project(self, layer: int, module: str, x: np.ndarray) -> np.ndarray:
        return x @ self.weights[f"layers.{layer}.{module}_proj.weight"].T

    def _norm(self, x: np.ndarray, name: str) -> np.ndarray:
        mean_square = np.mean(x * x, axis=-1, keepdims=True)
        return x / np.sqrt(mean_square + self.config["rms_norm_eps"]) * self.weights[f"{name}.weight"]


def relative_rms(got: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(got.ravel() - expected.ravel()) / np.linalg.norm(expected))


def perplexity(logits: np.ndarray, tokens: list[int]) -> float:
    logits = logits[:-1] - logits[:-1].max(axis=1, keepdims=True)
    surprise = np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(logits)), tokens[1:]]
    return float(np.exp(surprise.mean()))


def is_accurate(config: Config, weights: Weights, tokens: list[int]) -> bool:
    ours, floats = Llama(config, weights, len(tokens)), FloatLlama(config, weights, len(tokens))
    theirs = perplexity(floats.head(floats.forward(tokens, 0)), tokens)
    own = perplexity(ours.head(ours.bind(len(tokens))(tokens, 0)), tokens)
    run = ours.layers[0].qkv.bind({"x": floats.first_layer["x"], "positions": np.arange(len(tokens), dtype=np.int32)})
    run()
    print(f"first layer: {', '.join(line.name for line in run.log.lines)}")
    errors = {name: relative_rms(run.outputs[name], floats.first_layer[name]) for name in MOST_ERROR}
    for name, error in errors.items():
        print(f"  {name.upper()}: {error:.2%} relative RMS (target {MOST_ERROR[name]:.1%})")
    change = own / theirs - 1
    print(f"perplexity on {len(tokens)} tokens: {own:.2f}, float {theirs:.2f}: {change:+.1%}", end=" ")
    print(f"(target {MOST_PERPLEXITY_CHANGE:.0%})")
    return abs(change) <= MOST_PERPLEXITY_CHANGE and all(errors[name] <= most for name, most in MOST_ERROR.items())


Forward = Callable[[list[int], int], np.ndarray]


def _rates(prompt: Forward, decode: Forward, head: Callable[..., object], tokens: list[int]) -> tuple[float, float]:
    """Tokens a second for the prompt, then for decoding. Both models are fed the passage, so they do the same work."""
    start = time.perf_counter()
    head(prompt(tokens[:PROMPT_TOKENS], 0)[-1:])
    middle = time.perf_counter()
    for position in range(PROMPT_TOKENS, PROMPT_TOKENS + DECODED_TOKENS):
        head(decode([tokens[position]], position))
    return PROMPT_TOKENS / (middle - start), DECODED_TOKENS / (time.perf_counter() - middle)


def report_speed(config: Config, weights: Weights, tokens: list[int], threads: int) -> None:
    context = PROMPT_TOKENS + DECODED_TOKENS
    ours, floats = Llama(config, weights, context, threads), FloatLlama(config, weights, context)
    prompt, decode = ours.bind(PROMPT_TOKENS), ours.bind(1)
    start = time.perf_counter()
    ours.bind(PROMPT_TOKENS - 1)
    bind_s = time.perf_counter() - start
    rounds = []
    for _ in range(1 + ROUNDS):
        with threadpool_limits(1):
            own = _rates(prompt, decode, ours.head, tokens)
        with threadpool_limits(threads):
            rounds.append((own, _rates(floats.forward, floats.forward, floats.head, tokens)))
        time.sleep(0.2)  # until BLAS's threads stop spinning
    for index, phase in enumerate((f"prompt of {PROMPT_TOKENS}", "decoding")):
        own_rate, float_rate = (statistics.median(pair[side][index] for pair in rounds[1:]) for side in (0, 1))
        print(
            f"{threads} threads, {phase}: {own_rate:.1f} tokens/s, float {float_rate:.1f}: {own_rate / float_rate:.2f}×"
        )
    print(f"{threads} threads, binding all layers for another prompt length: {bind_s * 1e3:.0f} ms")
    for count in (PROMPT_TOKENS, 1):
        x = floats.weights["embed_tokens.weight"][tokens[:count]]
        qkv = ours.layers[0].qkv.compare({"x": x, "positions": np.arange(count, dtype=np.int32)})
        mlp = ours.layers[0].mlp.compare({"x": x, "hidden": x})
        gains = f"Q, K and V {qkv.speedup.median:.2f}×, MLP {mlp.speedup.median:.2f}×"
        print(f"{threads} threads, {count} tokens, fused against unfused with warm weights: {gains}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=("accuracy", "speed"))
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, host().cores}))
    args = parser.parse_args()
    config, weights, tokenizer = load(MODEL)
    tokens = tokenizer.encode(PASSAGE).ids
    print(f"{MODEL} on {host().name}")
    passed = args.only == "speed" or is_accurate(config, weights, tokens)
    for threads in args.threads if args.only != "accuracy" else ():
        report_speed(config, weights, tokens, threads)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
