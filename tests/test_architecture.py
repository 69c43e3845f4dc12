"""No files import each other in a cycle, and each layer imports only the layers before it."""

from graphlib import CycleError, TopologicalSorter

import pytest
from import_graphs import build_python_graph, build_rust_graph
from support.paths import ROOT

CORE_LAYERS = [
    "error", "limits", "resources", "memory", "rng", "simd", "threads", "data", "sampling",
    "model", "format", "traverse", "predict", "metrics", "oob", "train", "fit", "uncertainty",
    "inspect", "tuning", "proximity",
]  # fmt: skip
TRAINER_LAYERS = [
    "params", "tuning", "plan", "kernel", "samples", "features", "criterion", "leaf", "split",
    "grow", "forest",
]  # fmt: skip


def build_graph(directory):
    build = build_python_graph if directory.startswith("python") else build_rust_graph
    return build(ROOT / directory)


def find_cycle(graph):
    """Return the modules of one cycle, each followed by one that it imports, or an empty list."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return ["/".join(module) for module in reversed(error.args[1])]
    return []


def write_files(directory, sources):
    for name, source in sources.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(source)


@pytest.mark.parametrize(
    "directory", ["rust/core/src", "rust/python/src", "rust/capi/src", "python/bosky"]
)
def test_files_have_no_import_cycle(directory):
    graph = build_graph(directory)
    assert any(graph.values())
    cycle = find_cycle(graph)
    assert not cycle, " -> ".join(cycle)


@pytest.mark.parametrize(
    ("directory", "layers"),
    [("rust/core/src", CORE_LAYERS), ("rust/core/src/train", TRAINER_LAYERS)],
    ids=["core", "trainer"],
)
def test_layers_import_only_earlier_layers(directory, layers):
    parent = ("train",) if directory.endswith("train") else ()
    graph, depth = build_graph("rust/core/src"), len(parent)
    layer_names = {
        module: module[depth]
        for module in graph
        if len(module) > depth and module[:depth] == parent
    }
    assert set(layer_names.values()) == set(layers)
    violations = [
        f"{'/'.join(module)} imports {'/'.join(imported)}"
        for module, layer in layer_names.items()
        for imported in sorted(graph[module] & layer_names.keys())
        if module[-1] != "tests" and layers.index(layer_names[imported]) > layers.index(layer)
    ]
    assert not violations, "\n".join(violations)


@pytest.mark.parametrize(
    ("source", "has_cycle"),
    [
        ("use crate::First;", True),
        ("use super::{first::{self, First as Alias}};", True),
        ("use crate::outer; fn call() { outer::First::new(); }", True),
        ("use super::first::*;", True),
        ("// crate::First\nuse std::fmt; mod tests { use crate::First; }", False),
    ],
)
def test_rust_graph_follows_reexports_and_inline_paths(tmp_path, source, has_cycle):
    sources = {
        "lib.rs": "mod outer; pub use outer::First;",
        "outer/mod.rs": "mod first; mod second; pub use first::First; pub use second::Second;",
        "outer/first.rs": "use super::Second; pub struct First;",
        "outer/second.rs": source,
    }
    write_files(tmp_path, sources)
    assert bool(find_cycle(build_rust_graph(tmp_path))) == has_cycle


@pytest.mark.parametrize(
    ("source", "has_cycle"),
    [
        ("def load():\n    from package import first", True),
        ("if TYPE_CHECKING:\n    from .first import First", True),
        ("from package import First", True),
        ("import package.first", True),
        ("import first", False),
    ],
)
def test_python_graph_includes_deferred_imports(tmp_path, source, has_cycle):
    sources = {
        "__init__.py": "from package.first import First",
        "first.py": "from package import second",
        "second.py": source,
    }
    write_files(tmp_path / "package", sources)
    assert bool(find_cycle(build_python_graph(tmp_path / "package"))) == has_cycle
