import ast
from graphlib import TopologicalSorter
from pathlib import Path

import offkey

LAYERS = """audio datasets features networks methods scoring model judging evaluation explanation tuning pictures
    reporting monitor demo cli __main__"""
ROOT = Path(offkey.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"
}


def imported_by(module):
    """The package's own modules and folders, whether imported at the top, within a function or only for type checks."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("offkey"):
            names = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
            found.update(names)
        elif isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names if alias.name.startswith("offkey"))
    return {name.removeprefix("offkey.") for name in found}


def test_each_folder_imports_only_from_those_above_it():
    ranks = {name: rank for rank, name in enumerate(LAYERS.split(), 1)}

    def rank(module):
        return ranks.get(module.split(".")[0], 0)

    assert [(each, other) for each in MODULES for other in imported_by(each) if rank(other) > rank(each)] == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: imported_by(module) & MODULES.keys() for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == MODULES.keys()  # a circle raises, and is named


def test_no_module_hides_a_public_name():
    """Importing `offkey.report` as a module would replace the function of that name."""
    assert {module.split(".")[0] for module in MODULES}.isdisjoint(offkey.__all__)
