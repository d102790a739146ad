import graphlib
import re
from pathlib import Path

from gemmtune import dashboard

ROOT = Path(dashboard.__file__).resolve().parent / "assets" / "js"
IMPORT = re.compile(r'(?:from|import) ?\(?"(\.[^"]+)"')
IMPORTS = {
    path: {(path.parent / source).resolve() for source in IMPORT.findall(path.read_text())}
    for path in ROOT.rglob("*.js")
}


def test_the_modules_import_in_no_circle():
    order = list(graphlib.TopologicalSorter(IMPORTS).static_order())
    assert set(order) == set(IMPORTS)


def test_only_the_pages_entries_are_imported_by_none():
    assert {path.name for path in set(IMPORTS).difference(*IMPORTS.values())} == {"main.js", "docs.js"}
