"""Fails if files of one of the named source folders import each other in a circle.

An import counts against the file that defines the name, whichever re-exports lead there.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

#: A JSON value holds maps and numbers, which hold and become values.
RECURSIVE = Path("crates/canon/src/json")

Module = tuple[str, ...]
USE = re.compile(r"^\s*(pub(?:\([^)]*\))? )?use ([^;]+);", re.MULTILINE)
INLINE = re.compile(r"\b(?:crate|super|self)(?:::\w+)+")
#: A comment or a visibility may hold a path.
NO_IMPORT = re.compile(r"//.*|(?<=pub)\(in [^)]*\)")


def expand(tree: str) -> Iterator[tuple[str, Module]]:
    """Each name that a `use` brings in, with its path."""
    prefix, brace, rest = tree.partition("{")
    if not brace:
        path, _, alias = tree.strip().partition(" as ")
        parts = tuple(path.removesuffix("::self").split("::"))
        yield alias or parts[-1], parts
        return
    depth, item = 0, ""
    for letter in rest.rstrip().removesuffix("}") + ",":
        depth += (letter == "{") - (letter == "}")
        if letter != "," or depth:
            item += letter
        elif item.strip():
            yield from expand(prefix.strip() + item.strip())
            item = ""


class Crate:
    """A crate's files, without their comments and unit tests."""

    def __init__(self, source: Path) -> None:
        self.files: dict[Module, Path] = {}
        self.texts: dict[Module, str] = {}
        for path in sorted(source.rglob("*.rs")):
            parts = path.relative_to(source).with_suffix("").parts
            module = parts[:-1] if parts[-1] in ("lib", "main", "mod") else parts
            self.files[module] = path
            self.texts[module] = NO_IMPORT.sub("", path.read_text().split("#[cfg(test)]")[0])

    def uses(self, module: Module, public: bool) -> Iterator[tuple[str, Module]]:
        """A module's imports, or else its re-exports."""
        for visibility, tree in USE.findall(self.texts[module]):
            if bool(visibility) == public:
                yield from expand(tree)

    def definer(self, module: Module, path: Module) -> Module | None:
        """The module that defines what a path names, unless that is in another crate."""
        if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in self.files:
            return None
        for part in path:
            if part in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[part]
            elif (*module, part) in self.files and part != path[-1]:
                module = (*module, part)
            elif known := dict([*self.uses(module, False), *self.uses(module, True)]).get(part):
                is_child = (*module, part) in self.files
                return (*module, part) if is_child else self.definer(module, known)
            else:
                return (*module, part) if (*module, part) in self.files else module
        return module

    def imports(self, module: Module) -> set[Module]:
        """The other modules whose names a module uses."""
        body = USE.sub("", self.texts[module])
        paths = [path for _, path in self.uses(module, public=False)]
        paths += [tuple(path.split("::")) for path in INLINE.findall(body)]
        paths += [(first, second) for first, second in re.findall(r"(?<!:)\b(\w+)::(\w+)", body)]
        found = {self.definer(module, path) for path in paths}
        return {other for other in found if other is not None and other != module}


def circle(folder: Path) -> list[Path]:
    """Files of a crate of which each imports the next, and the last the first."""
    crate = Crate(folder)
    inside = {module for module, path in crate.files.items() if path.parent != RECURSIVE}
    try:
        graphlib.TopologicalSorter({it: crate.imports(it) & inside for it in inside}).prepare()
    except graphlib.CycleError as error:
        return [crate.files[module] for module in reversed(error.args[1])]
    return []


if __name__ == "__main__":
    for name in sys.argv[1:]:
        if files := circle(Path(name)):
            sys.exit(
                "These files import each other in a circle:\n  " + "\n  ".join(map(str, files))
            )
