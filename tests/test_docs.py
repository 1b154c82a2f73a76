"""The manual: its links, its generated pages, its quotations, its site and its examples."""

import ast
import json
import re
import subprocess
import sys
from functools import cache
from urllib.parse import unquote, urlsplit

from detectron2.modeling import BACKBONE_REGISTRY
from markdown_it import MarkdownIt
from mkdocs.commands.build import build
from mkdocs.config import load_config

from helpers import ROOT

DOCS = ROOT / "docs"
_OURS = ["*.md", "datasets/*.md", *(f"{x}/**/*.md" for x in ("docs", "projects", "tests"))]


@cache
def links_and_anchors(page):
    tokens = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    inline = [child for token in tokens for child in token.children or ()]
    links = [x.attrs[key] for x in inline for key in ("href", "src") if key in x.attrs]
    anchors = []
    for index in (i for i, token in enumerate(tokens) if token.type == "heading_open"):
        title = "".join(x.content for x in tokens[index + 1].children)
        anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")  # as GitHub does
        choices = [anchor, *(f"{anchor}-{n + 1}" for n in range(len(anchors)))]
        anchors.append(next(x for x in choices if x not in anchors))
    return links, anchors


def broken_links(page):
    for link in links_and_anchors(page)[0]:
        url = urlsplit(unquote(link))
        target = page.parent / url.path if url.path else page
        if url.scheme:
            continue
        if not target.exists() or (
            url.fragment and url.fragment not in links_and_anchors(target)[1]
        ):
            yield link


def test_every_link_and_anchor_leads_somewhere():
    pages = [page for pattern in _OURS for page in ROOT.glob(pattern)]
    assert ROOT / "projects/dha/README.md" in pages
    assert not [f"{x.relative_to(ROOT)}: {link}" for x in pages for link in broken_links(x)]


def test_the_check_finds_what_is_broken(tmp_path):
    (page := tmp_path / "a.md").write_text(
        "# `dec` run, again\n[a](#dec-run-again) [b](a.md#run) ![c](c.png) `[d](d.md)`\n"
    )
    assert list(broken_links(page)) == ["a.md#run", "c.png"]


def test_the_generated_pages_are_fresh():
    # In a process of its own, since other tests declare settings.
    command = [sys.executable, ROOT / "tools/update_docs.py", "--check"]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr


def test_errors_are_quoted_as_the_code_words_them():
    trees = (ast.parse(path.read_bytes()) for path in ROOT.glob("dec/**/*.py"))
    constants = (x.value for tree in trees for x in ast.walk(tree) if isinstance(x, ast.Constant))
    code = "\n".join(x for x in constants if isinstance(x, str))
    quotes = re.findall(r"^\| `(.+?)` \|", (DOCS / "errors.md").read_text(encoding="utf-8"), re.M)
    assert quotes
    assert not [x for x in quotes if any(part.strip() not in code for part in x.split("…"))]


def test_the_site_has_every_page_and_the_files_that_they_link_to(tmp_path):
    # It is strict: a broken link, or a page that the index lacks, stops it.
    config = load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path))
    build(config)
    kinds = ["Home", "Tutorial", "How-to guides", "Reference", "Explanation"]
    assert [next(iter(section)) for section in config.nav] == kinds
    assert 'href="repository/tests/helpers.py.html"' in (tmp_path / "contributing.html").read_text()
    assert "TINY_NETWORK" in (tmp_path / "repository/tests/helpers.py.html").read_text()
    found = json.loads((tmp_path / "search/search_index.json").read_text())["docs"]
    assert {"glossary.html", "repository/projects/dha/index.html"} <= {x["location"] for x in found}


def test_the_encoder_of_the_contributors_page_passes_its_test(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(BACKBONE_REGISTRY, "_obj_map", dict(BACKBONE_REGISTRY))
    text, names = (DOCS / "contributing.md").read_text(encoding="utf-8"), {"__name__": "example"}
    for example in re.findall(r"```python\n(.*?)```", text, re.S):
        exec(example, names)
    names["test_the_encoder_trains_and_predicts"](scenes, tmp_path)
