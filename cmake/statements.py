"""Checks that each SQL statement's parameters and values agree by name: statements.py ROOT. db/db.h has the rules."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import c_source

SELF_BINDING = {"now", "me", "admin"}


def names_of(expression: str, macros: set[str]) -> list[str]:
    """What a value may be called, shortest first: the same rule as is_named in db/values.c."""
    if named := re.match(r"NAMED\(\s*(\w+),", expression):
        return [named[1]]
    tail = re.search(r"(\w+(?:(?:\.|->)\w+)*)\W*$", expression)
    words = re.split(r"\.|->", tail[1]) if tail else []
    if not words or words[-1] in macros or words[-1][0].isdigit():
        return []  # C has replaced a macro by the time that the expression becomes text
    if re.search(rf"\b(?:MIN|MAX|COUNT)\(.*\b{words[-1]}\W*$", expression, re.DOTALL):
        return []
    return ["_".join(words[first:]).lower() for first in reversed(range(len(words)))]


def arguments_of(sql: str, views: dict[str, tuple[Path, str]]) -> set[str]:
    """Those of the views that it reads, and of the views that they read."""
    found = set(re.findall(r"argument\('(\w+)'\)", sql))
    for name in c_source.tables_read(c_source.without_texts(sql)) & views.keys():
        found |= arguments_of(views[name][1], {key: view for key, view in views.items() if key != name})
    return found


def faults_of(statement: c_source.Statement, views: dict[str, tuple[Path, str]], macros: set[str]) -> Iterator[str]:
    sql = c_source.without_texts(statement.sql)
    wanted = (set(re.findall(r":(\w+)", sql)) - SELF_BINDING) | arguments_of(statement.sql, views)
    if "?" in sql:
        if sql.count("?") > 1 or wanted or len(statement.values) != 1:
            yield "only a statement with one value may use ?"
        return
    names = [names_of(value, macros) for value in statement.values]
    for name in sorted(wanted):
        if (count := sum(name in each for each in names)) != 1:
            yield f":{name} has {count} values"
    for value, each in zip(statement.values, names, strict=True):
        if not wanted.intersection(each):
            yield f"{value} has no parameter"
        elif len(wanted.intersection(each)) > 1:
            yield f"{value} would be the value of several parameters"


def macros_in(sources: list[Path]) -> set[str]:
    own = {name for path in sources for name in re.findall(r"#define (\w+)", path.read_text())}
    return own | {"true", "false", "NULL", "NAN", "INT64_MAX", "INT32_MAX"}


def main(root: Path) -> None:
    sources = [path for top in ("base", "db", "slurm", "server") for path in sorted((root / top).rglob("*.[ch]"))]
    views, macros = c_source.views(root), macros_in(sources)
    faults = [
        f"{path.relative_to(root)}:{statement.line}: {fault}"
        for path in sources
        if path.suffix == ".c"
        for statement in c_source.statements(path)
        for fault in faults_of(statement, views, macros)
    ]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
