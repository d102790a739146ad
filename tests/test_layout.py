"""Rules of the source that no linter holds."""

import ast
import importlib.util
from pathlib import Path

import gemm
from gemm.codegen import SOURCES

ROOT = Path(__file__).parents[1]
# What the generator reads of a CPU is in the cache's key as the target, and the reference only checks its results.
DECIDES_NO_CODE = ("gemm.cpu", "gemm.reference")


def imports(path):
    """Each `from module import name` of a file."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((module, alias.name) for alias in node.names)


def test_the_code_cache_is_keyed_by_all_that_the_generator_imports():
    covered = {path for pattern in SOURCES for path in (ROOT / gemm.__name__).glob(pattern)}
    assert set((ROOT / "gemm/codegen").rglob("*.py")) <= covered
    for path in covered:
        for module, _ in imports(path):
            if module.startswith("gemm.") and not module.startswith(DECIDES_NO_CODE):
                source = ROOT / module.replace(".", "/")
                assert {source / "__init__.py", source.with_suffix(".py")} & covered, f"{path} imports {module}"


def test_no_module_imports_a_private_name():
    paths = [*(ROOT / "gemm").rglob("*.py"), *(ROOT / "app").rglob("*.py")]
    found = [(path.name, name) for path in paths for _, name in imports(path) if name[0] == "_" and name[-1] != "_"]
    assert paths and not found
