"""The package's shape: its names, its folders, its exports and the options that messages name."""

import ast
import inspect
import re
import sys
import tomllib
from collections import Counter
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path

import click
from packaging.utils import canonicalize_name

import panelist
from panelist.cli.flags import KEYWORDS, with_flags
from panelist.cli.main import panelist as root
from panelist.design.model import Model
from panelist.engine.options import Options

ROOT = Path(panelist.__file__).parent
TREES = {path: ast.parse(path.read_bytes()) for path in sorted(ROOT.rglob("*.py"))}
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def test_no_class_name_is_used_twice():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert names and not [name for name, count in names.items() if count > 1]


def test_no_folder_has_more_than_a_dozen_modules():
    folders = Counter(path.parent for path in TREES if path.stem != "__init__")
    assert folders and not [folder for folder, count in folders.items() if count > 12]


def test_every_export_imports_and_no_package_shares_its_name():
    stub = ast.parse((ROOT / "__init__.pyi").read_bytes())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    exports = {alias.name: node.module for node in imports for alias in node.names}
    assert sorted(exports) == sorted(panelist.__all__)
    for name, module in exports.items():
        assert getattr(panelist, name) is getattr(import_module(f"panelist.{module}"), name)
    assert not exports.keys() & {path.stem for path in ROOT.iterdir()}


def texts(node):
    """Every string but the docstrings, with X for each value that is put into it."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
        for part in node.values:
            yield from texts(part) if isinstance(part, ast.FormattedValue) else ()
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


def library_texts():
    for path, tree in TREES.items():
        if path.relative_to(ROOT).parts[0] != "cli":
            yield from ((str(path.relative_to(ROOT)), text) for text in texts(tree))
    for path in ROOT.rglob("*.html"):
        yield path.name, path.read_text(encoding="utf-8")


def flags_of(command):
    found = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    for name in command.commands.copy() if isinstance(command, click.Group) else ():
        found |= flags_of(command.load(name))
    return found


def test_only_the_command_line_names_flags():
    whole_command = re.compile(r"(^|`)panelist [^`\n]*")
    named = [(p, t) for p, t in library_texts() if FLAG.search(whole_command.sub("", t))]
    assert not named


def test_each_keyword_in_a_message_is_a_keyword_and_a_flag():
    takers = [Options, Model, *(getattr(panelist, name) for name in panelist.__all__)]
    keywords = {name for taker in takers for name in inspect.signature(taker).parameters}
    flags, spans, odd = flags_of(root), 0, []
    for path, text in library_texts():
        for span in KEYWORDS.finditer(text):
            unquoted = re.sub(r"\"[^\"]*\"|'[^']*'", "", span[1])
            shown = set(FLAG.findall(with_flags(span[0])))
            if not shown or shown - flags or set(re.findall(r"(\w+)=", unquoted)) - keywords:
                odd.append((path, span[0], with_flags(span[0])))
            spans += 1
    assert spans > 100 and not odd


def test_the_dependencies_are_what_is_imported_and_their_bounds_are_pinned():
    checkout = Path(__file__).resolve().parents[1]
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    bounds = dict(
        one.split(">=") for one in project["dependencies"] + project["optional-dependencies"]["ray"]
    )
    modules = {
        name.partition(".")[0]
        for tree in TREES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0)
        for name in ([node.module] if hasattr(node, "module") else (a.name for a in node.names))
    }
    owners = packages_distributions()
    outside = modules - sys.stdlib_module_names - {"panelist"}
    assert {canonicalize_name(owners[name][0]) for name in outside} == set(bounds)
    pins = re.findall(r"^([\w-]+)[=>]=([\w.]+)", (checkout / "constraints.txt").read_text(), re.M)
    assert set(bounds.items()) <= set(pins)
