import re

import pytest

from tests.docs.manual import PAGES, ROOT, anchors, links, name_of


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_images_and_anchors_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path} has no #{anchor}"


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {path for path, _ in links(PAGES[0])}


def test_every_image_is_shown():
    shown = {path for page in PAGES for path, _ in links(page)}
    assert {image.resolve() for image in (ROOT / "docs/images").iterdir()} <= shown


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_files_and_benchmarks_that_a_page_names_exist(page):
    text = page.read_text()
    for path in re.findall(r"`((?:app|bench|gemm|tests|\.ci)/[\w./]+)", text):
        assert "NAME" in path or (ROOT / path).exists()
    for module in re.findall(r"\bbench(?:\.[a-z_0-9]+)+", text):
        path = ROOT / module.replace(".", "/")
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists()


def test_the_pages_that_the_source_names_exist():
    sources = [path for folder in ("app", "bench", "examples", "gemm") for path in (ROOT / folder).rglob("*")]
    sources = [path for path in sources if path.suffix in (".py", ".js", ".html", ".jinja", ".c", ".h")]
    for source in [*sources, ROOT / "Makefile", ROOT / "compose.yaml", ROOT / "Dockerfile"]:
        for page in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", source.read_text()):
            assert (ROOT / page).exists(), f"{source} names {page}"
