"""benchdnn's batch files, and what it prints as it runs them."""

import csv
import re
from dataclasses import dataclass

from .listing import Listing
from .onednn import add_problem, is_problem, old_attributes, workload
from .refusals import unreadable
from .text import MAX_LINE, lines, logged_seconds

BATCH_FILE = re.compile(
    r"\dx\d{1,10}:\d{1,10}x\d|^--(?:batch=|reset|dt=|cfg=|matmul\b|ip\b|conv\b)|^mb\d{1,10}_?ic\d|benchdnn --",
    re.MULTILINE,
)
OUTPUT = re.compile(
    r"__REPRO: |^(?:Output template|Template entries): |^perf,[cg]pu\b|^(?:run|create): --", re.MULTILINE
)

_TOKEN = re.compile(r'(?:[^\s"#]|"[^"]*"?)+|#.*')
_NAMED = re.compile(r'([^"]*?)_?n"([^"]*)"?(?:\*([0-9]{1,9}))?|(.*?\d)_?n([A-Za-z][^"]*)')
_ANNOUNCED = re.compile(r"(?:\b(\d{1,9}):[A-Z_]{1,30} .{0,200})?(__REPRO|^run|^create): (.*)")
_TEMPLATE = re.compile(r"(?:Output template|Template entries): (.*)")
_TYPE = re.compile(r"bf16|[fsu](?:64|32|16|8|4)")
_PRODUCT_DRIVERS = ("--matmul", "--ip", "--conv", "--brgemm")
_OTHER_DRIVERS = (
    "--binary", "--bnorm", "--concat", "--deconv", "--eltwise", "--gnorm", "--graph", "--lnorm", "--lrn", "--pool",
    "--prelu", "--reduction", "--reorder", "--resampling", "--rnn", "--sdpa", "--shuffle", "--softmax", "--sum",
    "--zeropad",
)  # fmt: skip
_LISTS = ("--dt", "--cfg", "--mb", "--dir", "--attr-post-ops", "--attr-scales", "--attr-zero-points")


@dataclass
class _Case:
    """One problem of a run, which several kinds of line may each announce."""

    where: str
    command: str
    kinds: set[str]
    seconds: float | None = None


def read_batch_file(text: str, listing: Listing) -> None:
    options: dict[str, str] = {}
    for where, line in lines(text):
        if len(line) > MAX_LINE:
            raise unreadable(f"{where} is longer than {MAX_LINE} characters")
        _read_command(where, re.sub(r"^[^#]*?\bbenchdnn(\.exe)? (?=--)", "", line), options, listing)


def read_output(text: str, listing: Listing) -> None:
    """Each case is printed as a whole command line, so no option holds from one to the next."""
    cases: list[_Case] = []
    template: list[str] = []
    numbered: set[tuple[str, str]] = set()  # a run ends with its failed cases again
    for where, whole in lines(text):
        line, seconds = whole[:MAX_LINE], None
        if found := _TEMPLATE.match(line):
            template = [entry.strip("%") for entry in found[1].split(",")]
            continue
        if line.startswith("tests:"):
            numbered.clear()
            continue
        if found := _ANNOUNCED.search(line):
            number, kind, command = found.groups()
            if number and (number, command) in numbered:
                continue
            numbered.add((number, command))
        elif re.match(r"perf,[cg]pu\b", line) or (template and line.count(",") == len(template) - 1 > 0):
            kind, (command, seconds) = "perf", _perf_row(line, template)
        else:
            kind, command = "", ""
        if not command:
            if (kind == "perf" and re.search(r",\d", line)) or any(map(is_problem, line.split())):
                listing.pass_over(where, line)
            continue
        last = cases[-1] if cases else None
        if last and kind not in last.kinds and _problem_of(last.command) == _problem_of(command):
            last.kinds.add(kind)
            last.seconds = last.seconds or seconds
        else:
            cases.append(_Case(where, command, {kind}, seconds))
    for case in cases:
        _read_command(case.where, case.command, {}, listing, case.seconds)


def _perf_row(line: str, template: list[str]) -> tuple[str, float | None]:
    """The command, and the time of one call."""
    cells = next(csv.reader([line]))
    named = dict(zip(template, cells, strict=False)) if len(template) == len(cells) else {}
    command = next((cell for cell in cells if is_problem(_problem_of(cell))), "")
    if command and not command.startswith("-"):  # the CSV template has a column for each option
        types = next((named[key] for key in ("sdt", "dt", "cfg") if key in named), "")
        command = f"--cfg={types} {named.get('attr', '')} {command}"
    return command, logged_seconds(named.get("0time") or named.get("-time", ""))


def _problem_of(command: str) -> str:
    return _split_name("".join(_TOKEN.findall(command)[-1:]))[0]


def _read_command(
    where: str, line: str, options: dict[str, str], listing: Listing, seconds: float | None = None
) -> None:
    """`options` is updated."""
    for token in _TOKEN.findall(line):
        option, _, value = token.partition("=")
        if option == "--reset":
            driver = options.get("driver", "")
            options.clear()
            options["driver"] = driver
        elif option == "--batch":
            listing.skip(where, token, "another file is never opened; read it on its own")
        elif token in (*_PRODUCT_DRIVERS, *_OTHER_DRIVERS):
            options["driver"] = token
        elif token.startswith("-"):
            if "," in value and option in _LISTS:
                listing.note(f"Where {option} lists several values, the first is taken.")
            options[option.replace("_", "-")] = value.split(",")[0].strip('"')
        elif not token.startswith("#") and token != "\\":
            _add(where, token, options, listing, seconds)


def _add(where: str, token: str, options: dict[str, str], listing: Listing, seconds: float | None) -> None:
    problem, name, count = _split_name(token)
    if options.get("driver") in _OTHER_DRIVERS or options.get("--dir", "").upper().startswith("BWD"):
        what = " ".join(filter(None, (options.get("driver"), options.get("--dir"), problem)))
        listing.skip(where, what, "only forward products and convolutions are read")
        return
    if re.fullmatch(r"[1-9][0-9]{0,9}", images := options.get("--mb", "")) and "ic" in problem:
        problem = f"mb{images}" + re.sub(r"mb\d+_?", "", problem)
    given = options["--dt"].split(":") if options.get("--dt") else _TYPE.findall(options.get("--cfg", "")) or ["f32"]
    types = dict(zip(("src", "wei", "dst"), given * 3 if len(given) == 1 else given[:2] + given[2:][-1:], strict=False))
    if options.get("--bia-dt", "undef") not in ("undef", ""):
        types["bia"] = options["--bia-dt"]
    attributes = {key.removeprefix("--attr-"): value for key, value in options.items()}
    attributes |= old_attributes(options.get("--attr", ""))
    fields = workload(types, attributes, listing)
    add_problem(where, problem, name, listing, count=count, logged_s=seconds and seconds * count, **fields)


def _split_name(token: str) -> tuple[str, str, int]:
    """Older releases print a name without its quotes."""
    if not (named := _NAMED.fullmatch(token)) or (named[4] and not is_problem(named[4])):
        return token, "", 1
    problem, name, repeats = named[1] or named[4] or "", named[2] or named[5] or "", named[3]
    if inside := re.search(r"\*([0-9]{1,9})$", name):
        name, repeats = name[: inside.start()], inside[1]
    return problem, name, int(repeats or 1)
