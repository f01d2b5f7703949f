"""A digest of the code that a script runs, blind to comments, docstrings and layout."""

import ast
from pathlib import Path

from skyloom.files.digests import FileFacts, short_digest

PACKAGE = Path(__file__).parents[1]
# These cannot alter a result.
NEUTRAL = {"skyloom.errors", "skyloom.version"}


class Fingerprints:
    def __init__(self, facts: FileFacts) -> None:
        self.facts = facts
        self.modules: dict[Path, tuple[str, list[str]]] = {}

    def of(self, script: Path) -> str:
        """Covers the script and every skyloom module that it imports, directly or not."""
        digests, waiting = {}, {"script": script}
        while waiting:
            name, path = waiting.popitem()
            if path not in self.modules:
                self.modules[path] = self.facts.recall(path, "code", _summarise)
            digests[name], imports = self.modules[path]
            for module in set(imports) - NEUTRAL - digests.keys():
                source = PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
                if module != "skyloom" and source.is_file():
                    waiting[module] = source
        return short_digest(digests)


def _summarise(path: Path) -> tuple[str, list[str]]:
    tree, imports = ast.parse(path.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [each for each in node.body if not _is_docstring(each)]
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return short_digest(ast.unparse(tree)), [name for name in imports if name.startswith("skyloom")]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
