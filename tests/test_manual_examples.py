"""The manual's examples run, its links resolve, and every public name has a docstring.

Pages and docstrings are discovered automatically. A block that cannot run here is fenced as `py`.
"""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import bosky
import matplotlib
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
GUIDES = sorted((ROOT / "docs").glob("*.md"))
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *GUIDES]
}
MODULES = ["bosky", "bosky.inspection", "bosky.proximity", "bosky.plot", "bosky.dask"]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(import_module, MODULES)
    for name in module.__all__
}


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty working directory, with a non-interactive matplotlib backend."""
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield tmp_path
    pyplot.close("all")


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```python" in text])
def test_page_examples_run(page, working_directory, request):
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL))
    for name in re.findall(r'read_parquet\("(\w+)\.parquet"\)', code):
        X, y = request.getfixturevalue("shared_data")(name)
        X.assign(target=y).to_parquet(f"{name}.parquet")
    exec(compile(code, page, "exec"), {})  # noqa: S102
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    for image in working_directory.glob("*.png"):
        assert f"(images/{image.name})" in PAGES[page]


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in (PUBLIC[name].__doc__ or "")])
def test_docstring_examples_run(name, working_directory):
    item = PUBLIC[name]
    names = {item.__name__: item}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(item), names, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


def has_written_docstring(item):
    """False for an inherited docstring, or one that a dataclass or named tuple generates."""
    return item.__doc__ and not item.__doc__.startswith(f"{getattr(item, '__name__', '')}(")


@pytest.mark.parametrize("name", PUBLIC)
def test_public_name_and_members_have_docstrings(name):
    item = PUBLIC[name]
    assert has_written_docstring(item)
    bosky_bases = [
        base for base in getattr(item, "__mro__", ()) if base.__module__.startswith("bosky")
    ]
    undocumented = {
        key
        for base in bosky_bases
        for key, member in vars(base).items()
        if not key.startswith("_") and isinstance(member, property) | inspect.isroutine(member)
        if not inspect.getdoc(getattr(item, key)) and f"\n{key} : " not in item.__doc__
    }
    assert not undocumented


@pytest.mark.parametrize("module", MODULES)
def test_api_reference_includes_public_module(module):
    assert f".. automodule:: {module}\n" in (ROOT / "docs/api/index.rst").read_text("utf-8")


def test_public_modules_have_no_leading_underscore():
    module_names = {path.stem for path in Path(bosky.__file__).parent.glob("[!_]*")} - {"py"}
    assert {f"bosky.{name}" for name in module_names} == set(MODULES[1:])
    # As after a bare `import bosky`, where no import has set the attribute yet.
    assert all(bosky.__getattr__(name) is import_module(f"bosky.{name}") for name in module_names)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    prose = re.sub(r"```.*?```", "", PAGES[page], flags=re.DOTALL)
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link


def test_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/([\w-]+\.md)\)", PAGES["README.md"], re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in GUIDES)
