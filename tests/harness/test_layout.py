"""The order in which packages import each other, as docs/development.md gives it."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = [
    {"base"},
    {"hardware"},
    {"results"},
    {"inputs", "launch", "checkout"},
    {"models"},
    {"running"},
    {"advice", "gate", "scaling", "doctor", "report", "fleet"},
    {"commands"},
    {"cli"},
    {"__main__"},
]
SOURCES = {
    ".".join(path.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__"): tree
    for top in ("harness", "plots")
    for path in (ROOT / top).rglob("*.py")
    for tree in [ast.parse(path.read_text())]
}


def imports_of(module):
    """The project's modules that it imports, inside functions too."""
    for node in ast.walk(SOURCES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in SOURCES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            for alias in node.names:
                names = (f"{node.module}.{alias.name}", node.module)
                yield from [name for name in names if name in SOURCES][:1]


def package_of(module):
    return (
        "plots" if module.startswith("flopwise_plots") else module.partition(".")[2].split(".")[0]
    )


def allowed_for(package):
    if package == "plots":
        return {"plots", "base"}
    (depth,) = (n for n, layer in enumerate(LAYERS) if package in layer)
    draws = depth >= LAYERS.index({"running"}) + 1
    return {package, *(name for layer in LAYERS[:depth] for name in layer), *["plots"] * draws}


def test_a_package_imports_only_from_those_before_it():
    edges = [(module, other) for module in SOURCES for other in imports_of(module)]
    assert len(edges) > len(SOURCES)
    assert [(a, b) for a, b in edges if package_of(b) not in allowed_for(package_of(a))] == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: set(imports_of(module)) - {module} for module in SOURCES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_no_two_types_have_one_name():
    nodes = (node for tree in SOURCES.values() for node in tree.body)
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []
