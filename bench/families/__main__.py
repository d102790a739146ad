"""python -m bench.families check [MODEL_TYPE ...]    holds the rows against transformers
python -m bench.families defaults                  writes the defaults of the config classes beside the rows

Each family is read three ways: as its whole config, as a config that omits every default, and as a checkpoint. A family
that has a row is tried again with each of its switches turned over. It needs `pip install transformers torch`.
"""

import argparse
import json
import pickle
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_MAPPING_NAMES

from gemm.spec.families import FAMILIES

from . import check
from .cases import Case, declared, variants
from .oracle import Truth, truth_of

ROOT = Path(__file__).parents[2]
ROWS = ROOT / "gemm/spec/families"
_READERS = (*ROWS.glob("*.py"), ROOT / "app/importers/blocks.py", ROOT / "app/importers/hf_config.py")


def write_defaults() -> None:
    """Of the keys that the readers name."""
    read = {word for path in _READERS for word in re.findall(r'"(\w+)"', path.read_text())}
    lines = []
    for family in sorted(name for name, row in FAMILIES.items() if row.described or row.rope == "neox"):
        whole = hf.CONFIG_MAPPING[family]()
        own = declared(family) if "text_config" not in declared(family) else declared(f"{family}_text")
        values: dict[str, Any] = {
            key: value for key, value in own.items() if key in read and isinstance(value, int | float | str)
        }
        if rope := getattr(whole.get_text_config(), "rope_parameters", None):
            values |= {"rope_parameters": rope, "max_position_embeddings": own.get("max_position_embeddings")}
        lines.append(f"{json.dumps(family)}: {json.dumps(values, sort_keys=True)}")
    (ROWS / "defaults.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _truth(case: Case, cache: Path) -> Truth | None:
    path = cache / f"{case.name}.pickle"
    if not path.exists():
        try:
            found: Truth | str = truth_of(case)
        except Exception as error:  # any at all means that transformers cannot build it
            found = repr(error)
        path.write_bytes(pickle.dumps(found))
    return truth if isinstance(truth := pickle.loads(path.read_bytes()), Truth) else None


def _truths(family: str, cache: Path) -> Iterator[tuple[Case, Truth]]:
    if truth := _truth(Case(family), cache):
        yield Case(family), truth
        if family in FAMILIES and FAMILIES[family].described:
            yield from ((case, truth) for case in variants(family) if (truth := _truth(case, cache)))


def run_check(families: list[str], cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    counts: dict[str, Counter[str]] = {}
    unbuilt = []
    for family in families:
        verdicts: dict[str, str] = {}
        for case, truth in _truths(family, cache):
            for form, faults in check.faults(truth).items():
                verdicts[form] = max([verdicts.get(form, check.RIGHT), *dict(faults)], key=check.VERDICTS.index)
                for verdict, text in faults:
                    print(f"{verdict:16}{case.name}, {form}: {text}", flush=True)
        for form, verdict in verdicts.items():
            counts.setdefault(form, Counter())[verdict] += 1
        unbuilt += [family] * (not verdicts and family in FAMILIES)
    print(f"transformers {hf.__version__}. Rows that it did not build: {', '.join(unbuilt) or 'none'}")
    for form, count in counts.items():
        print(f"{form}: {count.total()} families, {', '.join(f'{count[each]} {each}' for each in check.VERDICTS)}")
    return int(any(count[check.WRONG] for count in counts.values()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=("check", "defaults"))
    parser.add_argument("families", nargs="*", metavar="MODEL_TYPE", help="default: all that transformers has")
    parser.add_argument("--cache", type=Path, default=ROOT / "build/families", help="for the oracle's answers")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    hf.logging.set_verbosity(hf.logging.CRITICAL)
    hf.logging.disable_progress_bar()
    torch.set_num_threads(1)
    if args.action == "defaults":
        write_defaults()
        return 0
    every = sorted({*MODEL_MAPPING_NAMES, *MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, *FAMILIES} & set(hf.CONFIG_MAPPING))
    return run_check(args.families or every, args.cache / hf.__version__)


if __name__ == "__main__":
    sys.exit(main())
