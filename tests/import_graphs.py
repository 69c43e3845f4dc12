"""Builds the file-level import graph of a Rust crate or a Python package from its source text."""

import ast
import re

RUST_COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|'(?:\\.|[^\\'])'|"(?:\\.|[^\\"])*\"""", re.DOTALL)
RUST_INLINE_TESTS = re.compile(r"\bmod tests \{.*", re.DOTALL)
RUST_USE_DECLARATION = re.compile(r"\buse\s+([^;<]+);")
RUST_QUALIFIED_PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def find_modules(root, suffixes, package_stems):
    """Map each module's path, a tuple of names relative to `root`, to its file."""
    modules = {}
    for file in sorted(root.rglob("*")):
        if file.suffix in suffixes:
            names = file.relative_to(root).with_suffix("").parts
            modules[names[:-1] if names[-1] in package_stems else names] = file
    return modules


def parse_use_tree(text):
    """Yield (bound name, path) for each leaf of the tree in a Rust `use` declaration."""
    prefixes, path, alias = [()], (), None
    for token in [*re.findall(r"\bas\s+\w+|\w+|[{},*]", text), ","]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
            path = ()
        elif token in ",}":
            if path:
                full_path = prefixes[-1] + (() if path == ("self",) else path)
                yield alias or full_path[-1], full_path
            path, alias = (), None
            if token == "}":
                prefixes.pop()
        elif len(words := token.split()) == 2:
            alias = words[1]
        else:
            path += (token,)


def build_rust_graph(source_directory):
    """Map each module to the modules that define the items it names, through any re-exports."""
    files = find_modules(source_directory, {".rs"}, {"lib", "mod"})
    bindings, paths = {}, {}
    for module, file in files.items():
        code = RUST_COMMENT_OR_LITERAL.sub("", file.read_text(encoding="utf-8"))
        code = RUST_INLINE_TESTS.sub("", code)
        uses = [
            leaf for tree in RUST_USE_DECLARATION.findall(code) for leaf in parse_use_tree(tree)
        ]
        inline_paths = RUST_QUALIFIED_PATH.findall(RUST_USE_DECLARATION.sub("", code))
        # A `use` of a bare name exports a macro of the same file.
        bindings[module] = {name: path for name, path in uses if len(path) > 1}
        paths[module] = [path for _, path in uses] + [path.split("::") for path in inline_paths]

    def resolve_path(module, path):
        """Return the module that `path` ends in, and whether it names an item of that module."""
        for name in path:
            if name in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[name]
            elif (*module, name) in files:
                module = (*module, name)
            elif name != "*" and name in bindings[module]:
                module, is_item = resolve_path(module, bindings[module][name])
                if is_item:
                    return module, True
            else:
                return module, True
        return module, False

    graph = {}
    for module in files:
        targets = [resolve_path(module, path) for path in paths[module]]
        graph[module] = {target for target, is_item in targets if is_item} - {module}
    return graph


def build_python_graph(package_directory):
    """Map each module to those it imports anywhere, also in functions and under TYPE_CHECKING."""
    files = find_modules(package_directory, {".py", ".pyi"}, {"__init__"})
    graph = {}
    for module, file in files.items():
        package = (package_directory.name, *file.relative_to(package_directory).parent.parts)
        paths = []
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                paths += [tuple(alias.name.split(".")) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = package[: len(package) + 1 - node.level] if node.level else ()
                base += tuple(node.module.split(".")) if node.module else ()
                paths += [(*base, alias.name) for alias in node.names]
        own_paths = [path[1:] for path in paths if path[0] == package_directory.name]
        graph[module] = {path if path in files else path[:-1] for path in own_paths} - {module}
    return graph
