"""The public surface of whichever gemmtune is imported, as facts that a later version must keep.

Each part maps an owner (a function, an object, a command, a JSON object or a C struct) to what it `offers` and what it
`demands`. Offers may only grow, and demands may only shrink.
"""

import argparse
import contextlib
import dataclasses
import importlib
import inspect
import re
from collections import defaultdict

import numpy as np

import gemm
from gemmtune import cli


def _owners():
    return defaultdict(lambda: {"offers": set(), "demands": set()})


def library():
    found = _owners()
    found["gemm"]["offers"] |= set(gemm.__all__)
    for name in set(gemm.__all__) - {"PackedWeights"}:  # which only an op or `load` makes
        _add_signature(found[f"gemm.{name}()"], getattr(gemm, name))
    for name, value in _objects().items():
        _add_object(found, name, value)
    return found


def _objects():
    """One of each kind of object that a program can hold, named by how it gets one and not by its class."""
    a, b, x = np.ones((4, 32), np.int8), np.ones((32, 32), np.int8), np.ones((1, 4, 1, 32), np.float32)
    rows, positions = x.reshape(4, 32), np.arange(4, dtype=np.int32)
    op = gemm.MatMul(b, gemm.Accumulate(), threads=1)
    linear = gemm.MatMul(b, gemm.Dequantize(b_scale=0.5), threads=1)
    graph = gemm.Graph([{"name": "h", "op": linear, "a": "x"}, {"name": "y", "op": "addf", "lhs": "h", "rhs": 1.0}])
    seen = []
    plan = op.plan_for(4)
    space = {"kernel": [plan.kernel], "pack_a": [plan.pack_a], "prefetch": [plan.prefetch]}
    return {
        "Accumulate": op.stage,
        "Dequantize": linear.stage,
        "Requantize": gemm.Requantize(a_scale=0.5, b_scale=0.5, c_scale=2.0),
        "Plan": plan,
        "PackedWeights": op.weights,
        "PackedWeights.layout": op.weights.layout,
        "MatMul": op,
        "MatMul.bind()": op.bind(a, np.empty((4, 32), np.int32)),
        "MatMul.tune()": op.tune(4, 0.2, space=space, store=False, progress=seen.append),
        "MatMul.tune(progress)": seen[-1],
        "Rope": gemm.Rope(),
        "Rope.bind()": gemm.Rope().bind(x, positions, x.copy()),
        "bind_elementwise()": gemm.bind_elementwise("addf", rows, rows, out=rows.copy()),
        "bind_rope_with_weights()": gemm.bind_rope_with_weights(x, rows, x.copy()),
        "Graph": graph,
        "Graph.bind()": graph.bind({"x": rows}),
        "Graph.dry_run()": graph.dry_run({"x": rows}),
        "Graph.compare()": graph.compare({"x": rows}, 0.01),
    }


# These are there or not by the luck of a timing, so their own members cannot be pinned from one tuning.
_BY_CHANCE = ("ties", "baselines", "gain", "roofline")


def _add_object(found, owner, value):
    names = {name for name in dir(value) if not name.startswith("_")}
    for base in type(value).__mro__:
        if not base.__module__.startswith("gemm"):
            names -= set(vars(base))  # such as the `func` of a functools.partial
    found[owner]["offers"] |= names
    if callable(value):
        found[owner]["offers"].add("()")
        with contextlib.suppress(ValueError):  # a foreign function has no signature
            _add_signature(found[f"{owner}()"], value)
    for name in names:
        member = getattr(value, name)
        if inspect.isroutine(member):
            _add_signature(found[f"{owner}.{name}(...)"], member)
        elif name not in _BY_CHANCE:
            inner = member[0] if isinstance(member, list | tuple) and member else member
            is_named_elsewhere = type(inner).__name__ in gemm.__all__
            if dataclasses.is_dataclass(inner) and not is_named_elsewhere and name not in ("epilogue", "rotation"):
                _add_object(found, f"{owner}.{name}", inner)


def _add_signature(facts, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        facts["offers"].add(parameter.name)
        if parameter.kind != parameter.KEYWORD_ONLY:
            facts["offers"].add(f"{parameter.name} at {place}")
        if parameter.default is parameter.empty:
            facts["demands"].add(parameter.name)
        elif isinstance(parameter.default, int | float | str):
            facts["offers"].add(f"{parameter.name}={parameter.default!r}")


def commands():
    found = _owners()
    for name in cli.COMMANDS:
        parser = argparse.ArgumentParser()
        importlib.import_module(f"gemmtune.cli.{name}").add_arguments(parser)
        _add_parser(found, f"gemmtune {name}", parser)
    return found


def _add_parser(found, owner, parser):
    facts, place = found[owner], 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                _add_parser(found, f"{owner} {name}", inner)
            continue
        place += not action.option_strings
        for flag in action.option_strings or [f"argument {place}"]:
            facts["offers"].add(flag if action.nargs == 0 else f"{flag} VALUE")
            facts["offers"] |= {f"{flag} {choice}" for choice in action.choices or ()}
            if action.required and action.nargs != "*":
                facts["demands"].add(flag)


def routes(openapi):
    found, schemas = _owners(), openapi["components"]["schemas"]
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            parameters = operation.get("parameters", [])
            query = {
                "properties": {each["name"]: each["schema"] for each in parameters},
                "required": [each["name"] for each in parameters if each.get("required")],
            }
            _add_fields(found, f"{route} query", [query], schemas, is_request=True)
            replies = {status: reply for status, reply in operation["responses"].items() if status.startswith("2")}
            for part, message in ({"request": operation.get("requestBody", {})} | replies).items():
                found[route]["offers"].add(part)
                for media, content in message.get("content", {}).items():
                    found[route]["offers"].add(f"{part} {media}")
                    forms = _forms(content.get("schema", {}), schemas)
                    _add_fields(found, f"{route} {part}", forms, schemas, is_request=part == "request")
    return found


def _forms(schema, schemas):
    """The alternatives of a schema, and those of its items."""
    if "$ref" in schema:
        return _forms(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    inner = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    inner += [schema[key] for key in ("items", "additionalProperties") if isinstance(schema.get(key), dict)]
    return [schema, *(form for each in inner for form in _forms(each, schemas))]


def _add_fields(found, owner, forms, schemas, is_request):
    objects, fields = [form for form in forms if form.get("properties")], defaultdict(list)
    for form in objects:
        for name, schema in form["properties"].items():
            fields[name] += _forms(schema, schemas)
    if objects and is_request:
        found[owner]["demands"] |= set.intersection(*(set(form.get("required", ())) for form in objects))
    for name, inner in fields.items():
        found[owner]["offers"].add(name)
        for form in inner if is_request else ():
            values = [form["const"]] if "const" in form else form.get("enum", ())
            found[owner]["offers"] |= {f"{name}={value}" for value in values}
        _add_fields(found, f"{owner}.{name}", inner, schemas, is_request)


def header(text):
    """Macros by name, functions by prototype, and a struct's members by type and place."""
    found, text = _owners(), re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    found["macros"]["offers"] |= set(re.findall(r"#define (\w+)", text))
    found["functions"]["offers"] |= set(re.findall(r"^(\w.*\));", text, flags=re.MULTILINE))
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", text, flags=re.DOTALL):
        members = [" ".join(member.split()) for member in body.split(";")[:-1]]
        found[name]["offers"] |= {f"{member} at {place}" for place, member in enumerate(members)}
    return found


def document(value, owner="", found=None):
    """The keys of a JSON document, at every depth."""
    found = _owners() if found is None else found
    if isinstance(value, dict):
        found[owner]["offers"] |= set(value)
        for key, inner in value.items():
            document(inner, f"{owner}.{key}", found)
    elif isinstance(value, list):
        for inner in value:
            document(inner, owner, found)
    return found


def breaks(released, today):
    """What a program that was written against `released` would miss."""
    lost = []
    for owner, facts in released.items():
        now = today.get(owner, {"offers": (), "demands": ()})
        lost += [f"{owner} no longer offers {fact}" for fact in sorted(set(facts["offers"]) - set(now["offers"]))]
        lost += [f"{owner} now demands {fact}" for fact in sorted(set(now["demands"]) - set(facts["demands"]))]
    return lost
