"""The manual's pages, as their links, anchors and examples."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    """Those to files of the project, images too, as (path, anchor)."""
    inline = [child for token in _tokens(page) for child in token.children or ()]
    targets = [
        token.attrs.get("href") or token.attrs["src"] for token in inline if token.type in ("link_open", "image")
    ]
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page.resolve(), anchor) for path, _, anchor in parts]


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = _tokens(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def examples(page):
    """In order, as (language, text, output): each Python block, and each command of a shell block."""
    for block in (token for token in _tokens(page) if token.type == "fence"):
        text = block.content.replace("\\\n", " ")
        if block.info == "python":
            yield "python", block.content, ""
        elif block.info == "sh":
            yield from (("sh", line, "") for line in text.splitlines() if line and not line.startswith("#"))
        elif block.info == "console":
            command, _, output = text.removeprefix("$ ").partition("\n")
            yield "sh", command, output
