import ast

from helpers import ROOT

# From the top down. Modules that are not named lie below them all.
LAYERS = [
    {"cli", "__main__"},
    {"report", "benchmark"},
    {"pipeline"},
    {"inference", "engine"},
    {"evaluation", "adaptation"},
    {"modeling", "data"},
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("dec."):
            yield from ((node.module.split(".")[1], alias.name) for alias in node.names)


def depth(part):
    return next((index for index, layer in enumerate(LAYERS) if part in layer), len(LAYERS))


def test_imports_run_one_way_and_name_no_project():
    for path in (ROOT / "dec").rglob("*.py"):
        own = path.relative_to(ROOT / "dec").parts[0].removesuffix(".py")
        for part, _ in imports(path):
            assert part != "projects", path
            assert depth(part) >= depth(own), f"{path} imports dec.{part}"


def test_projects_use_public_names_alone():
    names = [name for path in (ROOT / "projects").rglob("*.py") for _, name in imports(path)]
    assert names
    assert not [name for name in names if name.startswith("_")]
