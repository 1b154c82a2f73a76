"""MkDocs hooks, which mkdocs.yml names. They let the pages stay plain Markdown.

The navigation is read from docs/index.md. A file or folder outside docs/ that a page links to
becomes a page under `repository/`, so that the site needs no address of the repository.
"""

import json
import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
# Code comes first, so that what looks like a link in it is passed over.
_CODE_OR_LINK = re.compile(r"^```.*?^```|`[^`\n]*`|\]\((?!\w+:)([^)#\s]+)", re.M | re.S)
_LISTED = (".md", ".py", ".yaml")


def on_config(config: MkDocsConfig) -> None:
    """Each section of the index is one of the site, with the pages that begin its table's rows."""
    config.nav = [{"Home": "index.md"}]
    for section in (DOCS / "index.md").read_text(encoding="utf-8").split("\n## ")[1:]:
        rows = re.findall(r"^\| \[(.+?)\]\((.+?)\)", section, re.M)
        pages = [{title: _place((DOCS / link).resolve())} for title, link in rows]
        config.nav.append({section.partition("\n")[0]: pages})


def on_files(files: Files, config: MkDocsConfig) -> None:
    waiting = sorted(DOCS.glob("*.md"))
    seen = set(waiting)
    while waiting:
        path = waiting.pop()
        text, linked = _page(path)
        if is_in_docs := path.is_relative_to(DOCS):
            files.remove(files.src_uris[_place(path)])
        inclusion = InclusionLevel.INCLUDED if is_in_docs else InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, _place(path), content=text, inclusion=inclusion))
        outside = {x for x in linked - seen if x.exists() and not x.is_relative_to(DOCS)}
        waiting += sorted(outside)
        seen |= outside


def on_post_build(config: MkDocsConfig) -> None:
    """Search finds the manual, and not the code and configs that it links to."""
    path = Path(config.site_dir, "search/search_index.json")
    index = json.loads(path.read_text(encoding="utf-8"))
    is_code = re.compile(r"\.(py|yaml)\.html").search
    index["docs"] = [x for x in index["docs"] if not is_code(x["location"])]
    path.write_text(json.dumps(index), encoding="utf-8")


def _page(path: Path) -> tuple[str, set[Path]]:
    """Its Markdown with the site's links, and the paths that those stand for."""
    heading = f"# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        listed = (x for x in path.rglob("*") if x.suffix in _LISTED)
        names = sorted(x.relative_to(path).as_posix() for x in listed)
        text, folder = heading + "".join(f"- [`{x}`]({x})\n" for x in names), path
    elif path.suffix == ".md":
        text, folder = path.read_text(encoding="utf-8"), path.parent
    else:
        return f"{heading}````{path.suffix[1:]}\n{path.read_text(encoding='utf-8')}\n````\n", set()
    linked = set()

    def relinked(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        linked.add(target := (folder / match[1]).resolve())
        return "](" + Path(os.path.relpath(_place(target), Path(_place(path)).parent)).as_posix()

    return _CODE_OR_LINK.sub(relinked, text), linked


def _place(path: Path) -> str:
    """Where a file or folder of the checkout lies among the site's sources."""
    if path.is_relative_to(DOCS):
        return "index.md" if path == DOCS else path.relative_to(DOCS).as_posix()
    return f"repository/{path.relative_to(ROOT).as_posix().removesuffix('.md')}.md"
