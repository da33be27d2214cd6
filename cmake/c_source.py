"""Reads the includes and the SQL out of the project's sources, for the checks that the build runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

STRING = r'"(?:\\.|[^"\\\n])*"'
TOKEN = re.compile(rf"/\*.*?\*/|{STRING}|'(?:\\.|[^'\\])*'|[(){{}}\[\],]", re.DOTALL)
CALL = re.compile(r"(?<!#define )\bdb_(?:run|one|row|rows|table|column|structs)\(")


@dataclass(frozen=True)
class Statement:
    line: int
    sql: str
    values: list[str]  # the expressions in IN(...)


def includes(path: Path) -> list[str]:
    return re.findall(r'(?m)^\s*#\s*include\s*"([^"]+)"', path.read_text())


def arguments(text: str, start: int) -> list[tuple[int, int]]:
    """Where each argument lies, of the call whose opening parenthesis is just before `start`."""
    spans, depth = [], 0
    for token in TOKEN.finditer(text, start):
        if depth == 0 and token[0] in ",)":
            spans.append((start, token.start()))
            start = token.end()
            if token[0] == ")":
                break
        depth += (token[0] in "({[") - (token[0] in ")}]")
    return [(begin, end) for begin, end in spans if text[begin:end].strip()]


def joined_strings(source: str) -> str:
    """What the string literals in a piece of C say, one after the other."""
    literals = [token[1:-1] for token in TOKEN.findall(source) if token[0] == '"']
    return "".join(literals).replace('\\"', '"').replace("\\n", "\n")


def statements(path: Path) -> Iterator[Statement]:
    text = path.read_text()
    for call in CALL.finditer(text):
        spans = arguments(text, call.end())
        if len(spans) < 3:
            continue  # a mention in a comment
        values_at = text.index("IN(", spans[2][0]) + len("IN(")
        yield Statement(
            text.count("\n", 0, call.start()) + 1,
            joined_strings(text[slice(*spans[1])]),
            [text[slice(*span)].strip() for span in arguments(text, values_at)],
        )


def without_texts(sql: str) -> str:
    """With no comments, and nothing inside its quotes."""
    return re.sub(r"--[^\n]*|'[^']*'", lambda found: "" if found[0].startswith("-") else "''", sql)


def all_sql(path: Path) -> str:
    """All that may be SQL in a file: in C, each run of string literals that begins with one of its keywords."""
    text = path.read_text()
    if path.suffix == ".sql":
        return without_texts(text)
    runs = (
        joined_strings(run) for run in re.findall(rf"/\*.*?\*/|'(?:\\.|[^'\\])'|((?:{STRING}\s*)+)", text, re.DOTALL)
    )
    return "\n".join(without_texts(run) for run in runs if re.match(r"\s*[A-Z]{2,}\b", run))


def views(root: Path) -> dict[str, tuple[Path, str]]:
    """Each temporary view, with its folder and its SQL."""
    return {
        name: (path.parent, sql)
        for path in [root / "db/views.sql", *sorted(root.glob("server/**/views.sql"))]
        for name, sql in re.findall(
            r"CREATE TEMP VIEW (\w+) AS(.*?);\n", re.sub(r"--[^\n]*", "", path.read_text()), re.DOTALL
        )
    }


def tables_read(sql: str) -> set[str]:
    table = r"[a-z_][\w.]*(?:\([^()]*\))?(?:\s+(?:AS\s+)?[a-z_]\w*)?"
    lists = re.findall(rf"\bFROM\s+({table}(?:\s*,\s*{table})+)", sql)
    sql += "".join(" JOIN " + each for names in lists for each in re.sub(r"\(.*?\)", "", names).split(","))
    return set(re.findall(r"\b(?:FROM|JOIN|IN)\s+(?:main\.|old\.)?([a-z_][\w.]*)", sql))
