"""Checks the walls between the folders of server/: walls.py ROOT. docs/development.md has the rules."""

import graphlib
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import c_source

WRITE = re.compile(r"\b(?:INTO|(?<!DO )UPDATE(?:\s+OR\s+\w+)?|DELETE\s+FROM)\s+(?:main\.)?([a-z_][\w.]*)")


@dataclass(frozen=True)
class Module:
    """A folder with a module.toml."""

    folder: Path
    uses: frozenset[str]
    tables: frozenset[str]
    private: frozenset[str]  # in the core, the headers that are not for others; a feature exports only NAME.h

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def is_feature(self) -> bool:
        return self.folder.parent.name == "features"

    def exports(self, header: Path) -> bool:
        return header == self.folder / f"{self.name}.h" if self.is_feature else header.name not in self.private

    def files(self) -> list[Path]:
        return [path for path in sorted(self.folder.rglob("*")) if path.suffix in (".c", ".h", ".sql")]


def read_module(folder: Path) -> Module:
    if not (folder / "module.toml").exists():
        sys.exit(f"{folder} has no module.toml")
    declared = tomllib.loads((folder / "module.toml").read_text())
    if unknown := declared.keys() - {"uses", "tables", "private"}:
        sys.exit(f"{folder}/module.toml has the unknown key {min(unknown)}")
    return Module(folder, *(frozenset(declared.get(key, [])) for key in ("uses", "tables", "private")))


def tables_in(folder: Path) -> set[str]:
    return {name for path in folder.glob("*.sql") for name in re.findall(r"CREATE TABLE (\w+)", path.read_text())}


class Walls:
    def __init__(self, root: Path) -> None:
        self.root = root
        folders = [*root.glob("server/core/*/"), root / "server/cli", *root.glob("server/features/*/")]
        self.modules = {folder.name: read_module(folder) for folder in sorted(folders)}
        self.views = c_source.views(root)
        self.owners = {"task": "db", "audit": "db"} | dict.fromkeys(tables_in(root / "db/mirror"), "mirror")
        self.owners |= {table: module.name for module in self.modules.values() for table in module.tables}

    def module_of(self, path: Path) -> Module | None:
        return next((module for module in self.modules.values() if path.is_relative_to(module.folder)), None)

    def check_use(self, module: Module, other: Module) -> Iterator[str]:
        """A feature may use all of the core. Every other use is declared."""
        if other.is_feature and not module.is_feature:
            yield f"the core cannot use the feature {other.name}"
        elif other.name not in module.uses and (other.is_feature or not module.is_feature):
            yield f"{module.name} does not declare that it uses {other.name}"

    def check_includes(self, module: Module, path: Path) -> Iterator[str]:
        for name in c_source.includes(path):
            beside = Path(os.path.normpath(path.parent / name))
            header = beside if beside.exists() else Path(os.path.normpath(self.root / name))
            other = self.module_of(header)
            if (
                other
                and not other.exports(header)
                and (other is not module or (path.suffix == ".h" and module.exports(path)))
            ):
                yield f"{name} is private to {other.name}"
            if other and other is not module:
                yield from self.check_use(module, other)

    def check_sql(self, module: Module, path: Path) -> Iterator[str]:
        sql = c_source.all_sql(path)
        for table in sorted(set(WRITE.findall(sql))):
            if (owner := self.owners.get(table.removeprefix("mirror."), module.name)) != module.name:
                yield f"it writes the table {table}, which belongs to {owner}"
        for table in sorted(c_source.tables_read(sql)):
            other = self.modules.get(self.views[table][0].name if table in self.views else self.owners.get(table, ""))
            if table == "task":
                yield "it reads the table task: use task.h or the view task_progress"
            elif other and other is not module and other.is_feature:
                yield from (f"it reads {table}, but {fault}" for fault in self.check_use(module, other))

    def check_declarations(self) -> Iterator[str]:
        stored = tables_in(self.root / "db/migrations")
        for table in sorted(stored - self.owners.keys()):
            yield f"no module.toml names the table {table}"
        for module in self.modules.values():
            for table in sorted(module.tables):
                if table not in stored or self.owners[table] != module.name:
                    yield f"{module.name} names the table {table}, which is unknown or has another owner"
            for name in sorted(module.uses):
                if name not in self.modules:
                    yield f"{module.name} uses {name}, which is not a folder of server/"
        try:
            graphlib.TopologicalSorter({name: module.uses for name, module in self.modules.items()}).prepare()
        except graphlib.CycleError as error:
            yield f"these use each other in a circle: {' -> '.join(reversed(error.args[1]))}"

    def faults(self) -> Iterator[str]:
        yield from self.check_declarations()
        for module in self.modules.values():
            for path in module.files():
                for fault in dict.fromkeys([*self.check_includes(module, path), *self.check_sql(module, path)]):
                    yield f"{path.relative_to(self.root)}: {fault}"


def main(root: Path) -> None:
    if faults := list(Walls(root).faults()):
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
