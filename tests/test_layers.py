import ast
from pathlib import Path

import offkey

LAYERS = "audio datasets features networks methods scoring model evaluation explanation monitor demo cli __main__"


def test_each_folder_imports_only_from_those_above_it():
    root, ranks = Path(offkey.__file__).parent, {name: rank for rank, name in enumerate(LAYERS.split(), 1)}
    upward = []
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        own = ranks.get(path.relative_to(root).parts[0].removesuffix(".py"), 0)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("offkey"):
                targets = [f"{node.module}.{alias.name}".split(".")[1] for alias in node.names]
                upward += [(path.name, target) for target in targets if ranks.get(target, 0) > own]
    assert upward == []
